#include "backends/cuda/ptx/integers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "ir/error.hpp"

namespace kiln::cuda {
namespace {

using ir::Opcode;

struct Bounds {
  std::int64_t low = INT64_MAX;
  std::int64_t high = INT64_MIN;
};

std::optional<std::int64_t> exactly(Opcode opcode, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  switch (opcode) {
    case Opcode::add:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Opcode::sub:
      return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Opcode::mul:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Opcode::div:
      return std::max<std::int64_t>(a, 0) / std::max<std::int64_t>(b, 1);
    case Opcode::min:
      return std::min(a, b);
    case Opcode::max:
      return std::max(a, b);
    default:
      ir::internal_error("not a scalar operation");
  }
}

/// Each operation is monotonic in each operand, so its extremes are at the corners.
Bounds bounds_of(Opcode opcode, const Operand& a, const Operand& b) {
  Bounds bounds;
  for (const std::int64_t x : {a.low, a.high}) {
    for (const std::int64_t y : {b.low, b.high}) {
      const std::optional<std::int64_t> corner = exactly(opcode, x, y);
      if (!corner) return {INT64_MIN, INT64_MAX};
      bounds = {std::min(bounds.low, *corner), std::max(bounds.high, *corner)};
    }
  }
  return bounds;
}

/// The operand that is the result, if the other has no effect.
std::optional<Operand> unchanged(Opcode opcode, const Operand& a, const Operand& b) {
  if (opcode == Opcode::min || opcode == Opcode::max) {
    if (a.high <= b.low) return opcode == Opcode::min ? a : b;
    if (b.high <= a.low) return opcode == Opcode::min ? b : a;
    return std::nullopt;
  }
  const bool is_sum = opcode == Opcode::add || opcode == Opcode::sub;
  return b.is(is_sum ? 0 : 1) ? std::optional(a) : std::nullopt;
}

}  // namespace

const char* stem_of(Opcode opcode) {
  switch (opcode) {  // clang-format off
    case Opcode::add: return "add.s";
    case Opcode::sub: return "sub.s";
    case Opcode::mul: return "mul.lo.s";
    case Opcode::div: return "div.u";
    case Opcode::min: return "min.s";
    default:          return "max.s";
  }  // clang-format on
}

Operand within(Operand a, std::int64_t low, std::int64_t high) {
  if (a.is_constant()) return a;
  a.low = std::max(a.low, low);
  a.high = std::min(a.high, high);
  return a.low == a.high ? constant(a.bits, a.low) : a;
}

Operand resize(Writer& out, const Operand& a, Bits bits) {
  if (a.bits == bits) return a;
  if (a.is_constant())
    return constant(bits, bits == Bits::b32 ? static_cast<std::int32_t>(a.low) : a.low);
  if (bits == Bits::b64) {
    const char* opcode = a.low >= 0 ? "cvt.u64.u32" : "cvt.s64.s32";
    return within(out.compute(opcode, bits, {a}), a.low, a.high);
  }
  const Operand half = out.compute("cvt.u32.u64", bits, {a});
  return is_narrow(a) ? within(half, a.low, a.high) : half;
}

Operand calculate(Writer& out, Opcode opcode, Operand a, Operand b) {
  if (a.is_constant() && opcode != Opcode::sub && opcode != Opcode::div) std::swap(a, b);
  const auto [low, high] = bounds_of(opcode, a, b);
  if (low == high) return number(low);
  if (const auto same = unchanged(opcode, a, b)) return *same;

  const bool are_narrow = is_narrow(a) && is_narrow(b);
  const Bits bits = are_narrow && is_narrow(low, high) ? Bits::b32 : Bits::b64;
  if (opcode == Opcode::mul && are_narrow && bits == Bits::b64) {
    return within(
        out.compute("mul.wide.s32", bits, {resize(out, a, Bits::b32), resize(out, b, Bits::b32)}),
        low, high);
  }
  const char* stem = stem_of(opcode);
  a = resize(out, a, bits);
  b = resize(out, b, bits);
  if (const auto divisor = static_cast<std::uint64_t>(b.low);
      opcode == Opcode::div && b.is_constant() && std::has_single_bit(divisor)) {
    stem = "shr.u";
    b = number(std::countr_zero(divisor));
  }
  return within(out.compute(fmt::format("{}{}", stem, width_of(bits)), bits, {a, b}), low, high);
}

Operand quotient(Writer& out, const Operand& a, std::int64_t divisor) {
  return calculate(out, Opcode::div, a, number(divisor));
}

Operand remainder(Writer& out, const Operand& a, std::int64_t divisor) {
  if (divisor == 1) return number(0);
  if (a.low >= 0 && a.high < divisor) return a;
  const bool masks = std::has_single_bit(static_cast<std::uint64_t>(divisor));
  const Operand rest = out.compute(fmt::format("{}{}", masks ? "and.b" : "rem.u", width_of(a.bits)),
                                   a.bits, {a, number(masks ? divisor - 1 : divisor)});
  return within(rest, 0, divisor - 1);
}

Operand less(Writer& out, const Operand& a, const Operand& b) {
  if (a.high < b.low || a.low >= b.high) return truth(a.high < b.low);
  const Bits bits = is_narrow(a) && is_narrow(b) ? Bits::b32 : Bits::b64;
  return out.compute(fmt::format("setp.lt.s{}", width_of(bits)), Bits::pred,
                     {resize(out, a, bits), resize(out, b, bits)});
}

Operand negation(Writer& out, const Operand& a) {
  return a.is_constant() ? truth(a.is(0)) : out.compute("not.pred", Bits::pred, {a});
}

Operand both(Writer& out, const Operand& a, const Operand& b) {
  if (a.is(1) || b.is(0) || (!a.is_constant() && a.id == b.id)) return b;
  return b.is(1) || a.is(0) ? a : out.compute("and.pred", Bits::pred, {a, b});
}

Operand either(Writer& out, const Operand& a, const Operand& b) {
  if (a.is(0) || b.is(1) || (!a.is_constant() && a.id == b.id)) return b;
  return b.is(0) || a.is(1) ? a : out.compute("or.pred", Bits::pred, {a, b});
}

Operand just_one(Writer& out, const Operand& a, const Operand& b) {
  if (a.is_constant()) return a.is(1) ? negation(out, b) : b;
  if (b.is_constant()) return b.is(1) ? negation(out, a) : a;
  return out.compute("xor.pred", Bits::pred, {a, b});
}

Operand select(Writer& out, const Operand& condition, Operand a, Operand b) {
  if (condition.is_constant()) return condition.is(1) ? a : b;
  if (a.bits == Bits::pred)
    return either(out, both(out, condition, a), both(out, negation(out, condition), b));
  a.is_float = b.is_float = a.is_float || b.is_float;
  const char* type = a.is_float ? "f" : "b";
  Operand chosen =
      out.compute(fmt::format("selp.{}{}", type, width_of(a.bits)), a.bits, {a, b, condition});
  chosen.low = std::min(a.low, b.low);
  chosen.high = std::max(a.high, b.high);
  return chosen;
}

}  // namespace kiln::cuda
