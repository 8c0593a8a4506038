#pragma once

#include <vector>

#include "ir/plan/plan.hpp"

// The stores of split reductions, which combine values instead of replacing them.
namespace kiln::ir {

/// As `Pieces` says. A store whose results lack some parallel loop accumulates in memory anyway.
void arrange_partials(Stage& stage, bool in_memory);

/// Adds the loops that start each accumulator in memory, and compensates the long sums.
void start_accumulators(Stage& stage, std::vector<Buffer>& buffers);

}  // namespace kiln::ir
