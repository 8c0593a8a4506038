#pragma once

#include "ir/graph/graph.hpp"

namespace kiln::ir {

/// The same graph, but that a long `f32` sum of `u - c` or of its squares no longer waits for a `c`
/// that is itself a reduction, such as the mean. It is found from `f64` sums about the first
/// element, which run in the same pass as that. `f64` has no wider type to take the cancellation.
Graph with_moments_in_one_pass(const Graph& graph);

}  // namespace kiln::ir
