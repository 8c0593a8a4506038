#pragma once

#include <span>
#include <vector>

#include "ir/compile.hpp"
#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Gives the stages, each with its terms, stores and parallel dims, and the buffers between them.
Plan fuse_stages(const Request& request, Quantities& quantities);

/// Orders the dims by the strides of the accesses, the larger arrays' first, with the parallel
/// dims outermost.
void order_dims(Stage& stage, std::span<const Buffer> buffers);

/// Makes one dim of each two that every access steps through as one.
void merge_dims(Stage& stage, const Machine& machine);

/// Decides how the partials of split reductions accumulate: in registers, with the loops of their
/// results moved outermost, or in memory, so that a wide array is read in order.
void arrange_partials(Stage& stage);

/// Builds the tree of loops. Each term lands in the outermost loop that has its dims, each nest
/// chooses what its lanes run along, and what a later pass would recompute is kept.
void nest_loops(Stage& stage, std::span<const Buffer> buffers, const Machine& machine);

/// Sets the lane count, and unrolls loops to form tiles and to fill the registers.
void unroll_loops(Stage& stage, std::span<const Buffer> buffers, const Machine& machine);

/// Cuts the parallel loops into tasks of a few microseconds.
Launch::Stage divide_tasks(Stage& stage, const Machine& machine, Quantities& quantities);

/// Gives each loop's reductions enough accumulators to hide their latency.
void choose_accumulators(Stage& stage);

/// Cuts float sums into runs, so that no term passes through more additions than its sum may have.
void bound_sum_errors(Stage& stage);

/// The most additions that a term passes through as the copies of a body are added to memory.
int depth_of_copies(const Store& store, std::span<Loop* const> path);

/// Adds the loops that start each accumulator in memory, and compensates the long sums.
void start_accumulators(Stage& stage, std::vector<Buffer>& buffers);

/// Leaves each keep in registers, or gives it a place in the scratch.
void place_keeps(Stage& stage, Quantities& quantities);

/// Marks the stores of results too large for the cache.
void stream_large_results(Stage& stage, std::span<const Buffer> buffers, const Machine& machine);

/// Fetches ahead where the hardware would not: across the passes over a row, and down strips.
void plan_prefetches(Stage& stage, std::span<const Buffer> buffers, const Machine& machine);

/// Gives each temporary a place in the workspace, which those that never live together share.
Quantity place_temporaries(Plan& plan, Quantities& quantities);

/// The pairs (input, result) in which every element is read, for the last time, before it is
/// written.
std::vector<std::pair<int, int>> find_in_place(const Plan& plan, const Graph& graph,
                                               const Quantities& quantities);

/// Calls `visit(path)` for each loop, with the loops from the outermost down to that one. Inner
/// loops come first, so the order is that in which the loops' steps run.
template <class LoopType, class Visit>
void for_each_loop(LoopType& loop, std::vector<LoopType*>& path, const Visit& visit) {
  path.push_back(&loop);
  for (LoopType& inner : loop.inner) for_each_loop(inner, path, visit);
  visit(std::span<LoopType* const>(path));
  path.pop_back();
}

template <class LoopType, class Visit>
void for_each_loop(LoopType& body, const Visit& visit) {
  std::vector<LoopType*> path;
  for_each_loop(body, path, visit);
}

/// The loop on the path along which the lanes run, if any.
template <class LoopType>
LoopType* lane_loop(std::span<LoopType* const> path) {
  for (LoopType* loop : path) {
    if (loop->lanes) return loop;
  }
  return nullptr;
}

}  // namespace kiln::ir
