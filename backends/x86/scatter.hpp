#pragma once

#include "backends/x86/code_builder.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// `Opcode::add_at`.
void add_at(CodeBuilder& code, const ir::Instruction& instruction, const Address& table,
            const Address& index, const Address& update);

}  // namespace kiln::x86
