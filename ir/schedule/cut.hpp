#pragma once

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Cuts each row that is too long for one block of a GPU, and that a later pass reads again, into
/// pieces. One stage then reduces every piece by itself, and each piece of the next combines those
/// results before it goes on. Returns false if a stage is left with few rows and long ones.
bool cut_long_rows(Plan& plan, const Machine& machine, Quantities& quantities);

}  // namespace kiln::ir
