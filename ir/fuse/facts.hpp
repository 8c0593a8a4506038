#pragma once

#include <span>

#include "ir/fuse/survey.hpp"

namespace kiln::ir {

/// Whether the node is `x - m`, where each `m` is a maximum that covers that same element of `x`.
/// Such a difference is never positive, so its `exp` cannot overflow.
bool subtracts_own_maximum(const Graph& graph, const Node& node);

/// Whether the node is a product that one operation alone uses, which may then fuse with it.
bool is_lone_product(const Graph& graph, std::span<const Traits> traits, NodeId id);

/// Whether the node has each of its values many times: it is a constant or a broadcast.
bool is_repeated(const Graph& graph, const Node& node);

}  // namespace kiln::ir
