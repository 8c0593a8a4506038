#include "ir/plan/costs.hpp"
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
    if (term.kind == TermKind::load) cost += short_row_cost(dims, lane);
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
    return vectors(store.dims, lane) * cost_of(access, stage_, machine_) +
           short_row_cost(store.dims, lane);
  }

 private:
  [[nodiscard]] DimId lane_for(DimSet dims) const {
    return choice_ != kNoDim ? choice_ : stage_.innermost(dims - work_.open - work_.shared);
  }

  [[nodiscard]] double vectors(DimSet dims, DimId lane) const {
    if (!dims.has(lane)) return stage_.nominal_size(dims - work_.open);
    const std::int64_t length = stage_.nominal_length(lane);
    const double count = static_cast<double>(divide_up(length, machine_.lanes)) +
                         static_cast<double>(length) * machine_.speed.instructions_a_lane;
    return count * stage_.nominal_size(dims - work_.open - DimSet{lane});
  }

  [[nodiscard]] double short_row_cost(DimSet dims, DimId lane) const {
    const bool in_parts =
        !machine_.masked_moves && dims.has(lane) && stage_.nominal_length(lane) < machine_.lanes;
    return in_parts ? tuning::kShortRowCost * vectors(dims, lane) : 0;
  }

  const NestWork& work_;
  const Stage& stage_;
  const Machine& machine_;
  DimId choice_;
};

DimId choose_lanes(const NestWork& work, const Stage& stage, std::span<const Buffer> buffers,
                   const Machine& machine) {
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
  for (DimSet candidates = work.candidates; !candidates.empty();) {
    const DimId dim = stage.innermost(candidates);
    candidates -= {dim};
    if (const double cost = cost_with(dim); cost < tuning::kOuterLanesMargin * least) {
      best = dim;
      least = cost;
    }
  }
  return best;
}

}  // namespace

void nest_with_cheapest_lanes(Draft& draft) {
  // What one nest chooses decides which nests there are inside it, so this is a trial run.
  Nest nest;
  nest_loops(draft.stage(), draft.machine(), [&](const NestWork& work) {
    return nest.lane_dims.emplace_back(
        choose_lanes(work, draft.stage(), draft.buffers(), draft.machine()));
  });
  draft.apply(std::move(nest));
}

}  // namespace kiln::ir
