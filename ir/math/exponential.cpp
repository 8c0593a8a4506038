#include "ir/math/exponential.hpp"

#include <cmath>
#include <numbers>

#include "ir/inline_vector.hpp"
#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"

namespace kiln::ir::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr double kBoundedAbove = 64;

Coefficients exp_coefficients(const Value& x, Accuracy accuracy) {
  const Coefficients f32 = machine_of(x).fma ? Coefficients(kExpF32) : kExpUnfused;
  return pick(x, accuracy, kExpFast, f32, kExpF64);
}

/// Adds the integer in `tagged` to the exponent of `x`. The result must be a normal number.
Value add_to_exponent(const Value& x, const Value& tagged) {
  const Value shifted = as_integer(tagged) << format_of(x).fraction_bits;
  return as_float(as_integer(x) + shifted);
}

/// `factor * polynomial(x)`, for a factor that is a power of two.
Value scaled_polynomial(const Value& x, Coefficients coefficients, double factor) {
  InlineVector<double, kExpF64.size()> scaled;
  for (const double coefficient : coefficients) scaled.push_back(coefficient * factor);
  return polynomial(x, scaled);
}

/// Clamps `x` to where b^x is 0 or infinite anyway, for a base b of 2 or more.
Value clamp_exponent(const Value& x, const Range& range) {
  const double limit = 2.0 * format_of(x).bias;
  const Value above = range.low < -limit ? max(-limit, x) : x;
  return range.high > limit ? min(limit, above) : above;
}

/// e^x - 1, for x in [-40, safe_exponent].
Value moderate_expm1(const Value& x, Accuracy accuracy) {
  const Coefficients pieces = pick(x, kLn2F32, kLn2F64);
  const Reduced reduced = reduce_by_ln2(x, Accuracy::precise, format_of(x).bias);
  const Value& r = reduced.r;
  const Value tail = polynomial(r, pick(x, accuracy, kExpm1Fast, kExpm1F32, kExpm1F64)) * r;
  // r has been rounded, so the linear term, which may cancel against 2^n - 1, is its exact part.
  const Value small = mul_sub(tail, r, reduced.n * pieces[1]);
  const Value exact = neg_mul_add(reduced.n, pieces[0], x);
  const Value power = from_exponent(reduced.tagged);
  return mul_add(power, small, mul_add(power, exact, power - 1));
}

/// e^x / 2, which is finite a little longer than e^x.
Value half_exp(const Value& x, Accuracy accuracy) {
  const Reduced reduced = reduce_by_ln2(x, accuracy, -1);
  return scale_exponential(exp_of_reduced(reduced.r, accuracy), reduced.tagged);
}

}  // namespace

Reduced reduce_by_ln2(const Value& x, Accuracy accuracy, int bias) {
  const double rounder = format_of(x).rounder + bias;
  const Value tagged = mul_add(x, log2e, rounder);
  const Value n = tagged - rounder;
  if (accuracy != Accuracy::precise) return {tagged, n, neg_mul_add(n, ln2, x)};
  if (bias == 0 && machine_of(x).fma) {
    // ln(2) as a product saves a step: n times the first factor is exact, straight from the tag.
    const Coefficients factors = pick(x, kLn2FactorsF32, kLn2FactorsF64);
    return {tagged, n, fnma(fms(tagged, factors[0], rounder * factors[0]), factors[1], x)};
  }
  const Coefficients pieces = pick(x, kLn2F32, kLn2F64);
  return {tagged, n, neg_mul_add(n, pieces[1], neg_mul_add(n, pieces[0], x))};
}

Value exp_of_reduced(const Value& r, Accuracy accuracy) {
  return polynomial(r, exp_coefficients(r, accuracy));
}

// Two factors reach past both ends of the range, and only the second product rounds.
Value scale_anywhere(const Value& x, const Value& tagged) {
  const Format& format = format_of(x);
  const double limit = 1.5 * format.bias + 0.5;
  const double rounder = format.rounder + format.bias;
  // Not a subtraction, which would be shared with the usual path and hold a register there.
  const Value unbounded = tagged + -format.rounder;
  const Value sane = select(abs(unbounded) > limit, 1, x);
  const Value n = clamp(unbounded, -limit, limit);
  const Value half = mul_add(n, 0.5, rounder);
  const Value halfway = sane * from_exponent(half);
  return halfway * from_exponent(n - (half - rounder) + rounder);
}

Value scale_exponential(const Value& x, const Value& tagged) {
  const Format& format = format_of(x);
  const Value any =
      Outside(tagged, format.rounder - format.bias + 2, format.rounder + format.bias).any();
  Value result = add_to_exponent(x, tagged);
  if_any(any, {&result}, [&] { result = scale_anywhere(x, tagged); });
  return result;
}

// The power of two is raised by the precision and the polynomial lowered to match. That way one
// product rounds subnormal results rightly, and the power is exactly 0 where the result should be.
Value exp_bounded_above(const Value& x, Accuracy accuracy) {
  const int lift = format_of(x).fraction_bits + 1;
  const int bias = format_of(x).bias + lift;
  const Reduced reduced = reduce_by_ln2(max(-bias * ln2, x), accuracy, bias);
  const Value lowered =
      scaled_polynomial(reduced.r, exp_coefficients(x, accuracy), std::ldexp(1.0, -lift));
  return lowered * from_exponent(reduced.tagged);
}

// The bits of a float are nearly linear in its logarithm. The offset centres the error, at 3%.
Value coarse_exp(const Value& x, const Range& range) {
  constexpr double kOffset = 0.0436;
  Value bits = max(0, mul_add(x, 0x1p23 * log2e, 0x1p23 * (127 - kOffset)));
  if (range.high > kBoundedAbove) bits = min(0x1p23 * 255, bits);
  const Value result = convert(bits, Kind::i32);
  return as_float(range.nan ? result | as_integer(is_nan(x)) : result);
}

Value define(const Function<Op::exp>& f) {
  if (f.accuracy == Accuracy::coarse) return coarse_exp(f.x, f.range);
  const bool safe = f.range.low >= -safe_exponent(f.x) && f.range.high <= safe_exponent(f.x);
  if (f.range.high <= kBoundedAbove && (f.range.nan || !safe)) {
    return exp_bounded_above(f.x, f.accuracy);
  }
  const bool scales = machine_of(f.x).exponent_ops;
  const Reduced reduced = reduce_by_ln2(scales ? clamp_exponent(f.x, f.range) : f.x, f.accuracy);
  const Value fraction = exp_of_reduced(reduced.r, f.accuracy);
  if (scales) return emit(Opcode::scale, {fraction, reduced.n});
  if (safe && !f.range.nan) return add_to_exponent(fraction, reduced.tagged);
  return scale_exponential(fraction, reduced.tagged);
}

Value define(const Function<Op::exp2>& f) {
  const bool scales = machine_of(f.x).exponent_ops;
  const Value x = scales ? clamp_exponent(f.x, f.range) : f.x;
  const Value tagged = x + format_of(x).rounder;
  const Value n = tagged - format_of(x).rounder;
  const Value fraction = polynomial(x - n, pick(x, f.accuracy, kExp2Fast, kExp2F32, kExp2F64));
  return scales ? emit(Opcode::scale, {fraction, n}) : scale_exponential(fraction, tagged);
}

Value define(const Function<Op::expm1>& f) {
  const Value moderate = moderate_expm1(max(-40, f.x), f.accuracy);
  const Value result = moderate | sign_bit(f.x);  // Keeps -0.
  if (f.range.high <= safe_exponent(f.x)) return result;
  return rarely(f.x > safe_exponent(f.x), result, [&] {
    const Reduced reduced = reduce_by_ln2(f.x, f.accuracy);
    return scale_anywhere(exp_of_reduced(reduced.r, f.accuracy), reduced.tagged);
  });
}

/// (t + t / (t + 1)) / 2 for t = e^|x| - 1, in which nothing cancels.
Value define(const Function<Op::sinh>& f) {
  const Value size = abs(f.x);
  const Value t = moderate_expm1(size, f.accuracy);
  const Value moderate = (t + t / (t + 1)) * 0.5;
  const Value result = rarely(exceeds(f.x, safe_exponent(f.x)), moderate,
                              [&] { return half_exp(size, f.accuracy); });
  return result | sign_bit(f.x);
}

Value define(const Function<Op::cosh>& f) {
  const Value half = half_exp(abs(f.x), f.accuracy);
  return half + 0.25 / half;
}

// With x = n ln(2) / 2 + r, e^2x is 2^n (c + r) / (c - r) for c = r coth(r), a short even series.
// That division merges with the one in (e^2x - 1) / (e^2x + 1), and for n = 0 leaves r / c.
Value define(const Function<Op::tanh>& f) {
  const double rounder = format_of(f.x).rounder + format_of(f.x).bias - 1;
  const Value tagged = mul_add(f.x, 2 * log2e, rounder);
  const Value r = neg_mul_add(tagged - rounder, ln2 / 2, f.x);
  const Value sum = polynomial(r * r, pick(r, f.accuracy, kCothFast, kCothF32, kCothF64)) + r;
  const Value half_power = from_exponent(tagged);
  const Value numerator = neg_mul_add(0.5 - half_power, sum, r);
  const Value quotient = numerator / mul_sub(half_power + 0.5, sum, r);
  return rarely(exceeds(f.x, safe_exponent(f.x) / 2), quotient, [&] { return clamp(f.x, -1, 1); });
}

}  // namespace kiln::ir::math
