#include "ir/plan/costs.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/plan/survey.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {
namespace {

/// The estimate for one choice of lanes.
class Estimate {
 public:
  Estimate(const Work& work, const Stage& stage, const Machine& machine, DimId choice)
      : work_(work), stage_(stage), machine_(machine), choice_(choice) {}

  [[nodiscard]] double of(const Term& term) const {
    const DimSet dims = term.free | term.bound;
    const DimId lane = lane_for(dims);
    double cost = vectors(dims, lane) * cost_of(term, lane, stage_, machine_);
    if (term.kind == TermKind::load) cost += partial_penalty(dims, lane);
    if (term.bound.has(lane)) {
      const int fold = finds_position(term.reduction) ? 24 : 9;
      cost += fold * stage_.nominal_size(term.free - work_.open);
    }
    return cost;
  }

  [[nodiscard]] double of(const Store& store, Type element) const {
    const DimId lane = lane_for(store.dims);
    const Access access = classify(store.address, element, lane, stage_, machine_);
    return vectors(store.dims, lane) * cost_of(access, stage_, machine_) +
           partial_penalty(store.dims, lane);
  }

 private:
  [[nodiscard]] DimId lane_for(DimSet dims) const {
    return choice_ != kNoDim ? choice_ : stage_.innermost(dims - work_.open - work_.shared);
  }

  [[nodiscard]] double vectors(DimSet dims, DimId lane) const {
    if (!dims.has(lane)) return stage_.nominal_size(dims - work_.open);
    constexpr double kLanesWorthADispatch = 32;
    const std::int64_t length = stage_.nominal_length(lane);
    auto count = static_cast<double>(divide_up(length, machine_.lanes));
    if (machine_.interpreted) count += static_cast<double>(length) / kLanesWorthADispatch;
    return count * stage_.nominal_size(dims - work_.open - DimSet{lane});
  }

  [[nodiscard]] double partial_penalty(DimSet dims, DimId lane) const {
    const bool in_pieces = !machine_.cheap_partials && !machine_.interpreted && dims.has(lane) &&
                           stage_.nominal_length(lane) < machine_.lanes;
    return in_pieces ? 2 * vectors(dims, lane) : 0;
  }

  const Work& work_;
  const Stage& stage_;
  const Machine& machine_;
  DimId choice_;
};

}  // namespace

Access classify(const Affine& address, Type element, DimId lane, const Stage& stage,
                const Machine& machine) {
  const Affine::Part step = address.along(lane);
  const int size = size_of(element);
  if (step.coefficient == 0) return {Pattern::broadcast};
  if (step.steps_by(size)) return {Pattern::contiguous};
  if (step.formula >= 0 || machine.interpreted) return {Pattern::scattered};
  for (const Affine::Part& part : address.parts) {
    if (part.is_dim() && part.steps_by(size) && stage.nominal_length(lane) >= machine.lanes) {
      return {Pattern::tile, part.variable};
    }
  }
  const bool near = step.coefficient % size == 0 && std::abs(step.coefficient / size) <= 4;
  return {near ? Pattern::shuffled : Pattern::scattered};
}

Access classify(const Term& load, DimId lane, const Stage& stage, const Machine& machine) {
  if (load.period != 0) return {Pattern::periodic};
  const bool looks_up = !load.operands.empty() && stage.terms[load.operands[0]].free.has(lane);
  return looks_up ? Access{Pattern::scattered}
                  : classify(load.affine, load.type, lane, stage, machine);
}

bool crowds_cache(const Affine::Part& step, const Stage& stage) {
  constexpr std::int64_t kWayBytes = 4096;
  constexpr std::int64_t kWays = 8;
  if (!step.is_dim() || step.formula >= 0) return false;
  const std::int64_t spacing = std::gcd(step.coefficient, kWayBytes);
  return spacing >= 8 * kCacheLine &&
         stage.nominal_length(step.variable) > kWays * (kWayBytes / spacing);
}

int cost_of(const Access& access, const Stage& stage, const Machine& machine) {
  switch (access.pattern) {
    case Pattern::shuffled:
      return 4;
    case Pattern::tile:
      return stage.nominal_length(access.columns) <= kMaxTileColumns ? 3 : 4;
    case Pattern::scattered:
      return machine.interpreted ? 10 : 3 * machine.lanes / 2;
    default:
      return 1;
  }
}

int cost_of(const Term& term) {
  const bool wide = size_of(term.type) == 8 || size_of(term.operand_type) == 8;
  switch (term.kind) {
    case TermKind::map:
      return info(term.op).cost * (wide ? 3 : 1);
    case TermKind::index:
      return 1;
    case TermKind::check:
      return 6;
    case TermKind::reduce:
      return info(term.reduction).cost;
    default:
      return 0;
  }
}

int cost_of(const Term& term, DimId lane, const Stage& stage, const Machine& machine) {
  if (term.kind != TermKind::load) return cost_of(term);
  return cost_of(classify(term, lane, stage, machine), stage, machine);
}

int cost_of_steps(const Loop& loop, const Stage& stage) {
  int cost = static_cast<int>(loop.stores.size() + loop.keeps.size());
  for (const Step& step : loop.steps) {
    cost += step.keep >= 0 ? 1 : std::max(1, cost_of(stage.terms[step.term]));
  }
  for (const TermId id : loop.reductions) cost += cost_of(stage.terms[id]);
  return cost;
}

DimId choose_lanes(const Work& work, const Stage& stage, std::span<const Buffer> buffers,
                   const Machine& machine) {
  if (stage.periodic != kNoDim) return stage.periodic;
  DimSet candidates = work.shared;
  // Lanes cannot all accumulate into one place in memory.
  for (const int store : work.stores) candidates -= stage.stores[store].combines;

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
  constexpr double kMargin = 0.95;
  DimId best = kNoDim;
  double least = cost_with(kNoDim);
  while (!candidates.empty()) {
    const DimId dim = stage.innermost(candidates);
    candidates -= {dim};
    if (const double cost = cost_with(dim); cost < kMargin * least) {
      best = dim;
      least = cost;
    }
  }
  return best;
}

}  // namespace kiln::ir
