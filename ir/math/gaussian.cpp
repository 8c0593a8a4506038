#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/exponential.hpp"

// A Gaussian tail is far from any short polynomial, but its fourth or eighth root is near one.
// So `erf` and `gelu` need no exponential, no division and no second interval.
namespace kiln::ir::math {
namespace {

/// erf(a) = 1 - (1 - q)^8, for an a that is not negative. Squaring as q (2 - q) keeps the relative
/// accuracy of a small result, and cannot pass 1.
Value erf_of_size(const Value& size, Accuracy accuracy) {
  const Value a = min(by_width(size, 4.0, 6.0), size);
  const Value twice = polynomial(a, pick(a, accuracy, kErfFast, kErfF32, kErfF64)) * a;
  Value q = neg_mul_add(twice * 0.25, twice, twice);
  for (int squaring = 0; squaring < 2; ++squaring) {
    q = machine_of(q).fma ? fnma(q, q, q + q) : mul_add(q, 1 - q, q);
  }
  return q;
}

}  // namespace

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

/// relu(x) - |x| Phi(-|x|).
Value define(const Function<Op::gelu>& f) {
  const Value size = abs(f.x);
  if (f.x.kind() == Kind::f64) {
    const Value tail =
        neg_mul_add(erf_of_size(size * (std::numbers::sqrt2 / 2), f.accuracy), 0.5, 0.5);
    const Value finite = min(size, 16);
    return neg_mul_add(finite, tail, max(0, f.x));
  }
  const bool precise = f.accuracy == Accuracy::precise;
  const Value negligible = as_integer(size) > format_of(size).bits_of(precise ? 5.25 : 4.25);
  const Value a = select(negligible, 0, size);
  const Value fourth_root = polynomial(a, pick(a, f.accuracy, kGeluFast, kGeluF32, {}));
  const Value root = fourth_root * fourth_root;
  const Value weighted = a * root;
  return neg_mul_add(weighted, root, max(0, f.x));
}

}  // namespace kiln::ir::math
