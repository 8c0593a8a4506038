#include "ir/schedule/time.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ir/plan/costs.hpp"

namespace kiln::ir {
namespace {

/// Calls `add(dims, nanoseconds)` with the time of each loop's own steps in all their turns,
/// and the dims of dynamic length among the loops around those.
template <class Add>
void for_each_cost(const Stage& stage, const Machine& machine, const Add& add) {
  using tuning::kMemoryWait;
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    const Loop* lanes = lane_loop(path);
    const DimId lane = lanes != nullptr ? lanes->dim : kNoDim;
    auto cost = static_cast<double>((1 + kMemoryWait) * loop.stores.size() + loop.keeps.size());
    if (!loop.stores.empty() && stage.scatters_along(stage.stores[0], lane))
      cost += tuning::kIndexCheckCost * stage.lanes;  // Each lane makes its own update.
    for_each_step(loop, [&](const Step& step) {
      const Term& term = stage.terms[step.term];
      cost += step.keep >= 0 ? 1 : cost_of(term, lane, stage, machine);
      if (stage.loads(step)) cost += kMemoryWait * size_of(term.type) / 4.0;
    });
    for (const TermId id : loop.reductions) cost += cost_of(stage.terms[id]);
    for (const Loop& inner : loop.inner)
      cost += static_cast<double>(tuning::kReductionSetUp * inner.reductions.size());
    DimSet dynamic;
    for (const Loop* around : path.subspan(1)) {
      cost *= static_cast<double>(
          divide_up(stage.nominal_length(around->dim), around->lanes ? stage.lanes : 1));
      const Dim& dim = stage.dims[around->dim];
      if (dim.is_dynamic() && dim.counter == kNoDim) dynamic |= {around->dim};
    }
    add(dynamic,
        cost * (machine.speed.nanoseconds + machine.speed.nanoseconds_a_lane * stage.lanes));
  });
}

}  // namespace

double estimate_nanoseconds(const Stage& stage, const Machine& machine) {
  double total = 0;
  for_each_cost(stage, machine, [&](DimSet, double nanoseconds) { total += nanoseconds; });
  return total;
}

Quantity estimate_for_each_call(const Stage& stage, const Machine& machine,
                                Quantities& quantities) {
  constexpr std::int64_t kFixedPoint = 256;
  constexpr double kLongest = 0x1p50;
  // Each product of dynamic lengths has a rate of its own.
  std::vector<std::pair<DimSet, double>> rates;
  for_each_cost(stage, machine, [&](DimSet dims, double nanoseconds) {
    auto at = std::ranges::find(rates, dims, &std::pair<DimSet, double>::first);
    if (at == rates.end()) at = rates.emplace(at, dims, 0);
    at->second += nanoseconds / stage.nominal_size(dims);
  });
  Quantity total;
  for (const auto& [dims, rate] : rates) {
    Quantity time{static_cast<std::int64_t>(std::ceil(std::min(rate, kLongest) * kFixedPoint))};
    for (const DimId dim : dims) time = quantities.product(time, stage.dims[dim].length);
    total = quantities.sum(total, quantities.quotient(time, {kFixedPoint}));
  }
  return total;
}

}  // namespace kiln::ir
