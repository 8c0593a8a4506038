#include "ir/schedule/time.hpp"

#include <algorithm>
#include <cmath>

#include "ir/plan/costs.hpp"

namespace kiln::ir {
namespace {

/// The vector instructions of all the turns of a loop.
double cost_of(const Loop& loop, DimId lane, const Stage& stage, const Machine& machine) {
  using tuning::kMemoryWait;
  if (loop.lanes) lane = loop.dim;
  auto cost = static_cast<double>((1 + kMemoryWait) * loop.stores.size() + loop.keeps.size());
  const auto add = [&](const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      const Term& term = stage.terms[step.term];
      cost += step.keep >= 0 ? 1 : cost_of(term, lane, stage, machine);
      if (step.keep < 0 && term.kind == TermKind::load)
        cost += kMemoryWait * size_of(term.type) / 4.0;
    }
  };
  add(loop.steps);
  for (const TermId id : loop.reductions) cost += cost_of(stage.terms[id]);
  for (const Loop& inner : loop.inner) {
    add(inner.before);
    cost += cost_of(inner, lane, stage, machine) +
            static_cast<double>(tuning::kReductionSetUp * inner.reductions.size());
  }
  if (loop.dim == kNoDim) return cost;
  return cost * static_cast<double>(
                    divide_up(stage.nominal_length(loop.dim), loop.lanes ? stage.lanes : 1));
}

/// The dims of dynamic length in the nest that has the most.
DimSet dynamic_dims(const Loop& loop, const Stage& stage) {
  DimSet most;
  for (const Loop& inner : loop.inner) {
    const DimSet dims = dynamic_dims(inner, stage);
    if (dims.count() > most.count()) most = dims;
  }
  if (loop.dim != kNoDim && stage.dims[loop.dim].is_dynamic() &&
      stage.dims[loop.dim].counter == kNoDim)
    most |= {loop.dim};
  return most;
}

}  // namespace

double estimate_nanoseconds(const Stage& stage, const Machine& machine) {
  return cost_of(stage.body, kNoDim, stage, machine) *
         (machine.speed.nanoseconds + machine.speed.nanoseconds_a_lane * stage.lanes);
}

Quantity estimate_for_each_call(const Stage& stage, const Machine& machine,
                                Quantities& quantities) {
  constexpr std::int64_t kFixedPoint = 256;
  constexpr double kLongest = 0x1p50;
  double nanoseconds = estimate_nanoseconds(stage, machine);
  Quantity scale{1};
  for (const DimId dim : dynamic_dims(stage.body, stage)) {
    scale = quantities.product(scale, stage.dims[dim].length);
    nanoseconds /= static_cast<double>(stage.nominal_length(dim));
  }
  const auto rate =
      static_cast<std::int64_t>(std::ceil(std::min(nanoseconds, kLongest) * kFixedPoint));
  return quantities.quotient(quantities.product(scale, {rate}), {kFixedPoint});
}

}  // namespace kiln::ir
