#pragma once

#include "ir/machine.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {

/// Throws an internal error unless the program is as `program.hpp` says, and the machine has its
/// opcodes. A back end may then take all that for granted.
void verify(const Program& program, const Machine& machine);

}  // namespace kiln::ir
