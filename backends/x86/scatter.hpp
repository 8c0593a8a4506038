#pragma once

#include "backends/x86/code_builder.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// `Opcode::add_each`. The additions are scalar, since two indices may be equal.
void add_each(CodeBuilder& code, const ir::Instruction& instruction, Value table, Value indices,
              Value updates, int stride);

}  // namespace kiln::x86
