#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ir/graph/builder.hpp"

namespace kiln::ir {

/// Builds a graph anew from its inputs and the nodes that have `uses`. Inputs and views are copied.
/// For any other node, `rewrite(id, node)` gets it with its operands already in the builder, and
/// gives what takes its place.
template <class Rewrite>
Graph rebuild(const Graph& graph, std::span<const int> uses, GraphBuilder& builder,
              const Rewrite& rewrite) {
  std::vector<NodeId> renamed(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = renamed[operand];
    if (node.kind == NodeKind::input) {
      renamed[id] = builder.input(graph.inputs[node.immediate]);
    } else if (uses[id] > 0 && node.kind == NodeKind::view) {
      renamed[id] = builder.view(node.operands[0], graph.views[node.immediate], node.shape);
    } else if (uses[id] > 0) {
      renamed[id] = rewrite(id, node);
    }
  }
  Graph result = std::move(builder).finish();
  for (const NodeId id : graph.results) result.results.push_back(renamed[id]);
  return result;
}

}  // namespace kiln::ir
