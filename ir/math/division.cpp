#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ir/math/arithmetic.hpp"
#include "ir/math/control.hpp"
#include "ir/math/exact.hpp"
#include "ir/math/function.hpp"

namespace kiln::ir::math {
namespace {

__extension__ using Unsigned128 = unsigned __int128;

/// `b` is a value or a `std::uint64_t`.
template <class Factor>
Value multiply_high(const Value& a, const Factor& b) {
  if (!is_wide(a.kind())) return emit(Opcode::umul_high, {a, b});
  const auto product = [](const Value& x, const Factor& y) {
    return emit(Opcode::mul_wide, {x, y});
  };
  const Value a_high = a >> 32;
  const Value low = product(a, b) >> 32;
  const Value middle = product(a_high, b) + low;
  const Value other_middle = product(a, b >> 32U) + (middle & 0xffffffff);
  return product(a_high, b >> 32U) + (middle >> 32) + (other_middle >> 32);
}

/// Divides an unsigned number of `bits` bits by multiplying with the divisor's reciprocal, rounded
/// up, which is exact if that has one bit more (Granlund and Montgomery, 1994).
Value divide_by_constant(const Value& a, int bits, std::uint64_t divisor) {
  const int width = width_of(a);
  const int log = 64 - std::countl_zero(divisor - 1);
  if (std::has_single_bit(divisor)) return log == 0 ? a : a >> log;
  const auto reciprocal = [&](int scale) {
    const Unsigned128 below_power = ~Unsigned128{0} >> (128 - scale);
    return static_cast<std::uint64_t>(below_power / divisor + 1);
  };
  if (2 * bits < width) return (a * reciprocal(bits + log)) >> (bits + log);
  if (bits < width) return multiply_high(a, reciprocal(width - 1 + log)) >> (log - 1);
  // The reciprocal's top bit does not fit, so `a` is added for it, with care not to overflow.
  const Value partial = multiply_high(a, reciprocal(width + log));
  return (((a - partial) >> 1) + partial) >> (log - 1);
}

/// Divides unsigned 64-bit numbers. Each of two estimates is a little low, and settles 49 bits.
Value divide_wide(const Value& a, const Value& b) {
  const Value reciprocal = (1 - 0x1p-50) / wide_to_double(b, false);
  const auto estimate = [&](const Value& rest) {
    return double_to_wide(wide_to_double(rest, false) * reciprocal, false);
  };
  const Value first = estimate(a);
  const Value second = first + estimate(a - first * b);
  return select(unsigned_less(a - second * b, b), second, second + 1);
}

/// The bits that an `i64` needs, as an unsigned number.
Value bit_width(Value x) {
  Value count = constant(x, Kind::i64, 0);
  for (int step = 32; step > 0; step /= 2) {
    const Value shift = select((x >> step) == 0, 0, constant(x, Kind::i64, step));
    x = x >> shift;
    count = count + shift;
  }
  return count + x;
}

/// The first `bits` bits of the fraction rest / divisor, for a divisor of at most 2^63. It is long
/// division in digits of 32 bits, each estimated a little low.
Value fraction_bits(Value rest, const Value& divisor, int bits) {
  const Value reciprocal = (1 - 0x1p-50) * 0x1p32 / wide_to_double(divisor, false);
  Value digits = constant(rest, Kind::i64, 0);
  for (int done = 0; done < bits; done += 32) {
    const Value digit = double_to_wide(wide_to_double(rest, false) * reciprocal, false);
    const Value left = (rest << 32) - digit * divisor;
    const Value settled = unsigned_less(left, divisor);
    rest = select(settled, left, left - divisor);
    digits = (digits << 32) + select(settled, digit, digit + 1);
  }
  return digits;
}

/// As `divide_by_constant`, for a divisor of at most 2^63 that comes at run time. Its reciprocal is
/// made without loops or branches, so that the builder hoists it.
Value divide_by_steady(const Value& a, const Value& b) {
  const Value divisor = is_wide(b.kind()) ? b : emit(Opcode::uconvert, {b}, Kind::i64);
  const Value log = bit_width(divisor - 1);
  const Value excess = (1 << log) - divisor;
  const Value reciprocal = convert(fraction_bits(excess, divisor, width_of(a)) + 1, a.kind());
  const Value shift = convert(log, a.kind());
  const Value halving = min(shift, 1);
  const Value partial = multiply_high(a, reciprocal);
  return (((a - partial) >> halving) + partial) >> (shift - halving);
}

Value floor_quotient_by_steady(const Call& call, const Value& a, const Value& b) {
  if (call.operand == Type::u32) return divide_by_steady(a, b);
  if (call.operand == Type::u64) {
    const Value quotient = divide_by_steady(a, b);
    return select(b < 0, as_integer(unsigned_less(a, b)) + 1, quotient);  // From 2^63 on, 0 or 1.
  }
  const Value flips = as_integer(b < 0);
  const Value flipped = a ^ flips;
  const Value negative = as_integer(flipped < flips);
  return divide_by_steady((flipped - flips) ^ negative, (b ^ flips) - flips) ^ negative;
}

/// Whether a reciprocal takes less time than floats. For 64 bits those win if they convert at once,
/// unless 32-bit halves multiply in one step.
bool prefers_reciprocal(const Call& call, const Machine& machine) {
  if (!call.last_is_steady || machine.interpreted) return false;
  const int size = size_of(call.operand);
  return size == 4 || (size == 8 && (machine.all_widths || !machine.wide_converts));
}

/// For up to 32 bits, a float's quotient is never near enough to an integer to round onto it.
Value divide_through_floats(const Call& call, const Value& a, const Value& b) {
  const Type through = size_of(call.operand) < 4 ? Type::f32 : Type::f64;
  const auto to_float = [&](const Value& x, std::size_t at) {
    return change_type({Op::cast, through, call.operand, call.accuracy, call.ranges.subspan(at, 1)},
                       x);
  };
  const Value dividend = to_float(a, 0);
  const Value quotient = floor(dividend / to_float(b, 1));
  if (through == Type::f32) return convert(quotient, Kind::i32);
  return convert(as_integer(quotient + format_of(quotient).rounder), Kind::i32);
}

/// floor(a / b) for a positive `b` is ~(~a / b) where `a` is negative.
Value floor_quotient_by_constant(const Call& call, const Value& a, std::int64_t divisor) {
  const Range& range = call.ranges[0];
  const bool flips = is_signed(call.operand) && divisor < 0;
  auto size = static_cast<std::uint64_t>(divisor);
  if (flips) size = 0 - size;
  if (!is_wide(a.kind())) size &= (std::uint64_t{1} << width_of(a)) - 1;
  const double largest =
      flips ? std::max(-range.low, range.high - 1) : std::max(-range.low - 1, range.high);
  const int bits = std::min(std::ilogb(std::max(largest, 1.0)) + 1, width_of(a));
  if (flips) {
    const Value negative = as_integer(a > 0);
    return divide_by_constant(-a ^ negative, bits, size) ^ negative;
  }
  if (range.low >= 0) return divide_by_constant(a, bits, size);
  if (std::has_single_bit(size)) return shift_right_signed(a, std::countr_zero(size));
  const Value negative = as_integer(a < 0);
  return divide_by_constant(a ^ negative, std::min(bits, width_of(a) - 1), size) ^ negative;
}

/// Anything where `b` is 0.
Value floor_quotient(const Call& call, const Value& a, const Value& b) {
  if (prefers_reciprocal(call, machine_of(a))) return floor_quotient_by_steady(call, a, b);
  if (!is_wide(a.kind())) return divide_through_floats(call, a, b);
  if (is_unsigned(call.operand)) return divide_wide(a, b);
  const Value flips = b < 0;
  const Value negative = as_integer(select(flips, a > 0, a < 0));
  return divide_wide(select(flips, -a, a) ^ negative, select(flips, -b, b)) ^ negative;
}

/// What is left of `a` after whole `b`s, neither negative. Exact if their number is.
Value leftover(const Value& a, const Value& b) {
  const Value rest = fnma(trunc(a / b), b, a);
  return select(a < b, a, select(rest < 0, rest + b, rest));
}

/// C's `fmod`.
Value truncated_remainder(const Value& a, const Value& b) {
  if (prefers_library(a)) return library(Op::remainder, {a, b});
  const Format& format = format_of(a);
  const double exact_limit = std::ldexp(1.0, format.fraction_bits);
  const Value divisor = abs(b);
  Value rest = abs(a);
  // A huge quotient is taken off piece by piece, with the divisor scaled to the rest's size.
  const Value huge = rest / divisor >= exact_limit;
  if_any(huge, {&rest}, [&] {
    const int bits_a_step = format.fraction_bits - 2;
    const Value normal = select(divisor < 1, divisor * exact_limit, divisor);
    const Value digits = (and_not(normal, kInfinity) | 1) * std::ldexp(1.0, -bits_a_step);
    repeat((2 * format.bias + format.fraction_bits) / bits_a_step + 1, huge, {&rest},
           [&] { rest = leftover(rest, max(digits * (rest & kInfinity), divisor)); });
  });
  return leftover(rest, divisor) | sign_bit(a);
}

}  // namespace

// If q is within an ulp of a / b, and r is 1 / b correctly rounded, then q + (a - q * b) * r rounds
// as a / b does (Markstein, 1990). That needs the remainder to be exact, and so not to underflow.
std::optional<Value> divide_without_divider(const Call& call, const Value& a, const Value& b) {
  const double divisor = known_number(b).value_or(0);
  if (!machine_of(a).slow_divider || !call.is_in_light_stage || !call.last_is_steady ||
      !(divisor >= 0x1p-32 && divisor <= 0x1p32)) {
    return std::nullopt;
  }
  const double reciprocal = by_width<double>(a, 1 / static_cast<float>(divisor), 1 / divisor);
  const int digits = format_of(a).fraction_bits + 1;
  // With these signs, a zero keeps its own.
  const auto corrected = [&](const Value& q) { return fnma(fms(q, b, a), reciprocal, q); };
  Value quotient = a * reciprocal;
  const bool is_within_an_ulp =
      std::abs(std::fma(reciprocal, divisor, -1)) <= std::ldexp(1, -digits - 1);
  if (!is_within_an_ulp) quotient = corrected(quotient);
  quotient = corrected(quotient);
  // An infinity, given or made on the way, has left a NaN.
  const double least =
      std::ldexp(format_of(a).smallest_normal, digits + 3) / std::min(divisor, 1.0);
  if_any(compare(Opcode::nle, least, abs(quotient)) & (a != 0), {&quotient},
         [&] { quotient = a / b; });
  return quotient;
}

Value divide_integers(const Call& call, const Value& a, const Value& b) {
  const auto divisor = known_bits(b);
  if (divisor == 0) return b;
  const bool wants_quotient = call.op == Op::floor_divide;
  if (!wants_quotient && divisor > 0 && (*divisor & (*divisor - 1)) == 0) return a & (*divisor - 1);
  const Value quotient =
      divisor ? floor_quotient_by_constant(call, a, *divisor) : floor_quotient(call, a, b);
  const Value result = wants_quotient ? quotient : a - quotient * b;
  return divisor ? result : select(b == 0, 0, result);
}

// NumPy's steps, whose roundings decide the bits.
Value divide_floats(const Call& call, const Value& a, const Value& b) {
  const Value rest = truncated_remainder(a, b);
  const Value other_side = (rest ^ sign_bit(b)) < 0;
  if (call.op == Op::remainder) {
    return select(rest == 0, sign_bit(b), select(other_side, rest + b, rest));
  }
  const Value truncated = (a - rest) / b;
  const Value nearly = select(other_side, truncated - 1, truncated);
  const Value below = floor(nearly);
  const Value whole = select(nearly - below > 0.5, below + 1, below);
  return select(b == 0, a / b, select(nearly == 0, sign_bit(a ^ b), whole));
}

}  // namespace kiln::ir::math
