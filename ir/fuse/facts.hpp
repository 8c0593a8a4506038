#pragma once

#include "ir/graph/graph.hpp"

namespace kiln::ir {

/// Whether the node is `x - m`, where each `m` is a maximum that covers that same element of `x`.
/// Such a difference is never positive, so its `exp` cannot overflow.
bool subtracts_own_maximum(const Graph& graph, const Node& node);

/// The node whose value this one merely passes on, or itself.
NodeId without_wrappers(const Graph& graph, NodeId id);

}  // namespace kiln::ir
