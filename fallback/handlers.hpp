#pragma once

#include <cstddef>

#include "fallback/step.hpp"
#include "ir/op.hpp"
#include "ir/program/program.hpp"

/// The precompiled loops. Inputs come in the order of the opcode's operands, unless listed here.
namespace kiln::fallback::handlers {

// arithmetic.cpp

/// An opcode that works lane by lane on operands of one kind, or null if there is no such thing.
Handler arithmetic(ir::Opcode opcode, ir::Kind operands);
/// A shift whose count is the same in all lanes.
Handler uniform_shift(ir::Opcode opcode, ir::Kind kind);
Handler library(ir::Op op, ir::Kind kind);

// fold.cpp

Handler fold(ir::Opcode opcode, ir::Kind kind);

// fused.cpp: several float operations in one loop, each rounded as if it were alone.

/// (a, b, c): `outer` of `inner(a, b)` and c, the former as its operand `position`. Or null.
Handler pair(ir::Opcode outer, std::size_t position, ir::Opcode inner, ir::Kind kind);
/// (a, b, c, d): `comparison(a, b) ? c : d`.
Handler compare_and_select(ir::Opcode comparison, ir::Kind kind);
inline constexpr std::size_t kMaxDegree = 8;
/// (p, x, coefficients): `p = p * x + c` for each of `degree` coefficients.
Handler polynomial(std::size_t degree, ir::Kind kind);

// conversions.cpp

Handler convert(ir::Kind from, ir::Kind to, bool is_unsigned);
/// Between an 8- or 16-bit element and the lane that holds it.
Handler widen(ir::Type element);
Handler narrow(ir::Type element);
Handler round_to_half();

// memory.cpp: these move lanes of `bytes` bytes, and convert nothing.

Handler copy(int bytes);
Handler load(int bytes);
/// A load of one element into all lanes.
Handler broadcast(int bytes);
/// A load that only points at the memory, if that is a whole, contiguous vector.
Handler borrow(int bytes);
/// Has the next step write its vector where a later store would, if that is safe.
Handler aim(int bytes);
Handler store(int bytes);
/// (ADDRESS, offsets, their scale)
Handler gather(int bytes, ir::Kind offsets);
/// (indices, entries), with the last valid index in `immediate`.
Handler table(int bytes);

// control.cpp

/// Arithmetic on scalars.
Handler scalar(ir::Opcode opcode);
Handler splat(ir::Kind kind);
Handler first_lane(ir::Kind kind);
Handler fail_if(ir::Kind mask);
/// (the flag's address)
const Step* stop_if(const Step& step, Frame frame);
Handler branch(ir::Kind condition);
const Step* copy_scalar(const Step& step, Frame frame);
const Step* enter_loop(const Step& step, Frame frame);
/// (counter, limit)
const Step* repeat_loop(const Step& step, Frame frame);
const Step* finish(const Step& step, Frame frame);

// run.cpp

const Step* call(const Step& step, Frame frame);

}  // namespace kiln::fallback::handlers
