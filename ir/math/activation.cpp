#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"
#include "ir/math/erf.hpp"
#include "ir/math/exponential.hpp"
#include "ir/math/logarithm.hpp"

namespace kiln::ir::math {
namespace {

struct Fraction {
  Value numerator;
  Value denominator;
};

/// 1 / (1 + e^-x), for |x| up to `safe_exponent`. e^r is (c + r) / (c - r) for c = r coth(r / 2),
/// a short even series, and one division serves both quotients.
Fraction moderate_sigmoid(const Value& x, Accuracy accuracy) {
  const auto [tagged, n, r] = reduce_by_ln2(x, accuracy);
  const Value c = polynomial(r * r, pick(x, accuracy, kHalfCothFast, kHalfCothF32, kHalfCothF64));
  const Value exponent = as_integer(tagged) << format_of(x).fraction_bits;
  const Value below = as_float(as_integer(c - r) - exponent);
  const Value above = c + r;
  return {above, above + below};
}

/// Beyond that, the sigmoid is 1 or e^x.
Value extreme_sigmoid(const Value& x, Accuracy accuracy) {
  return exp_bounded_above(min(0, x), accuracy);
}

/// `x * sigmoid(gate)`, where the gate has the sign of `x`.
Value gated(const Value& x, const Value& gate, Accuracy accuracy) {
  const Fraction share = moderate_sigmoid(gate, accuracy);
  const Value moderate = x * share.numerator / share.denominator;
  return rarely(exceeds(gate, safe_exponent(x)), moderate, [&] {
    const Value extreme = extreme_sigmoid(gate, accuracy);
    return max(-format_of(x).largest, x) * extreme;  // -inf * 0 would be NaN.
  });
}

/// x g(x) = relu(x) - |x| g(-|x|), for a gate g that falls like a Gaussian and is negligible beyond
/// `reach`. The fourth root of such a tail is near a short polynomial.
Value smooth_relu(const Value& x, double reach, Coefficients fourth_root_of_tail) {
  const Value size = abs(x);
  const Value a = select(as_integer(size) > format_of(x).bits_of(reach), 0, size);
  const Value fourth_root = polynomial(a, fourth_root_of_tail);
  const Value root = fourth_root * fourth_root;
  const Value weighted = a * root;
  return neg_mul_add(weighted, root, max(0, x));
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
  const Fraction share = moderate_sigmoid(f.x, f.accuracy);
  const Value moderate = share.numerator / share.denominator;
  return rarely(exceeds(f.x, safe_exponent(f.x)), moderate,
                [&] { return extreme_sigmoid(f.x, f.accuracy); });
}

Value define(const Function<Op::silu>& f) { return gated(f.x, f.x, f.accuracy); }

Value define(const Function<Op::gelu>& f) {
  if (f.x.kind() == Kind::f64) {
    const Value size = abs(f.x);
    const Value half_erf = erf_of_size(size * (std::numbers::sqrt2 / 2), f.accuracy) * 0.5;
    const Value finite = min(size, 16);
    return neg_mul_add(finite, 0.5 - half_erf, max(0, f.x));
  }
  if (f.accuracy != Accuracy::precise) return smooth_relu(f.x, 4.25, kGeluFast);
  return smooth_relu(f.x, 5.25, kGeluF32);
}

Value define(const Function<Op::gelu_tanh>& f) {
  if (f.x.kind() == Kind::f64) {
    constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return gated(f.x, mul_add(f.x * f.x, 0.044715 * kSlope, kSlope) * f.x, f.accuracy);
  }
  if (f.accuracy != Accuracy::precise) return smooth_relu(f.x, 4.25, kGeluTanhFast);
  return smooth_relu(f.x, 4.875, kGeluTanhF32);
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
