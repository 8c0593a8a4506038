#pragma once

#include "backends/x86/code_builder.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// Scalar additions to memory, since the lanes of a vector's could meet.
void add_each(CodeBuilder& code, const ir::Instruction& instruction, Value table, Value indices,
              Value updates, int stride);

}  // namespace kiln::x86
