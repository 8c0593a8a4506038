#pragma once

#include "backends/cuda/ptx/writer.hpp"
#include "ir/program/program.hpp"

// Arithmetic on addresses, counts and truths, which keeps track of bounds. A GPU does 64-bit
// arithmetic in several steps, so each result is as narrow as its bounds allow; and a comparison
// that they settle is a constant, which spares most lanes their checks.
namespace kiln::cuda {

/// Whether 32 bits are enough.
inline bool is_narrow(std::int64_t low, std::int64_t high) {
  return low >= INT32_MIN && high <= INT32_MAX;
}
inline bool is_narrow(const Operand& a) { return is_narrow(a.low, a.high); }

/// The instruction for a scalar opcode, less the width of its type.
const char* stem_of(ir::Opcode opcode);

/// The same operand, with bounds that the caller knows it to keep.
Operand within(Operand a, std::int64_t low, std::int64_t high);

/// Sign-extended or truncated.
Operand resize(Writer& out, const Operand& a, Bits bits);

/// A scalar opcode of `ir::Program`, as on 64-bit integers.
Operand calculate(Writer& out, ir::Opcode opcode, Operand a, Operand b);
inline Operand plus(Writer& out, const Operand& a, const Operand& b) {
  return calculate(out, ir::Opcode::add, a, b);
}
inline Operand times(Writer& out, const Operand& a, std::int64_t b) {
  return calculate(out, ir::Opcode::mul, a, number(b));
}
/// Of one that is not negative.
Operand quotient(Writer& out, const Operand& a, std::int64_t divisor);
Operand remainder(Writer& out, const Operand& a, std::int64_t divisor);

/// Signed.
Operand less(Writer& out, const Operand& a, const Operand& b);

Operand negation(Writer& out, const Operand& a);
Operand both(Writer& out, const Operand& a, const Operand& b);
Operand either(Writer& out, const Operand& a, const Operand& b);
Operand just_one(Writer& out, const Operand& a, const Operand& b);

/// `condition ? a : b`, for any kind of register.
Operand select(Writer& out, const Operand& condition, Operand a, Operand b);

}  // namespace kiln::cuda
