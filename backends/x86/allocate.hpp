#pragma once

#include "backends/x86/code.hpp"
#include "backends/x86/routine.hpp"

namespace kiln::x86 {

/// Gives every value a register or a place in memory, in one pass that evicts whatever is needed
/// latest, and picks the form of each instruction that takes the fewest moves.
Routine allocate(Code code);

}  // namespace kiln::x86
