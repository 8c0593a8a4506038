#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"
#include "ir/math/exponential.hpp"
#include "ir/math/logarithm.hpp"

namespace kiln::ir::math {
namespace {

/// e^x / (e^x + 1), for |x| up to `safe_exponent`. e^r is (c + r) / (c - r) for c = r coth(r / 2),
/// a short even series, and one division serves both quotients.
Value moderate_sigmoid(const Value& x, Accuracy accuracy) {
  const auto [tagged, n, r] = reduce_by_ln2(x, accuracy);
  const Value c = polynomial(r * r, pick(x, accuracy, kHalfCothFast, kHalfCothF32, kHalfCothF64));
  const Value below = c - r;
  const Value above = add_to_exponent(c + r, tagged);
  return above / (above + below);
}

/// Beyond that, the sigmoid is 1 or e^x.
Value extreme_sigmoid(const Value& x, Accuracy accuracy) {
  return exp_bounded_above(min(0, x), accuracy);
}

/// `x * sigmoid(gate)`, where the gate has the sign of `x`.
Value gated(const Value& x, const Value& gate, Accuracy accuracy) {
  const Value moderate = x * moderate_sigmoid(gate, accuracy);
  return rarely(exceeds(gate, safe_exponent(x)), moderate, [&] {
    const Value share = extreme_sigmoid(gate, accuracy);
    return max(-format_of(x).largest, x) * share;  // -inf * 0 would be NaN.
  });
}

/// log(1 + e^x), for an x that is not positive.
Value log1p_exp(const Value& x, Accuracy accuracy) {
  return log1p_of_fraction(exp_bounded_above(x, accuracy), accuracy);
}

}  // namespace

Value define(const Function<Op::sigmoid>& f) {
  if (f.accuracy == Accuracy::coarse) {
    return 1 / (coarse_exp(-f.x, {-f.range.high, -f.range.low, f.range.nan}) + 1);
  }
  const Value moderate = moderate_sigmoid(f.x, f.accuracy);
  return rarely(exceeds(f.x, safe_exponent(f.x)), moderate,
                [&] { return extreme_sigmoid(f.x, f.accuracy); });
}

Value define(const Function<Op::silu>& f) { return gated(f.x, f.x, f.accuracy); }

/// x sigmoid(x (a + b x^2)).
Value define(const Function<Op::gelu_tanh>& f) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  if (f.x.kind() == Kind::f64) {
    return gated(f.x, mul_add(f.x * f.x, kCubic, kLinear) * f.x, f.accuracy);
  }
  // The sigmoid need only be right to an absolute error, so it is worked in base 2 with a shorter
  // series. At the lower clamp the power of two is infinite, which makes the result exactly 0.
  constexpr double kToPower = -std::numbers::log2e;
  const Value x = max(-10.06, f.x);
  const Value tame = as_float(min(as_integer(x), format_of(x).bits_of(9)));
  const Value power = mul_add(tame * tame, kCubic * kToPower, kLinear * kToPower) * tame;
  const auto [tagged, n, r] = reduce_by_one(power, format_of(x).bias);
  const Value c = polynomial(r * r, kBinaryCothF32);
  const Value below = c - r;
  const Value above = c + r;
  return x * (below / mul_add(from_exponent(tagged), above, below));
}

Value define(const Function<Op::softplus>& f) {
  const Value excess = log1p_exp(f.x | -0.0, f.accuracy);
  return max(0, f.x) + excess;
}

Value define(const Function<Op::logaddexp>& f) {
  const Value equal = f.x == f.y;  // Two infinities have no difference.
  const Value excess = log1p_exp(select(equal, 0, (f.x - f.y) | -0.0), f.accuracy);
  return max(f.x, f.y) + excess;
}

}  // namespace kiln::ir::math
