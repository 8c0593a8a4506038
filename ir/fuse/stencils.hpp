#pragma once

#include <optional>

#include "ir/graph/graph.hpp"

namespace kiln::ir {

/// The same results, with reductions of windows in the form that is cheapest to compute; or nothing
/// if the graph has neither windows nor look-ups of neighbours.
///
/// - A function of one window's elements moves beneath the window, where each is computed once.
/// - A reduction over several axes of a window becomes one for each axis, and one over a long
///   window is made of those over shorter ones.
/// - A small window is written out tap by tap, so it is planned as the same slices would be.
/// - Indices such as `j + 1` are computed where they look up, so their stage sees what they share.
///
/// With `has_fma`, the products of a weighted sum are fused into it, as they are in a loop.
std::optional<Graph> rewrite_stencils(const Graph& graph, bool has_fma);

}  // namespace kiln::ir
