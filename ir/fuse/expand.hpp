#pragma once

#include <span>
#include <vector>

#include "ir/fuse/sketch.hpp"

namespace kiln::ir {

/// Gives the sketched stages, in that order, their terms and stores. It makes no choice of its own.
std::vector<Stage> expand(const Sketch& sketch, std::span<const StageId> order, Accuracy accuracy,
                          Quantities& quantities);

}  // namespace kiln::ir
