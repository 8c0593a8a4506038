#include "ir/fuse/facts.hpp"

namespace kiln::ir {
namespace {

/// Whether the view only stretches axes of length 1.
bool is_plain_broadcast(const Graph& graph, const Node& view) {
  const ViewMap& map = graph.views[view.immediate];
  const Shape& shape = graph[view.operands[0]].shape;
  for (int axis = 0; axis < std::ssize(map); ++axis) {
    if (shape[axis] != 1 && map[axis] != AxisSource{axis, 1, 0}) return false;
  }
  return map.size() == view.shape.size();
}

/// The node whose value this one merely passes on, or itself.
NodeId without_wrappers(const Graph& graph, NodeId id) {
  for (;; id = graph[id].operands[0]) {
    const Node& node = graph[id];
    if (node.kind != NodeKind::map) return id;
    const bool widens_nothing =
        node.op == Op::promote &&
        compute_type(node.type) == compute_type(graph[node.operands[0]].type);
    if (!widens_nothing) return id;
  }
}

}  // namespace

bool is_lone_product(const Graph& graph, std::span<const Traits> traits, NodeId id) {
  return graph[id].kind == NodeKind::map && graph[id].op == Op::multiply && traits[id].uses == 1;
}

bool is_repeated(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::view) return node.kind == NodeKind::constant;
  Shape stretched = node.shape;
  for (const AxisSource& source : graph.views[node.immediate]) {
    for (const AxisSource::Term term : source.terms()) stretched[term.axis] = 1;
  }
  return nominal_size(stretched) > 1 &&
         nominal_size(graph[node.operands[0]].shape) < nominal_size(node.shape);
}

bool subtracts_own_maximum(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::map || node.op != Op::subtract || !is_float(node.type)) return false;
  const Node* peak = &graph[without_wrappers(graph, node.operands[1])];
  if (peak->kind == NodeKind::view && is_plain_broadcast(graph, *peak)) {
    peak = &graph[without_wrappers(graph, peak->operands[0])];
  }
  return peak->kind == NodeKind::reduce && peak->reduction == Reduction::max &&
         without_wrappers(graph, peak->operands[0]) == without_wrappers(graph, node.operands[0]);
}

}  // namespace kiln::ir
