// The functions that start from a logarithm, or from the parts that it takes a number into.

#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"
#include "ir/math/exponential.hpp"
#include "ir/math/logarithm.hpp"

namespace kiln::ir::math {
namespace {

/// Below this a square is finite, and above it 1 is lost in a sum.
constexpr double kHuge = 0x1p60;

template <Op kOp>
Value precise(const Value& x) {
  return define(Function<kOp>{x, x, {}, Accuracy::precise});
}

/// log(1 + excess), where 1 + excess is about 2a. A huge `a` has made `excess` overflow.
Value log_of_twice(const Value& a, const Value& excess) {
  const Value is_huge = a > kHuge;
  const Value logarithm = precise<Op::log1p>(select(is_huge, a, excess));
  return select(is_huge, logarithm + std::numbers::ln2, logarithm);
}

/// 2^n, for a whole n within the range of normal exponents.
Value power_of_two(const Value& n) {
  const Format& format = format_of(n);
  return from_exponent(n + (format.rounder + format.bias));
}

/// For a >= 0. The middle piece has the zeros at 1 and 2 as factors, and so keeps its last digits.
Value lgamma_of_size(const Value& a, const Value& log_a) {
  constexpr double kStirlingConstant = 0.41893853320467274178;  // (log(2 pi) - 1) / 2
  const Value small = mul_sub(a, polynomial(a, pick(a, kSmallLgammaF32, kSmallLgammaF64)), log_a);
  const Value shape = polynomial(log_a - 0.75, pick(a, kLgammaF32, kLgammaF64));
  const Value middle = mul_add((a - 1) * shape, a - 2, 0);
  const Value inverse = 1 / a;
  const Value series = polynomial(inverse * inverse, pick(a, kStirlingF32, kStirlingF64));
  const Value large = mul_add(a - 0.5, log_a - 1, mul_add(series, inverse, kStirlingConstant));
  return select(a < 8, select(a < 0.5, small, middle), large);
}

}  // namespace

Value define(const Function<Op::arcsinh>& f) {
  const Value a = abs(f.x);
  const Value square = a * a;
  const Value size = log_of_twice(a, a + square / (sqrt(square + 1) + 1));
  return size | sign_bit(f.x);
}

Value define(const Function<Op::arccosh>& f) {
  const Value t = f.x - 1;
  return log_of_twice(f.x, t + sqrt(t * (abs(f.x) + 1)));  // The root is NaN for every x < 1.
}

Value define(const Function<Op::arctanh>& f) {
  const Value a = abs(f.x);
  const Value ratio = a / (1 - a);
  const Value size = precise<Op::log1p>(ratio + ratio) * 0.5;
  return size | sign_bit(f.x);
}

/// x = t 2^(3q) with t near 1. Each of Halley's steps triples the digits of t's root.
Value define(const Function<Op::cbrt>& f) {
  const Decomposed parts = decompose(abs(f.x));
  const Value q = emit(Opcode::round, {parts.e * (1.0 / 3)});
  const Value t = parts.m * power_of_two(neg_mul_add(q, 3, parts.e));
  Value root = polynomial(t, kCbrtFast);
  for (int step = 0; step < by_width(t, 1, 2); ++step) {
    const Value square = root * root;
    const Value lack = neg_mul_add(square, root, t);
    root = mul_add(root, lack / mul_add(square, root + root, t), root);
  }
  const Value size = root * power_of_two(q);
  return select(abs(parts.e) < kInfinity, size | sign_bit(f.x), f.x);
}

/// erfinv(x) / x is smooth in w = -log(1 - x^2), and for large w in its root (Giles, 2010).
Value define(const Function<Op::erfinv>& f) {
  const Value minus_w = precise<Op::log>((1 - f.x) * (1 + f.x));
  const Value usual =
      polynomial(-3 - minus_w, pick(f.x, f.accuracy, kErfinvFast, kErfinvF32, kErfinvF64));
  const Value ratio = rarely(minus_w < -6.25, usual, [&] {
    const Value root = sqrt(-minus_w);
    const Value tail =
        polynomial(root - by_width(root, 3, 4), pick(root, kErfinvTailF32, kErfinvTailF64));
    return select(root < kInfinity, tail, root);
  });
  return ratio * f.x;
}

Value define(const Function<Op::lgamma>& f) {
  const Value a = abs(f.x);
  const Value log_a = precise<Op::log>(a);
  const Value usual = lgamma_of_size(a, log_a);
  // Gamma(a) Gamma(-a) = -pi / (a sin(pi a)).
  return rarely(f.x < 0, usual, [&] {
    const Value r = abs(a - emit(Opcode::round, {a}));
    const Value sine = r * polynomial(r * r, pick(r, kSincF32, kSincF64));
    return select(r > 0, -precise<Op::log>(sine) - (usual + log_a), kInfinity);
  });
}

}  // namespace kiln::ir::math
