#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "ir/plan/costs.hpp"
#include "ir/plan/narrowing.hpp"
#include "ir/policy/policy.hpp"
#include "ir/schedule/nest.hpp"

namespace kiln::ir {
namespace {

/// The estimate for one choice of lanes.
class Estimate {
 public:
  Estimate(const NestWork& work, const Stage& stage, const Machine& machine, DimId choice)
      : work_(work), stage_(stage), machine_(machine), choice_(choice) {}

  [[nodiscard]] double of(const Term& term) const {
    const DimSet dims = term.free | term.bound;
    const DimId lane = lane_for(dims);
    double cost = vectors(dims, lane) * cost_of(term, lane, stage_, machine_);
    if (term.kind == TermKind::load) cost += short_row_cost(dims, lane, term.type);
    if (term.bound.has(lane)) {
      const int fold =
          finds_position(term.reduction) ? tuning::kPositionFoldCost : tuning::kFoldCost;
      cost += fold * stage_.nominal_size(term.free - work_.open);
    }
    return cost;
  }

  [[nodiscard]] double of(const Store& store, Type element) const {
    const DimId lane = lane_for(store.dims);
    const Access access = classify(store.address, element, lane, stage_, machine_);
    const bool packs = machine_.all_widths && !is_float(element) &&
                       size_of(element) < std::min(stage_.lane_bytes, 4);
    const bool splits_lines = access.pattern == Pattern::tile &&
                              std::abs(store.address.along(lane).coefficient) > kCacheLine;
    const double cost = access.cost * (splits_lines ? tuning::kStoredTileFactor : 1);
    return vectors(store.dims, lane) * (cost + (packs ? tuning::kPackCost : 0)) +
           short_row_cost(store.dims, lane, element);
  }

 private:
  [[nodiscard]] DimId lane_for(DimSet dims) const {
    if (choice_ != kNoDim) return choice_;
    return stage_.innermost(dims - work_.open - work_.shared - stage_.in_sequence);
  }

  [[nodiscard]] double vectors(DimSet dims, DimId lane) const {
    if (!dims.has(lane)) return stage_.nominal_size(dims - work_.open);
    const std::int64_t length = stage_.nominal_length(lane);
    const double count = static_cast<double>(divide_up(length, stage_.lanes)) +
                         static_cast<double>(length) * machine_.speed.instructions_a_lane;
    return count * stage_.nominal_size(dims - work_.open - DimSet{lane});
  }

  [[nodiscard]] double short_row_cost(DimSet dims, DimId lane, Type element) const {
    if (machine_.masked_moves || !dims.has(lane) || stage_.nominal_length(lane) >= stage_.lanes)
      return 0;
    const int parts =
        std::popcount(static_cast<std::uint64_t>(stage_.nominal_length(lane) * size_of(element)));
    return std::min(parts - 1, tuning::kShortRowCost) * vectors(dims, lane);
  }

  NestWork work_;
  const Stage& stage_;
  const Machine& machine_;
  DimId choice_;
};

/// Returns the dim and its cost.
std::pair<DimId, double> choose_lanes(const NestWork& work, const Stage& stage,
                                      std::span<const Buffer> buffers, const Machine& machine) {
  const auto cost_with = [&](DimId choice) {
    const Estimate estimate(work, stage, machine, choice);
    double cost = 0;
    for (const TermId term : work.terms) cost += estimate.of(stage.terms[term]);
    for (const int id : work.stores) {
      cost += estimate.of(stage.stores[id], buffers[stage.stores[id].buffer].element);
    }
    return cost;
  };
  // From the inside out, since an outer dim must earn the jumps through memory that it makes.
  DimId best = kNoDim;
  double least = cost_with(kNoDim);
  // A sum in sequence transposes what lies along the lanes. With outer ones that stays cached.
  const auto is_in_sequence = [&](TermId id) {
    return stage.terms[id].bound.meets(stage.in_sequence);
  };
  if (std::ranges::any_of(work.terms, is_in_sequence)) least *= tuning::kInnerLanesInSequence;
  for (DimSet candidates = work.candidates; !candidates.empty();) {
    const DimId dim = stage.innermost(candidates);
    candidates -= {dim};
    if (const double cost = cost_with(dim); cost < tuning::kOuterLanesMargin * least) {
      best = dim;
      least = cost;
    }
  }
  return {best, least};
}

double cost_with_lanes(const Draft& draft, int lanes) {
  Stage trial = draft.stage();
  narrow_to_lanes(trial, draft.buffers(), draft.machine(), lanes);
  double total = 0;
  nest_loops(trial, draft.machine(), [&](const NestWork& work) {
    const auto [dim, cost] = choose_lanes(work, trial, draft.buffers(), draft.machine());
    if (work.open.empty()) total += cost;
    return dim;
  });
  if (trial.periodic == kNoDim) return total;
  // A pattern leaves the nests no choice.
  const Estimate estimate({}, trial, draft.machine(), trial.periodic);
  for (const Term& term : trial.terms) total += estimate.of(term);
  for (const Store& store : trial.stores)
    total += estimate.of(store, draft.buffers()[store.buffer].element);
  return total;
}

}  // namespace

int most_lanes(const Draft& draft) {
  const Stage& stage = draft.stage();
  int narrowest = 0;
  const auto note = [&](Type element) {
    const int bytes = is_float(element) ? std::max(size_of(element), 4) : size_of(element);
    narrowest = narrowest == 0 ? bytes : std::min(narrowest, bytes);
  };
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load && !term.free.empty()) note(term.type);
  }
  for (const Store& store : stage.stores) note(draft.buffers()[store.buffer].element);
  const Machine& machine = draft.machine();
  return machine.all_widths && narrowest != 0 ? 4 * machine.lanes / narrowest : machine.lanes;
}

bool pattern_suits(std::int64_t period, int lanes, const Machine& machine) {
  const bool is_short = lanes > machine.lanes && period < lanes;
  return period / std::gcd(period, lanes) <=
         (is_short ? tuning::kMostNarrowPatternVectors : tuning::kMostPatternVectors);
}

void choose_lane_count(Draft& draft) {
  if (!draft.machine().all_widths || !draft.allows(Lanes{draft.machine().lanes})) return;
  const int most = most_lanes(draft);
  int best = std::min(most, draft.machine().lanes);
  while (best < most && !pattern_suits(draft.stage().period(), best, draft.machine())) best *= 2;
  double least = best < most ? cost_with_lanes(draft, best) : 0;
  for (int lanes = 2 * best; lanes <= most; lanes *= 2) {
    if (const double cost = cost_with_lanes(draft, lanes);
        cost < tuning::kMoreLanesMargin * least) {
      best = lanes;
      least = cost;
    }
  }
  draft.apply(Lanes{best});
}

DimId cheapest_lanes(const NestWork& work, const Draft& draft) {
  return choose_lanes(work, draft.stage(), draft.buffers(), draft.machine()).first;
}

void nest_with_lanes(Draft& draft, const LaneChooser& choose, bool recomputes) {
  // What one nest chooses decides which nests there are inside it, so this is a trial run.
  Nest nest{.lane_dims = {}, .recomputes = recomputes};
  const auto record = [&](const NestWork& work) {
    return nest.lane_dims.emplace_back(choose(work));
  };
  nest_loops(draft.stage(), draft.machine(), record, recomputes);
  draft.apply(std::move(nest));
}

void nest_with_cheapest_lanes(Draft& draft) {
  nest_with_lanes(draft, [&](const NestWork& work) { return cheapest_lanes(work, draft); });
}

}  // namespace kiln::ir
