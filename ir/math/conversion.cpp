#include <bit>
#include <cmath>
#include <cstdint>

#include "ir/math/arithmetic.hpp"
#include "ir/math/exact.hpp"

namespace kiln::ir::math {
namespace {

constexpr std::int64_t kLowHalf = 0xffffffff;
constexpr double kRounder = 0x1.8p52;

constexpr std::int64_t bits_of(double number) { return std::bit_cast<std::int64_t>(number); }

bool fits_i32(const Range& range) { return contains(range_of(Type::i32), range); }

Value round_to_bfloat(const Value& x) {
  const Value bits = as_integer(x);
  const Value odd = (bits >> 16) & 1;
  const Value rounded = as_float((bits + 0x7fff + odd) & 0xffff0000);
  return select(is_nan(x), as_float(bits | 0x400000), rounded);
}

Value round_to(const Value& x, Type type) {
  if (type == Type::f16) return emit(Opcode::round_to_half, {x});
  return type == Type::bf16 ? round_to_bfloat(x) : x;
}

/// The difference between the exponent fields of an `f32` and an `f16` that are equal.
constexpr int kHalfRebias = (127 - 15) << 23;

Value half_to_bits(const Value& x) {
  const Value size = abs(x);
  const Value bits = as_integer(size);
  const Value subnormal = as_integer(size + 0.5) & 0x7ff;  // The last place of 0.5 is 2^-24.
  const Value finite = select(size < 0x1p-14, subnormal, (bits - kHalfRebias) >> 13);
  return select(size < 0x1p16, finite, (bits >> 13) & 0x7fff) | as_integer(sign_bit(x)) >> 16;
}

Value bits_to_half(const Value& bits) {
  const Value size = bits & 0x7fff;
  const Value moved = size << 13;
  const Value subnormal = as_integer(convert(size, Kind::f32) * 0x1p-24);
  const Value finite = select(size < 0x400, subnormal, moved + kHalfRebias);
  return as_float(select(size < 0x7c00, finite, moved | 0x7f800000) | (bits & 0x8000) << 16);
}

/// Folds the bits that an `f64` would drop into the last that it keeps, so that rounding on to
/// `f32` is as rounding once.
Value round_to_odd(const Value& x, bool is_signed) {
  constexpr std::int64_t kDropped = 0x7ff;
  const Value folded = and_not(x | ((x & kDropped) + kDropped), kDropped);
  const Value excess = is_signed ? (x + (std::int64_t{1} << 53)) >> 54 : x >> 53;
  return select(excess == 0, x, folded);
}

Value integer_to_float(const Value& x, const Range& range, Type from, Kind to) {
  if (width_of(x) < 32) return convert(extend(x, from, Kind::i32), to);
  const bool direct = machine_of(x).wide_converts;
  if (!is_wide(x.kind()) && fits_i32(range)) return convert(x, to);
  if (direct) return emit(is_signed(from) ? Opcode::convert : Opcode::uconvert, {x}, to);
  if (fits_i32(range)) return convert(convert(x, Kind::i32), to);
  if (from == Type::u32) {
    const Value high = convert(x >> 16, to);
    return mul_add(high, 0x1p16, convert(x & 0xffff, to));
  }
  if (to == Kind::f64) return wide_to_double(x, is_signed(from));
  return convert(wide_to_double(round_to_odd(x, is_signed(from)), is_signed(from)), to);
}

/// Truncates a number that is known to fit.
Value truncate(const Value& x, const Range& range, Type to) {
  if (size_of(to) < 4 || to == Type::i32) return convert(x, Kind::i32);
  if (machine_of(x).wide_converts) {
    return emit(is_signed(to) ? Opcode::convert : Opcode::uconvert, {x}, kind_of(to));
  }
  if (fits_i32(range)) return convert(convert(x, Kind::i32), kind_of(to));
  if (to == Type::u32 && x.kind() == Kind::f32) {
    const Value is_large = x >= 0x1p31;
    const Value low_bits =
        convert(x - select(is_large, constant(x, Kind::f32, 0x1p31), 0), Kind::i32);
    return low_bits | as_integer(is_large) << 31;
  }
  const Value wide = convert(x, Kind::f64);
  if (to == Type::u32) return convert(as_integer(trunc(wide) + kRounder), Kind::i32);
  return double_to_wide(wide, is_signed(to));
}

Value float_to_integer(const Value& x, const Range& range, Type to) {
  const int value_bits = 8 * size_of(to) - (is_signed(to) ? 1 : 0);
  const int precision = format_of(x).fraction_bits + 1;
  const double low = range_of(to).low;
  const double end = std::ldexp(1.0, value_bits);
  // The largest float that fits, which is the largest integer too if there is precision for it.
  const double high = end - std::ldexp(1.0, value_bits > precision ? value_bits - precision : 0);

  const Kind kind = kind_for(x, to);
  const bool packs = size_of(kind) < 4;
  if (packs && size_of(kind) == size_of(to) && !range.nan && fits_i32(range)) {
    return saturate(convert(x, Kind::i32), is_signed(to), kind);
  }
  Value safe = x;
  if (range.nan && low != 0) safe = select(is_nan(x), 0, x);
  if (range.low < low || (range.nan && low == 0)) safe = max(safe, low);
  if (range.high > high) safe = min(safe, high);
  const Value result = truncate(safe, range, to);
  if (packs) return saturate(result, is_signed(to), kind);
  if (range.high <= high || value_bits <= precision) return result;
  return select(x >= end, ~std::uint64_t{0} >> (64 - value_bits), result);
}

}  // namespace

Value extend(const Value& x, Type type, Kind kind) {
  const bool has_sign = is_signed(type) || 8 * size_of(type) < width_of(x);
  if (has_sign || x.kind() == kind) return convert(x, kind);
  if (const auto bits = known_bits(x))
    return constant(x, kind, *bits & ((std::int64_t{1} << width_of(x)) - 1));
  return emit(Opcode::uconvert, {x}, kind);
}

Value saturate(const Value& x, bool is_signed, Kind kind) {
  return emit(is_signed ? Opcode::saturate : Opcode::usaturate, {x}, kind);
}

Value resize(const Value& x, const Range& range, Type from, Type to) {
  const Kind kind = kind_for(x, to);
  const bool fits = contains(range_of(to), range);
  if (size_of(kind) >= size_of(x.kind())) {
    const Value extended = extend(x, from, kind);
    return fits ? extended : wrap(extended, to);
  }
  // Packing saturates, and so has less to do for a number that fits.
  if (fits && size_of(kind) < 4)
    return saturate(is_wide(x.kind()) ? convert(x, Kind::i32) : x, is_signed(to), kind);
  return fits ? convert(x, kind) : wrap(convert(x, kind), to);
}

Value wrap(const Value& x, Type type) {
  const int bits = 8 * size_of(type);
  const int spare = width_of(x) - bits;
  if (spare <= 0) return x;
  if (is_unsigned(type)) return x & ((1 << bits) - 1);
  return shift_right_signed(x << spare, spare);
}

// Each half is written into the fraction of a float whose last place has the half's weight.
Value wide_to_double(const Value& x, bool is_signed) {
  if (machine_of(x).wide_converts) {
    return emit(is_signed ? Opcode::convert : Opcode::uconvert, {x}, Kind::f64);
  }
  const double high_base = is_signed ? 0x1p84 + 0x1p63 : 0x1p84;
  const Value high = as_float((x >> 32) ^ bits_of(high_base)) - (high_base + 0x1p52);
  return high + as_float((x & kLowHalf) | bits_of(0x1p52));
}

Value double_to_wide(const Value& x, bool is_signed) {
  if (machine_of(x).wide_converts) {
    return emit(is_signed ? Opcode::convert : Opcode::uconvert, {x}, Kind::i64);
  }
  const Value whole = trunc(x);
  const Value high = mul_add(whole, 0x1p-32, kRounder);
  const Value low = neg_mul_add(high - kRounder, 0x1p32, whole) + kRounder;
  const Value shifted = as_integer(high) << 32;
  return shifted + (as_integer(low) - bits_of(kRounder));
}

Value change_type(const Call& call, const Value& x) {
  const Type from = call.operand;
  const Type to = call.result;
  const Range& range = call.ranges[0];
  if (to == Type::boolean) return from == to ? x : x != 0;
  if (from == Type::boolean) return select(x, constant(x, kind_for(x, to), 1), 0);
  if (is_integer(to)) {
    return is_float(from) ? float_to_integer(x, range, to) : resize(x, range, from, to);
  }
  const Value result =
      is_float(from) ? convert(x, kind_of(to)) : integer_to_float(x, range, from, kind_of(to));
  return call.op == Op::cast ? round_to(result, to) : result;
}

Value bitcast(const Call& call, const Value& x) {
  const Type from = call.operand;
  const Type to = call.result;
  if (from == Type::boolean || to == Type::boolean) return change_type(call, x);
  const Value rounded = round_to(x, from);
  Value bits = from == Type::f16 ? half_to_bits(rounded) : as_integer(rounded);
  if (from == Type::bf16) bits = bits >> 16;
  if (is_float(to) && width_of(bits) < 32) bits = extend(bits, from, Kind::i32);
  if (to == Type::f16) return bits_to_half(bits);
  if (to == Type::bf16) return as_float(bits << 16);
  return is_float(to) ? as_float(bits) : wrap(convert(bits, kind_for(x, to)), to);
}

}  // namespace kiln::ir::math
