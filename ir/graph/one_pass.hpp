#pragma once

#include "ir/graph/graph.hpp"

namespace kiln::ir {

/// Saves a variance its second pass. A long `f32` sum of `u - c`, or of its squares, must wait for
/// a `c` that is itself a reduction, such as the mean. This finds it from `f64` sums about the
/// row's first element, which need not wait. An `f64` sum has no wider type for that, and stays.
Graph with_moments_in_one_pass(const Graph& graph);

}  // namespace kiln::ir
