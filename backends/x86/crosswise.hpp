#pragma once

#include <cstdint>
#include <span>

#include "backends/x86/code_builder.hpp"
#include "ir/program/program.hpp"

// The operations that move data between lanes, or between registers of different kinds.

namespace kiln::x86 {

/// Any of the opcodes that change a kind, with operands as `legalise` gives them.
Value convert(CodeBuilder& code, ir::Opcode opcode, ir::Kind from, ir::Kind to,
              std::span<const Value> values);
/// The lanes from `first` to twice that.
Value upper(CodeBuilder& code, ir::Kind kind, Value value, int first);
/// Of the first `lanes` lanes, which all get the result.
Value fold(CodeBuilder& code, ir::Opcode combiner, ir::Kind kind, Value value, int lanes);
Value splat_scalar(CodeBuilder& code, ir::Kind kind, Value scalar);
Value first_lane(CodeBuilder& code, ir::Kind kind, Value vector);
Value lane_data(CodeBuilder& code, ir::Kind kind, std::span<const std::int64_t> lanes);
/// Clears the zero flag if any lane of the mask is set.
void test_any(CodeBuilder& code, ir::Kind kind, Value mask);

}  // namespace kiln::x86
