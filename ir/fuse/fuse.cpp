#include "ir/fuse/fuse.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/fuse/expand.hpp"
#include "ir/fuse/sweep.hpp"

namespace kiln::ir {

Plan fuse(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy, Grain grain,
          Quantities& quantities) {
  Sketch sketch{graph, grain, survey(graph, strides, grain),
                array_buffers(graph, strides, quantities)};
  Plan plan;
  plan.arrays = static_cast<int>(sketch.buffers.size());
  sweep(sketch, quantities);

  std::vector<StageId> order(sketch.stages.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](StageId a, StageId b) { return sketch.runs_before(a, b); });
  plan.stages = expand(sketch, order, accuracy, quantities);
  plan.buffers = std::move(sketch.buffers);
  return plan;
}

}  // namespace kiln::ir
