#pragma once

#include "backends/x86/code.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// Chooses machine instructions for a program. It may leave dead ones, which `allocate` drops.
Code select(Isa isa, const ir::Program& program);

}  // namespace kiln::x86
