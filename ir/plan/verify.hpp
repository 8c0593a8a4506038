#pragma once

#include "ir/graph/graph.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Throws an internal error unless every value is made before it is used, each store runs once in
/// its own loops, no float sum is computed in two orders, and every address that is known now lies
/// within its buffer.
void verify(const Plan& plan, const Graph& graph);

}  // namespace kiln::ir
