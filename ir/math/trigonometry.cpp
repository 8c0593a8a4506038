#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"
#include "ir/math/function.hpp"

namespace kiln::ir::math {
namespace {

using std::numbers::pi;

/// angle + phase * pi = n * period * pi + r, where n is an integer and r is as small as can be.
struct Period {
  double period;
  double phase;
};

constexpr Period kSine{1, 0};
constexpr Period kCosine{1, 0.5};
constexpr Period kTangent{0.5, 0};

struct Angle {
  Value r;
  Value odd;  ///< Integers that have the sign bit if n is odd, and no other.
};

/// A number in [0, 2) with 127 bits after the point.
struct FixedPoint {
  Value high;
  Value low;
};

/// x / (period * pi), modulo 2, for an `f64` of at least 2^9. The bits of 1 / pi that would only
/// add even integers are skipped, and the next 192 multiply the mantissa (Payne and Hanek, 1983).
FixedPoint count_periods(const Value& x, const Period& period) {
  constexpr int kWords = 6;
  constexpr std::int64_t kWord = 0xffffffff;
  std::array<std::int64_t, kInversePi.size()> entries{};
  std::ranges::copy(kInversePi, entries.begin());
  const std::int64_t table = x.builder->add_data(entries);

  const Value bits = as_integer(x);
  const Value mantissa_high = ((bits >> 32) & 0xfffff) | 0x100000;
  // Where the window ends, counted so that entry k of the table ends at 32 k + 31. Lanes that are
  // not huge may be anything, but must stay in the table.
  const int first = 32 * kWords - 1 + 32 + 31 - 1075 + (period.period == 1 ? 0 : 1);
  const Value end = max(bits >> 52, 1023) + first;
  const Value shift = and_not(31, end);
  Value entry = end >> 5;
  Value carry = constant(x, Kind::i64, 0);
  FixedPoint product{carry, carry};
  repeat(kWords, x, {&entry, &carry, &product.high, &product.low}, [&] {
    const Value word = emit(Opcode::table, {entry}, Kind::i64, table) >> shift;
    const Value column = emit(Opcode::mul_wide, {bits, word}) + (carry & kWord);
    carry = emit(Opcode::mul_wide, {mantissa_high, word}) + (carry >> 32) + (column >> 32);
    product = {(product.high >> 32) | (column << 32), (product.low >> 32) | (product.high << 32)};
    entry = entry - 1;
  });
  return product;
}

Angle reduce_huge(const Value& narrow, const Period& period) {
  constexpr std::int64_t kSignBit = std::int64_t{1} << 63;
  constexpr std::int64_t kHalf = std::int64_t{1} << 62;
  const Value x = convert(narrow, Kind::f64);
  const FixedPoint count = count_periods(x, period);
  const Value shifted = period.phase == 0 ? count.high : count.high + kHalf;
  const Value odd = (shifted + kHalf) & kSignBit;
  // The distance to the nearest integer, as a sign and three pieces that convert exactly.
  const Value fraction = shifted ^ odd;
  const Value negative = as_integer(fraction < 0);
  const Value high = fraction ^ negative;
  const Value low = count.low ^ negative;
  const auto piece = [&](const Value& digits, double weight) {
    const double base = 0x1p52 * weight;
    return as_float(digits | format_of(x).bits_of(base)) - base;
  };
  const Value first = piece(high >> 11, 0x1p-52);
  const Value second = piece(((high & 0x7ff) << 41) | (low >> 23), 0x1p-104);
  const Value rest = second + piece(low & 0x7fffff, 0x1p-127);
  const double unit = kPiF64[0] * period.period;
  const Value size = fma(first, unit, fma(first, kPiF64[1] * period.period, rest * unit));
  const Value r = (size ^ as_float(fraction & kSignBit)) + (x - x);  // NaN if x is not finite.
  if (narrow.kind() == Kind::f64) return {r, odd};
  return {convert(r, Kind::f32), convert(odd >> 32, Kind::i32)};
}

// Subtracts n times each piece of pi from an `x` that is not negative. The first difference is
// exact, and later ones round only once they no longer cancel. Without `fma` the products must be
// exact too.
Angle reduce(const Value& x, const Period& period) {
  const bool fuses = machine_of(x).fma;
  const Coefficients pieces = fuses ? pick(x, kPiF32, kPiF64) : pick(x, kShortPiF32, kShortPiF64);
  const double reach = fuses ? by_width(x, 0x1p16, 0x1p40) : by_width(x, 0x1p10, 0x1p19);
  const double rounder = format_of(x).rounder;
  const double per_radian = 1 / (pi * period.period);
  const Value tagged = period.phase == 0 ? mul_add(x, per_radian, rounder)
                                         : mul_add(x, per_radian, period.phase) + rounder;
  const Value n = period.phase == 0 ? tagged - rounder : tagged - rounder - period.phase;
  Value r = x;
  for (const double piece : pieces) r = neg_mul_add(n, piece * period.period, r);
  Angle angle{r, as_integer(tagged) << (width_of(x) - 1)};

  const Outside huge(x, 0, reach);
  if_any(huge.any(), {&angle.r, &angle.odd}, [&] {
    Angle exact = angle;
    copy_by_copy(x, exact.r, exact.odd,
                 [&](const Value& one) { exact = reduce_huge(one, period); });
    const Value lanes = huge.lanes();
    angle = {select(lanes, exact.r, angle.r), select(lanes, exact.odd, angle.odd)};
  });
  return angle;
}

/// r + r^3 p(r^2).
Value odd_series(const Value& r, const Value& square, Coefficients coefficients) {
  const Value tail = polynomial(square, coefficients);
  return mul_add(tail, r * square, r);
}

Value sine_of(const Angle& angle) {
  const Value r = angle.r ^ as_float(angle.odd);
  return clamp(odd_series(r, r * r, pick(r, kSinF32, kSinF64)), -1, 1);
}

/// arcsin(a) up to a = 1/2, and beyond that arcsin(sqrt((1 - a) / 2)), which is arccos(a) / 2.
Value reduced_arcsin(const Value& a, const Value& large, Accuracy accuracy) {
  const Value complement = neg_mul_add(a, 0.5, 0.5);
  const Value square = min(a * a, complement);
  const Value r = select(large, sqrt(complement), a);
  return odd_series(r, square, pick(a, accuracy, kArcsinFast, kArcsinF32, kArcsinF64));
}

/// The angle of a point, from the ratio of its smaller coordinate to its larger.
Value first_quadrant(const Value& ratio, const Value& steep, Accuracy accuracy) {
  const Value angle =
      odd_series(ratio, ratio * ratio, pick(ratio, accuracy, kArctanFast, kArctanF32, kArctanF64));
  return select(steep, pi / 2 - angle, angle);
}

}  // namespace

Value define(const Function<Op::sin>& f) {
  const Value of_size = sine_of(reduce(abs(f.x), kSine));
  return of_size ^ sign_bit(f.x);
}

Value define(const Function<Op::cos>& f) { return sine_of(reduce(abs(f.x), kCosine)); }

/// With c = r cot(r), a short even series, tan(r) is r / c and tan(r + pi / 2) is -c / r.
Value define(const Function<Op::tan>& f) {
  const auto [r, odd] = reduce(abs(f.x), kTangent);
  const Value c = polynomial(r * r, pick(r, kCotF32, kCotF64));
  const Value swapped = odd < 0;
  const Value numerator = select(swapped, -c, r);
  const Value of_size = numerator / select(swapped, r, c);
  return of_size ^ sign_bit(f.x);
}

Value define(const Function<Op::arcsin>& f) {
  const Value a = abs(f.x);
  const Value large = a > 0.5;
  const Value angle = reduced_arcsin(a, large, f.accuracy);
  const Value of_size = select(large, neg_mul_add(angle, 2, pi / 2), angle);
  return of_size | sign_bit(f.x);
}

Value define(const Function<Op::arccos>& f) {
  const Value a = abs(f.x);
  const Value large = a > 0.5;
  const Value of_size = reduced_arcsin(a, large, f.accuracy);
  const Value angle = of_size ^ sign_bit(f.x);
  const Value near_end = mul_add(angle, 2, select(f.x < 0, constant(a, a.kind(), pi), 0));
  return select(large, near_end, pi / 2 - angle);
}

Value define(const Function<Op::arctan>& f) {
  const Value a = abs(f.x);
  const Value ratio = min(1 / a, a);
  const Value of_size = first_quadrant(ratio, a > 1, f.accuracy);
  return of_size | sign_bit(f.x);
}

Value define(const Function<Op::arctan2>& f) {
  const Value rise = abs(f.x);
  const Value run = abs(f.y);
  const Value steep = rise > run;
  const Value shorter = min(run, rise);
  const Value ratio = shorter / max(rise, run);
  // 0 / 0 counts as 0 and inf / inf as 1.
  const Value sound = select(rise == run, select(rise > 0, constant(run, run.kind(), 1), 0), ratio);
  const Value angle = first_quadrant(sound, steep, f.accuracy);
  const Value of_size = select(as_integer(f.y) < 0, pi - angle, angle);
  return of_size | sign_bit(f.x);
}

}  // namespace kiln::ir::math
