#pragma once

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Where a comparison of indices makes the first or last turns of a stage's reductions add nothing,
/// as a causal mask does, gives the stage a `Live` range without them. No value changes: a factor
/// that the mask turns to zero may be infinite, so an earlier stage looks for that.
void skip_masked_turns(Plan& plan, Quantities& quantities);

}  // namespace kiln::ir
