#pragma once

#include <span>

#include "ir/fuse/grain.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Decides what is stored. Gives the stages, each with its terms, stores and parallel dims, and the
/// buffers between them. `strides` are of each input of the graph, then of each result.
Plan fuse(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy, Grain grain,
          Quantities& quantities);

}  // namespace kiln::ir
