#include "ir/math/erf.hpp"

#include "ir/math/coefficients.hpp"
#include "ir/math/exponential.hpp"

namespace kiln::ir::math {

// 1 - erf(a) is far from any short polynomial, but its eighth root, 1 - q, is near one. That needs
// no exponential, no division and no second interval. Squaring as q (2 - q) keeps the relative
// accuracy of a small result, and cannot pass 1.
Value erf_of_size(const Value& size, Accuracy accuracy) {
  const Value a = min(by_width(size, 4.0, 6.0), size);
  // Holding 8q, then 4q and 2q, keeps the leading term exact and subnormal results whole.
  Value scaled = mul_add(polynomial(a, pick(a, accuracy, kErfFast, kErfF32, kErfF64)), a, a);
  for (const double factor : {0.0625, 0.125, 0.25}) {
    scaled = neg_mul_add(scaled * factor, scaled, scaled);
  }
  return scaled;
}

Value define(const Function<Op::erf>& f) {
  const Value size = erf_of_size(abs(f.x), f.accuracy);
  return size | sign_bit(f.x);
}

/// e^(-a^2) / (1 + 2a), times a factor that stays near 1.
Value define(const Function<Op::erfc>& f) {
  if (prefers_library(f.x)) return library(Op::erfc, {f.x});
  const Value a = min(by_width(f.x, 10.25, 27.5), abs(f.x));
  const Value t = a / (a + by_width(a, 2, 4));
  const Value excess = polynomial(t - 0.5, pick(a, f.accuracy, kErfcFast, kErfcF32, kErfcF64)) * t;
  const Value exponent = -a * a;
  const Reduced reduced = reduce_by_ln2(exponent, f.accuracy);
  const Value r = reduced.r - fma(a, a, exponent);  // What rounding the square lost.
  const Value gaussian = polynomial(r, pick(r, f.accuracy, kExpFast, kExpUnfused, kExpF64));
  const Value scaled = fma(gaussian, excess, gaussian);
  const Value tail = scale_anywhere(scaled / fma(a, 2, 1), reduced.tagged);
  return select(f.x < 0, 2 - tail, tail);
}

}  // namespace kiln::ir::math
