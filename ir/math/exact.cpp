#include "ir/math/exact.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ir/error.hpp"
#include "ir/math/arithmetic.hpp"
#include "ir/math/control.hpp"
#include "ir/squaring.hpp"

namespace kiln::ir::math {
namespace {

/// For an exponent that differs from lane to lane, or is not positive.
Value power_by_loop(const Call& call, Value base, Value exponent) {
  constexpr int kUsualBits = 6;  // A larger exponent overflows, unless the base is -1, 0 or 1.
  Value product = constant(base, base.kind(), 1);
  if (call.ranges[1].low < 0) {
    const Value negative = exponent < 0;
    product = select(and_not(negative, (base == 1) | (base == -1)), 0, product);
    exponent = select(negative, exponent & 1, exponent);
  }
  const auto take_bits = [&](int count) {
    repeat(count, base, {&product, &base, &exponent}, [&] {
      product = select((exponent & 1) == 0, product, product * base);
      base = base * base;
      exponent = exponent >> 1;
    });
  };
  take_bits(kUsualBits);
  if_any(exponent != 0, {&product}, [&] { take_bits(8 * size_of(call.operand) - kUsualBits); });
  return product;
}

Value integer_power(const Call& call, const Value& base, const Value& exponent) {
  const auto known = known_bits(exponent);
  if (!known || *known <= 0) return power_by_loop(call, base, exponent);
  return raise(base, static_cast<std::uint64_t>(*known));
}

Value multiply_integers(const Value& a, const Value& b) {
  const auto shift_for = [](const Value& factor) {
    const std::int64_t bits = known_bits(factor).value_or(0);
    const auto size = static_cast<std::uint64_t>(bits);
    return bits > 0 && std::has_single_bit(size) ? std::countr_zero(size) : 0;
  };
  if (const int shift = shift_for(b)) return a << shift;
  if (const int shift = shift_for(a)) return b << shift;
  return a * b;
}

/// Adds neighbouring groups of bits, which double in size at each step.
Value count_bits(const Value& x, int bits) {
  if (machine_of(x).all_widths) return emit(Opcode::count_bits, {x});
  constexpr std::uint64_t kOnes = ~std::uint64_t{0};
  const Value pairs = x - ((x >> 1) & (kOnes / 3));
  const Value nibbles = (pairs & (kOnes / 5)) + ((pairs >> 2) & (kOnes / 5));
  Value count = (nibbles + (nibbles >> 4)) & (kOnes / 17);
  for (int shift = 8; shift < bits; shift *= 2) count = count + (count >> shift);
  return count & 0x7f;
}

/// The operations that may leave the range of a narrow type.
Value unwrapped(const Call& call, std::span<const Value> operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  switch (call.op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return multiply_integers(a, b);
    case Op::fma:
      return multiply_integers(a, operands[1]) + b;
    case Op::negative:
      return -a;
    case Op::abs:
      return call.ranges[0].low >= 0 ? a : max(a, -a);
    case Op::left_shift:
      return a << b;
    case Op::floor_divide:
      return divide_integers(call, a, b);
    case Op::power:
      return integer_power(call, a, b);
    default:
      internal_error("not an operation on integers");
  }
}

/// Narrow lanes shift only by constants, and divide only words, by constants too.
Kind lanes_needed(const Call& call, const Value& b) {
  const bool divides = call.op == Op::floor_divide || call.op == Op::remainder;
  if (!divides && call.op != Op::left_shift && call.op != Op::right_shift) return Kind::i8;
  return !known_bits(b) ? Kind::i32 : divides ? Kind::i16 : Kind::i8;
}

/// `min` and `max` give their second operand if either is NaN.
Value nan_wins(Opcode opcode, const Call& call, const Value& a, const Value& b) {
  if (!call.ranges[0].nan) return emit(opcode, {a, b});
  const Value favouring_a = emit(opcode, {b, a});
  return call.ranges[1].nan ? favouring_a | emit(opcode, {a, b}) : favouring_a;
}

Value divide(const Call& call, const Value& a, const Value& b) {
  const double divisor = known_number(b).value_or(0);
  const double size = std::abs(divisor);
  const double smallest = format_of(b).smallest_normal;
  if (size >= smallest && size <= 1 / smallest) {
    int exponent = 0;
    const bool exact = std::frexp(size, &exponent) == 0.5;
    if (exact || (call.accuracy != Accuracy::precise && a.kind() == Kind::f32)) {
      return a * (1 / divisor);
    }
  }
  if (const auto quotient = divide_without_divider(call, a, b)) return *quotient;
  return a / b;
}

}  // namespace

Value raise(const Value& base, std::uint64_t exponent) {
  return raise_by_squaring(base, exponent, [](const Value& a, const Value& b) { return a * b; });
}

Value apply_to_bools(const Call& call, std::span<const Value> operands) {
  // A mask of narrow lanes takes fewer registers, so the other is packed to meet it.
  const Kind last = operands.back().kind();
  const Value a = size_of(last) < 4 && size_of(last) < size_of(operands.front().kind())
                      ? convert(operands.front(), last)
                      : operands.front();
  const Value b = convert(operands.back(), a.kind());
  switch (call.op) {
    case Op::add:
    case Op::maximum:
    case Op::bitwise_or:
      return a | b;
    case Op::multiply:
    case Op::minimum:
    case Op::bitwise_and:
      return a & b;
    case Op::not_equal:
    case Op::bitwise_xor:
      return a ^ b;
    case Op::equal:
      return ~(a ^ b);
    case Op::less:
      return and_not(b, a);
    case Op::less_equal:
      return ~a | b;
    case Op::invert:
      return ~a;
    case Op::bitwise_count:
    case Op::abs:
      return a;
    default:
      internal_error("not an operation on bools");
  }
}

Value apply_to_integers(const Call& call, std::span<const Value> operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  const Type type = call.operand;
  if (const Kind kind = lanes_needed(call, b); size_of(kind) > size_of(a.kind())) {
    const std::array wider = {extend(a, type, kind), extend(b, type, kind)};
    return saturate(apply_to_integers(call, wider), is_signed(type), a.kind());
  }
  const bool uses_sign_bit =
      is_unsigned(type) && std::max(call.ranges.front().high, call.ranges.back().high) >=
                               std::ldexp(1.0, width_of(a) - 1);
  switch (call.op) {
    case Op::less:
      return uses_sign_bit ? unsigned_less(a, b) : a < b;
    case Op::less_equal:
      return uses_sign_bit ? ~unsigned_less(b, a) : a <= b;
    case Op::equal:
      return a == b;
    case Op::not_equal:
      return a != b;
    case Op::bitwise_and:
      return a & b;
    case Op::bitwise_or:
      return a | b;
    case Op::bitwise_xor:
      return a ^ b;
    case Op::invert:
      return is_signed(type) ? ~a : a ^ (~std::uint64_t{0} >> (64 - 8 * size_of(type)));
    case Op::right_shift:
      return is_signed(type) ? shift_right_signed(a, b) : a >> b;
    case Op::add_sat:
      return emit(is_signed(type) ? Opcode::add_sat : Opcode::uadd_sat, {a, b});
    case Op::subtract_sat:
      return emit(is_signed(type) ? Opcode::sub_sat : Opcode::usub_sat, {a, b});
    case Op::average:
      return emit(Opcode::average, {a, b});
    case Op::multiply_high:
      return emit(Opcode::umul_high, {a, b});
    case Op::dot_bytes:
      return emit(Opcode::dot_bytes, {a, b}, Kind::i32, machine_of(a).byte_dots ? 1 : 0);
    case Op::dot_halves:
      return emit(Opcode::dot_halves, {a, b}, Kind::i32, machine_of(a).byte_dots ? 1 : 0);
    case Op::count_nibbles:
      return emit(Opcode::count_nibbles, {a});
    case Op::bitwise_count:
      return count_bits(call.ranges[0].low >= 0 ? a : max(a, -a), 8 * size_of(type));
    case Op::remainder:
      return divide_integers(call, a, b);
    case Op::sign:
      return is_signed(type) ? clamp(a, -1, 1) : emit(Opcode::umin, {a, 1});
    case Op::minimum:
      return emit(uses_sign_bit ? Opcode::umin : Opcode::min, {a, b});
    case Op::maximum:
      return emit(uses_sign_bit ? Opcode::umax : Opcode::max, {a, b});
    default:
      const Value result = unwrapped(call, operands);
      return cannot_wrap(call) ? result : wrap(result, type);
  }
}

Value apply_to_floats(const Call& call, std::span<const Value> operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  switch (call.op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return divide(call, a, b);
    case Op::floor_divide:
    case Op::remainder:
      return divide_floats(call, a, b);
    case Op::negative:
      return -a;
    case Op::less:
      return a < b;
    case Op::less_equal:
      return a <= b;
    case Op::equal:
      return a == b;
    case Op::not_equal:
      return a != b;
    case Op::abs:
      return abs(a);
    case Op::sign: {
      const Value unit = sign_bit(a) | 1;
      return select(abs(a) > 0, unit, a);
    }
    case Op::minimum:
      return nan_wins(Opcode::min, call, a, b);
    case Op::maximum:
      return nan_wins(Opcode::max, call, a, b);
    case Op::floor:
      return floor(a);
    case Op::ceil:
      return emit(Opcode::ceil, {a});
    case Op::trunc:
      return trunc(a);
    case Op::round:
      return emit(Opcode::round, {a});
    case Op::sqrt:
      return sqrt(a);
    case Op::copysign: {
      const Value size = abs(a);
      return size | sign_bit(b);
    }
    case Op::fma:
      return fma(a, operands[1], b);
    case Op::isnan:
      return is_nan(a);
    case Op::isinf:
      return abs(a) == kInfinity;
    case Op::isfinite:
      return abs(a) < kInfinity;
    default:
      internal_error("not an exact operation on floats");
  }
}

}  // namespace kiln::ir::math
