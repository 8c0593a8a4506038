#pragma once

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Leaves each keep in registers, or gives it a place in the scratch.
void place_keeps(Stage& stage, Quantities& quantities);

}  // namespace kiln::ir
