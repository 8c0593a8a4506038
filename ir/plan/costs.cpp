#include "ir/plan/costs.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/program/program.hpp"

namespace kiln::ir {

Access classify(const Affine& address, Type element, DimId lane, const Stage& stage,
                const Machine& machine) {
  const Affine::Part step = address.along(lane);
  const int size = size_of(element);
  if (step.coefficient == 0) return {Pattern::broadcast};
  if (step.steps_by(size)) return {Pattern::contiguous};
  if (step.formula >= 0 || !machine.shuffles) return {Pattern::scattered};
  for (const Affine::Part& part : address.parts) {
    if (part.is_dim() && part.steps_by(size) && part.variable != stage.shared &&
        stage.nominal_length(lane) >= stage.lanes) {
      return {Pattern::tile, part.variable};
    }
  }
  const bool near =
      step.coefficient % size == 0 && std::abs(step.coefficient / size) <= tuning::kWidestShuffle;
  return {near ? Pattern::shuffled : Pattern::scattered};
}

Access classify(const Term& load, DimId lane, const Stage& stage, const Machine& machine) {
  if (load.period != 0) return {Pattern::periodic};
  const bool looks_up = !load.operands.empty() && stage.terms[load.operands[0]].free.has(lane);
  return looks_up ? Access{Pattern::scattered}
                  : classify(load.affine, load.type, lane, stage, machine);
}

bool crowds_cache(const Affine::Part& step, const Stage& stage, const Machine& machine) {
  if (!step.is_dim() || step.formula >= 0) return false;
  const std::int64_t spacing = std::gcd(step.coefficient, machine.l1_way_bytes);
  return spacing >= tuning::kCrowdingBytes &&
         stage.nominal_length(step.variable) > machine.l1_ways * (machine.l1_way_bytes / spacing);
}

int cost_of(const Access& access, const Stage& stage, const Machine& machine) {
  switch (access.pattern) {
    case Pattern::shuffled:
      return tuning::kShuffleCost;
    case Pattern::tile:
      return stage.nominal_length(access.columns) <= kMaxTileColumns ? tuning::kWholeTileCost
                                                                     : tuning::kShuffleCost;
    case Pattern::scattered:
      return static_cast<int>(machine.speed.scattered +
                              machine.speed.scattered_a_lane * machine.lanes);
    default:
      return 1;
  }
}

int cost_of(const Term& term) {
  const bool wide = size_of(term.type) == 8 || size_of(term.operand_type) == 8;
  switch (term.kind) {
    case TermKind::map:
      return info(term.op).cost * (wide ? tuning::kWideCostFactor : 1);
    case TermKind::index:
      return 1;
    case TermKind::check:
      return tuning::kIndexCheckCost;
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

}  // namespace kiln::ir
