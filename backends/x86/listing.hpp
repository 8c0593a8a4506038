#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "backends/x86/routine.hpp"

namespace kiln::x86 {

/// A routine as the function `kiln_stage_N`, in the GNU assembler's Intel syntax.
std::string listing(const Routine& routine, std::size_t stage, std::span<const std::string> notes);

}  // namespace kiln::x86
