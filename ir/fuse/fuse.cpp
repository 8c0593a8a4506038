#include "ir/fuse/fuse.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/fuse/expand.hpp"
#include "ir/fuse/margins.hpp"
#include "ir/fuse/sweep.hpp"

namespace kiln::ir {
namespace {

/// Loops are cut around the pads beneath them down to the next temporary, but the sweep comes to
/// the loops first. So a trial, which cuts nothing for pads, chooses the temporaries.
void prepare_for_pads(Sketch& sketch, Quantities quantities) {
  Sketch trial = sketch;
  sweep(trial, quantities);
  for (const NodeId id : trial.stored) sketch.traits[id].is_stored = true;
  find_margins(sketch.graph, sketch.traits);
  sketch.knows_margins = true;
}

}  // namespace

Plan fuse(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy, Grain grain,
          Quantities& quantities) {
  Sketch sketch{graph, grain, survey(graph, strides, grain),
                array_buffers(graph, strides, quantities)};
  Plan plan;
  plan.arrays = static_cast<int>(sketch.buffers.size());
  if (std::ranges::count(graph.nodes, NodeKind::pad, &Node::kind) > 0)
    prepare_for_pads(sketch, quantities);
  sweep(sketch, quantities);

  std::vector<StageId> order(sketch.stages.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](StageId a, StageId b) { return sketch.runs_before(a, b); });
  plan.stages = expand(sketch, order, accuracy, quantities);
  plan.buffers = std::move(sketch.buffers);
  return plan;
}

}  // namespace kiln::ir
