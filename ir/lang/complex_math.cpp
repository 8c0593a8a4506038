// Gradients flow through these formulas, so none takes an `abs` of a part, whose slope at 0 is 0.
// Their constants suit both widths, since an untyped tensor may be replayed in the wider one.

#include "ir/lang/complex_math.hpp"

#include <cstdlib>
#include <functional>
#include <numbers>

#include "ir/lang/tensor.hpp"
#include "ir/squaring.hpp"

namespace kiln::ir::lang {
namespace {

using std::numbers::ln2;

Complex times_i(Complex z) { return {-z.im, z.re}; }
Complex over_i(Complex z) { return {z.im, -z.re}; }
Complex scaled(Complex z, double factor) { return {z.re * factor, z.im * factor}; }
Complex choose(Tensor condition, Complex a, Complex b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

Tensor with_slopes_of(Tensor formula, Tensor value) {
  return value.tape->with_rule(value, Tape::Rule::alike, {formula});
}

/// A product that is 0 with `wave`, even if `size` is infinite: real numbers give real results.
Tensor modulated(Tensor size, Tensor wave) {
  const Tensor vanishing = map(Op::copysign, 1, size) * wave;
  return with_slopes_of(size * wave, where(equal(wave, 0.0), vanishing, size * wave));
}

Complex polar(Tensor size, Tensor angle) {
  return {size * map(Op::cos, angle), modulated(size, map(Op::sin, angle))};
}

Complex expm1(Complex z) {
  const Tensor half_sine = map(Op::sin, z.im * 0.5);
  return {(map(Op::expm1, z.re) * map(Op::cos, z.im)) - (half_sine * half_sine * 2),
          modulated(map(Op::exp, z.re), map(Op::sin, z.im))};
}

/// `excess` is the real part less 1, with the digits that are lost near the unit circle.
Complex log(Complex z, Tensor excess) {
  const Tensor size = map(Op::hypot, z.re, z.im);
  const Tensor is_near = less(0.5, size) * less(size, 2);
  const Tensor square_less_one = where(is_near, (excess * (excess + 2)) + (z.im * z.im), 0.0);
  return {where(is_near, map(Op::log1p, square_less_one) * 0.5, map(Op::log, size)),
          map(Op::arctan2, z.im, z.re)};
}

Complex log(Complex z) { return log(z, z.re - 1); }
Complex log1p(Complex z) { return log({z.re + 1, z.im}, z.re); }

/// The larger part of the root is sqrt((|x| + |z|) / 2), which cancels nothing.
Complex sqrt(Complex z) {
  const Tensor side = map(Op::copysign, 1, z.re);
  const Tensor size = map(Op::hypot, z.re, z.im);
  // Halving could make a small sum vanish, so that is doubled instead, and its root is halved.
  const Tensor half = where(less(1, size), zeros(size, {}) + 0.5, 2);
  const Tensor root = map(Op::sqrt, (side * z.re * half) + (size * half));
  const Tensor larger = where(map(Op::isinf, z.im), size, where(less(1, size), root, root * 0.5));
  const Tensor smaller = z.im / where(equal(size, 0.0) + map(Op::isinf, z.im), 1, larger * 2);
  const Tensor upwards = map(Op::copysign, 1, z.im);
  return choose(less(side, 0.0), {smaller * upwards, larger * upwards}, {larger, smaller});
}

Complex sinh(Complex z) {
  return {modulated(map(Op::cos, z.im), map(Op::sinh, z.re)),
          modulated(map(Op::cosh, z.re), map(Op::sin, z.im))};
}

Complex cosh(Complex z) {
  return {map(Op::cosh, z.re) * map(Op::cos, z.im),
          modulated(map(Op::sinh, z.re), map(Op::sin, z.im))};
}

// From here on they are Kahan's (Branch cuts for complex elementary functions, 1987).

Complex tanh(Complex z) {
  const Tensor x = map(Op::minimum, map(Op::maximum, z.re, -20), 20);  // Beyond that it is +-1.
  const Tensor s = map(Op::sinh, x);
  const Tensor t = map(Op::tan, z.im);
  const Tensor steepness = ((t * t) + 1) * s;
  const Tensor divisor = (steepness * s) + 1;
  return {steepness * map(Op::cosh, x) / divisor, t / divisor};
}

Complex arcsin(Complex z) {
  const Complex a = sqrt({1 - z.re, -z.im});
  const Complex b = sqrt({1 + z.re, z.im});
  return {map(Op::arctan2, z.re, (a.re * b.re) - (a.im * b.im)),
          map(Op::arcsinh, (a.re * b.im) - (a.im * b.re))};
}

Complex arccos(Complex z) {
  const Complex a = sqrt({1 - z.re, -z.im});
  const Complex b = sqrt({1 + z.re, z.im});
  return {map(Op::arctan2, a.re, b.re) * 2, map(Op::arcsinh, (b.re * a.im) - (b.im * a.re))};
}

Complex arccosh(Complex z) {
  const Complex a = sqrt({z.re - 1, z.im});
  const Complex b = sqrt({z.re + 1, z.im});
  return {map(Op::arcsinh, (a.re * b.re) + (a.im * b.im)), map(Op::arctan2, a.im, b.re) * 2};
}

Complex arctanh(Complex z) { return scaled(log1p(z) + scaled(log1p(scaled(z, -1)), -1), 0.5); }

}  // namespace

Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }

Complex operator*(Complex a, Complex b) {
  return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}

/// Smith's way, which never squares the divisor's parts and so does not overflow with them.
Complex operator/(Complex a, Complex b) {
  const Tensor is_steep = less(map(Op::abs, b.re), map(Op::abs, b.im));
  const Complex top = choose(is_steep, over_i(a), a);
  const Complex bottom = choose(is_steep, over_i(b), b);
  const Tensor ratio = bottom.im / where(equal(bottom.re, 0.0), 1, bottom.re);
  const Tensor divisor = bottom.re + (bottom.im * ratio);
  return {(top.re + (top.im * ratio)) / divisor, (top.im - (top.re * ratio)) / divisor};
}

Complex one_like(Complex z) {
  const Tensor zero = zeros(z.re, z.re.shape());
  return {zero + 1, zero};
}

Tensor is_nonzero(Complex z) {
  return map(Op::not_equal, z.re, 0.0) + map(Op::not_equal, z.im, 0.0);
}

Tensor magnitude(Complex z) { return map(Op::hypot, z.re, z.im); }

Complex whole_power(Complex z, std::int64_t exponent) {
  if (exponent == 0) return one_like(z);
  const Complex base = exponent < 0 ? one_like(z) / z : z;
  const auto count = static_cast<std::uint64_t>(std::abs(exponent));
  return raise_by_squaring(base, count, std::multiplies());
}

Complex power(Complex z, Complex exponent) {
  const Tensor is_zero = map(Op::invert, is_nonzero(z));
  const Tensor vanishes = is_zero * less(0.0, exponent.re);
  const Tensor has_limit = vanishes + (is_zero * map(Op::invert, is_nonzero(exponent)));
  const Complex result = map(Op::exp, exponent * log(choose(has_limit, one_like(z), z)));
  return {where(vanishes, 0.0, result.re), where(vanishes, 0.0, result.im)};
}

Complex map(Op op, Complex z) {
  switch (op) {  // clang-format off
    case Op::sqrt:    return sqrt(z);
    case Op::exp:     return polar(map(Op::exp, z.re), z.im);
    case Op::exp2:    return polar(map(Op::exp2, z.re), z.im * ln2);
    case Op::expm1:   return expm1(z);
    case Op::log:     return log(z);
    case Op::log2:    return scaled(log(z), std::numbers::log2e);
    case Op::log10:   return scaled(log(z), std::numbers::log10e);
    case Op::log1p:   return log1p(z);
    case Op::sinh:    return sinh(z);
    case Op::cosh:    return cosh(z);
    case Op::tanh:    return tanh(z);
    case Op::sin:     return over_i(sinh(times_i(z)));
    case Op::cos:     return cosh(times_i(z));
    case Op::tan:     return over_i(tanh(times_i(z)));
    case Op::arcsin:  return arcsin(z);
    case Op::arccos:  return arccos(z);
    case Op::arctan:  return over_i(arctanh(times_i(z)));
    case Op::arcsinh: return over_i(arcsin(times_i(z)));
    case Op::arccosh: return arccosh(z);
    case Op::arctanh: return arctanh(z);
    case Op::sign: {
      const Tensor size = where(is_nonzero(z), magnitude(z), 1);
      return {z.re / size, z.im / size};
    }
    default: internal_error("an operation has no complex form");
  }  // clang-format on
}

}  // namespace kiln::ir::lang
