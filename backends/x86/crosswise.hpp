#pragma once

#include <cstdint>
#include <span>

#include "backends/x86/code_builder.hpp"
#include "ir/program/program.hpp"

// The operations that move data between lanes, or between registers of different kinds.

namespace kiln::x86 {

/// If all lanes of `value` are known to be equal, a widening conversion does half the work.
Halves convert(CodeBuilder& code, ir::Kind from, ir::Kind to, bool is_unsigned, const Halves& value,
               bool uniform);
Value fold(CodeBuilder& code, ir::Opcode combiner, ir::Kind kind, const Halves& value);
Value splat_scalar(CodeBuilder& code, ir::Kind kind, Value scalar);
Value first_lane(CodeBuilder& code, ir::Kind kind, Value vector);
Halves lane_data(CodeBuilder& code, ir::Kind kind, std::span<const std::int64_t> lanes);
/// Clears the zero flag if any lane of the mask is set.
void test_any(CodeBuilder& code, ir::Kind kind, const Halves& mask);

}  // namespace kiln::x86
