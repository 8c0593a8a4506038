#include "ir/math/logarithm.hpp"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"

namespace kiln::ir::math {
namespace {

using std::numbers::ln2;

Decomposed decompose_normal(const Value& x) {
  const Format& format = format_of(x);
  const std::int64_t start = format.bits_of(std::numbers::sqrt2 / 2);
  const std::int64_t fraction = (std::int64_t{1} << format.fraction_bits) - 1;
  if (x.kind() == Kind::f32) {
    const Value moved = as_integer(x) - start;
    const Value m = as_float((moved & fraction) + start);
    return {m, convert(shift_right_signed(moved, format.fraction_bits), Kind::f32)};
  }
  // AVX2 can neither convert 64-bit integers nor shift their sign in.
  const Value moved = as_integer(x) + (format.bits_of(1) - start);
  const Value m = as_float((moved & fraction) + start);
  const Value tagged = as_float((moved >> format.fraction_bits) | format.bits_of(0x1p52));
  return {m, tagged - (0x1p52 + format.bias)};
}

/// log(m) = f - s * slope, where f = m - 1 is exact, and the rest is a small correction.
struct Series {
  Value f;
  Value s;
  Value slope;
};

/// From log(m) = 2 atanh(s) for s = f / (2 + f), and 2s = f - s f.
Series atanh_series(const Value& f, const Value& two_plus_f, Coefficients coefficients) {
  const Value s = f / two_plus_f;
  const Value z = s * s;
  return {f, s, neg_mul_add(z, polynomial(z, coefficients), f)};
}

Series atanh_series(const Value& m) {
  const Value f = m - 1;
  return atanh_series(f, m + 1, pick(m, kAtanhF32, kAtanhF64));
}

Value sum_of(const Series& series) { return neg_mul_add(series.s, series.slope, series.f); }

Value log_without_division(const Decomposed& x, Coefficients coefficients) {
  const Value f = x.m - 1;
  const Value tail = polynomial(f, coefficients) * f;
  return mul_add(x.e, ln2, mul_add(tail, f, f));
}

Value log(const Value& x, Accuracy accuracy) {
  if (machine_of(x).exponent_ops && x.kind() == Kind::f32) {
    // These give the right limits by themselves, and the widest divider is slow.
    const Value m = emit(Opcode::mantissa, {x});
    const Value exponent = emit(Opcode::exponent, {x});
    return log_without_division({m, exponent - emit(Opcode::exponent, {m})},
                                pick(x, accuracy, kMantissaLogFast, kMantissaLogF32, {}));
  }
  const Decomposed parts = decompose(x);
  if (accuracy != Accuracy::precise) return log_without_division(parts, kLogFast);
  return mul_add(parts.e, ln2, sum_of(atanh_series(parts.m)));
}

/// `(log(m) + extra) * factor`. The factor comes in two pieces and f is cut in two, so that the
/// leading product is exact.
Value scaled_log(const Value& m, Coefficients factor, Operand extra) {
  const Series series = atanh_series(m);
  const Value head = as_float(as_integer(series.f) & -(std::int64_t{1} << by_width(m, 12, 27)));
  const Value rest = neg_mul_add(series.s, series.slope, series.f - head + extra);
  return mul_add(head, factor[0], mul_add(rest, factor[0] + factor[1], head * factor[1]));
}

}  // namespace

Decomposed decompose(const Value& x) {
  const Value unusual = not_positive_normal(x).any();
  Decomposed parts = decompose_normal(x);
  if_any(unusual, {&parts.m, &parts.e}, [&] {
    const Format& format = format_of(x);
    const Value tiny = x < format.smallest_normal;
    const Decomposed lifted = decompose_normal(x * std::ldexp(1.0, format.fraction_bits));
    const Value e = select(tiny, lifted.e - format.fraction_bits, parts.e);
    const Value limit = select(x == 0, -kInfinity, sqrt(x));  // The root is inf or NaN.
    parts = {select(tiny, lifted.m, parts.m), select((x > 0) & (x < kInfinity), e, limit)};
  });
  return parts;
}

Value log1p_of_fraction(const Value& x, Accuracy accuracy) {
  return sum_of(
      atanh_series(x, x + 2, pick(x, accuracy, kWideAtanhFast, kWideAtanhF32, kWideAtanhF64)));
}

Value define(const Function<Op::log>& f) { return log(f.x, f.accuracy); }

Value define(const Function<Op::log2>& f) {
  if (f.accuracy != Accuracy::precise) return log(f.x, f.accuracy) * std::numbers::log2e;
  const Decomposed parts = decompose(f.x);
  return parts.e + scaled_log(parts.m, pick(f.x, kLog2EF32, kLog2EF64), 0);
}

Value define(const Function<Op::log10>& f) {
  if (f.accuracy != Accuracy::precise) return log(f.x, f.accuracy) * std::numbers::log10e;
  // log10(2) as a little less, and what that lacks as a natural logarithm. Both are positive, so
  // an infinite exponent stays infinite.
  constexpr double kShortLog10Of2 = 0x1.344p-2;
  constexpr double kRest = 0x1.63cb5223c0ea6p-17;
  const Decomposed parts = decompose(f.x);
  const Value rest = parts.e * kRest;
  const Value small = scaled_log(parts.m, pick(f.x, kLog10EF32, kLog10EF64), rest);
  return mul_add(parts.e, kShortLog10Of2, small);
}

/// log(u) + d / u, where d is what rounding u = 1 + x lost.
Value define(const Function<Op::log1p>& f) {
  const Value u = f.x + 1;
  const Decomposed parts = decompose(u);
  const Series series = atanh_series(parts.m);
  // The quotient is NaN where u is 0 or infinite, and then any number will do.
  const Value lost = min((f.x - (u - 1)) / u, 1);
  const Value small = series.f + neg_mul_add(series.s, series.slope, lost);
  const Value result = mul_add(parts.e, ln2, small);
  return result | sign_bit(f.x);  // Keeps -0.
}

}  // namespace kiln::ir::math
