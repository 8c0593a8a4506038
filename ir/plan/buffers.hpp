#pragma once

#include <utility>
#include <vector>

#include "ir/plan/plan.hpp"

// Which buffers of a scheduled plan may share memory.
namespace kiln::ir {

/// Gives each temporary a place in the workspace, which those that never live together share.
/// Returns the workspace's size.
Quantity place_temporaries(Plan& plan, Quantities& quantities);

/// The pairs (input, result) in which every element is read, for the last time, before it is
/// written.
std::vector<std::pair<int, int>> find_in_place(const Plan& plan, const Graph& graph,
                                               const Quantities& quantities);

}  // namespace kiln::ir
