#include <algorithm>
#include <cmath>

#include "ir/plan/costs.hpp"
#include "ir/plan/passes.hpp"

namespace kiln::ir {
namespace {

/// Long enough to hide its own set-up, and short enough to balance the threads.
constexpr double kTaskNanoseconds = 4000;

double nanoseconds_per_instruction(const Stage& stage, const Machine& machine) {
  return machine.interpreted ? 2 + 0.08 * stage.lanes : 0.13;
}

/// The vector instructions of all the turns of a loop.
double cost_of(const Loop& loop, DimId lane, const Stage& stage, const Machine& machine) {
  constexpr int kMemoryWait = 2;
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
    cost +=
        cost_of(inner, lane, stage, machine) + 8.0 * static_cast<double>(inner.reductions.size());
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
  if (loop.dim != kNoDim && stage.dims[loop.dim].extent.is_symbolic()) most |= {loop.dim};
  return most;
}

/// The estimate, which is for nominal lengths, scaled to the lengths of each call.
Quantity scaled_time(double nanoseconds, const Stage& stage, Quantities& quantities) {
  constexpr std::int64_t kFixedPoint = 256;
  constexpr double kLongest = 0x1p50;
  Quantity scale{1};
  for (const DimId dim : dynamic_dims(stage.body, stage)) {
    scale = quantities.product(scale, stage.dims[dim].length);
    nanoseconds /= static_cast<double>(stage.nominal_length(dim));
  }
  const auto rate =
      static_cast<std::int64_t>(std::ceil(std::min(nanoseconds, kLongest) * kFixedPoint));
  return quantities.quotient(quantities.product(scale, {rate}), {kFixedPoint});
}

}  // namespace

Launch::Stage divide_tasks(Stage& stage, const Machine& machine, Quantities& quantities) {
  std::vector<const Loop*> loops;
  for (const Loop* loop = &stage.body; std::ssize(loops) < stage.parallel.count();) {
    ensure(loop->inner.size() == 1, "a parallel loop is not shared by the whole stage");
    loop = loop->inner.data();
    loops.push_back(loop);
  }
  const double total =
      cost_of(stage.body, kNoDim, stage, machine) * nanoseconds_per_instruction(stage, machine);
  const bool has_outer_tiles =
      loops.size() > 1 && std::any_of(loops.begin(), loops.end() - 1, [&](const Loop* loop) {
        return loop->tiled && !stage.is_flat(*loop);
      });

  // From the inside out, a task takes whole loops until it is long enough.
  double task = total / stage.nominal_size(stage.parallel);
  Quantity tasks{1};
  for (auto at = loops.rbegin(); at != loops.rend(); ++at) {
    const Loop& loop = **at;
    Dim& dim = stage.dims[loop.dim];
    const std::int64_t step = stage.step_of(loop);
    auto span = static_cast<double>(stage.nominal_length(loop.dim));
    if (loop.dim == stage.piece_dim) {
      dim.blocks = {stage.pieces};
      dim.span = quantities.round_up(quantities.quotient(dim.length, dim.blocks), step);
      span /= stage.pieces;
    } else if (!stage.crossed.has(loop.dim)) {
      double wanted = std::min(kTaskNanoseconds / task, 0x1p40);
      // The lines that a row of tiles half uses must still be in the cache for the next row.
      constexpr double kTileRow = 1024;
      if (has_outer_tiles && loop.lanes) wanted = std::min(wanted, kTileRow);
      if (has_outer_tiles && loop.tiled) wanted = std::max(wanted, 64.0);
      if (dim.extent.is_symbolic() || std::max(1.5 * wanted, static_cast<double>(step)) < span) {
        dim.span = quantities.round_up({static_cast<std::int64_t>(std::ceil(wanted))}, step);
        dim.blocks = quantities.quotient(dim.length, dim.span);
        span = std::min(span, static_cast<double>(dim.span.constant));
      }
    }
    task *= span;
    tasks = quantities.product(tasks, dim.blocks);
  }
  return {tasks, scaled_time(total, stage, quantities)};
}

}  // namespace kiln::ir
