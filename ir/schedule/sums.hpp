#pragma once

#include "ir/plan/plan.hpp"

// A float sum's error is bounded by its depth: the most additions that any one term passes through.
// Adding to zero is exact, and is not counted.
namespace kiln::ir {

/// Cuts float sums into runs, so that none is deeper than its term allows.
void bound_sum_errors(Stage& stage);

/// Of adding up the copies of a body that share a place in memory.
int depth_of_copies(const Store& store, Path path);

}  // namespace kiln::ir
