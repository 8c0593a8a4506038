#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "ir/math/coefficients.hpp"
#include "ir/math/control.hpp"
#include "ir/math/exact.hpp"
#include "ir/math/exponential.hpp"
#include "ir/math/logarithm.hpp"

namespace kiln::ir::math {
namespace {

/// A number in twice the precision.
struct Pair {
  Value high;
  Value low;
};

/// Exact if `a` is 0 or at least as large as `b`.
Pair exact_sum(const Value& a, const Value& b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

Pair exact_product(const Value& a, Operand b) {
  const Value product = a * b;
  return {product, fms(a, b, product)};
}

/// log(x) with ten more bits, since the exponent of a result multiplies its error.
/// log(m) = s + s^3 / 12 + …, for s = 2 (m - 1) / (m + 1).
Pair extended_log(const Value& x) {
  const auto [m, e] = decompose(x);
  const Value numerator = fms(m, 2, 2);
  const Pair denominator = exact_sum(constant(m, m.kind(), 1), m);
  const Value inverse = 1 / denominator.high;
  const Value s = numerator * inverse;
  const Value s_low = fnma(s, denominator.low, fnma(s, denominator.high, numerator)) * inverse;

  const Coefficients twelfth = pick(x, kTwelfthF32, kTwelfthF64);
  const Pair z = exact_product(s, s);
  const Pair cube = exact_product(s, z.high);
  const Pair cubic = exact_product(cube.high, twelfth[0]);
  const Value higher = polynomial(z.high, pick(x, kPowerLogF32, kPowerLogF64));
  Value low = fma(fma(s, z.low, cube.low), twelfth[0], cubic.low);
  low = fma(s_low, fma(z.high, 0.25, 1), low);
  low = fma(cube.high, fma(z.high, higher, twelfth[1]), low);

  const Coefficients ln2 = pick(x, kLn2F32, kLn2F64);
  const Pair of_m = exact_sum(s, cubic.high);
  const Pair whole = exact_sum(e * ln2[0], of_m.high);
  return exact_sum(whole.high, fma(e, ln2[1], low + of_m.low) + whole.low);
}

/// Given |x|^y for a finite y and a finite x that is not 0, adds C's other cases.
Value with_special_cases(const Value& x, const Value& y, const Value& ordinary) {
  const Value size = abs(x);
  const Value extreme = (size == 0) | ~(size < kInfinity);
  Value result = select(extreme, select(y < 0, 1 / size, size), ordinary);
  const Value whole = trunc(y) == y;
  const Value odd = and_not(whole, trunc(y * 0.5) == y * 0.5);
  result = select(is_nan(y) | and_not(and_not(x < 0, extreme), whole),
                  std::numeric_limits<double>::quiet_NaN(), result);
  result = select((y == 0) | (x == 1) | ((size == 1) & (abs(y) == kInfinity)), 1, result);
  return select(odd, result | sign_bit(x), result);
}

/// Unlike a root, C's power treats -0 as +0 and -inf as +inf.
Value radicand(const Value& x) {
  const Value lowest = x == -kInfinity;
  return select(lowest, kInfinity, x + 0.0);
}

std::optional<Value> simple_power(const Value& x, double exponent, Accuracy accuracy) {
  if (multiplies_out(exponent, accuracy)) return raise(x, static_cast<std::uint64_t>(exponent));
  if (exponent == -1) return 1 / x;
  if (exponent == 0.5) return select(x == -kInfinity, kInfinity, sqrt(x) + 0.0);  // Never -0.
  return std::nullopt;
}

Value general_power(const Function<Op::power>& f) {
  if (prefers_library(f.x)) return library(Op::power, {f.x, f.y});
  const Pair log = extended_log(abs(f.x));
  const Pair product = exact_product(log.high, f.y);
  const Value low = fma(log.low, f.y, product.low);
  const Reduced reduced = reduce_by_ln2(product.high, Accuracy::precise);
  Value result = scale_exponential(exp_of_reduced(reduced.r + low, f.accuracy), reduced.tagged);
  const Value odd_base = not_positive_normal(f.x).any();
  if_any(odd_base | exceeds(f.y, format_of(f.y).largest).any(), {&result},
         [&] { result = with_special_cases(f.x, f.y, result); });
  return result;
}

/// Branches to the formulas that the graph has for constant exponents, and gets their bits. What
/// hangs on the exponent alone comes first, since nothing is hoisted out of a branch.
Value power_of_number(const Function<Op::power>& f) {
  const Value whole = (trunc(f.y) == f.y) & (f.y >= -2) & (f.y <= 4);
  const Condition is_square(f.y == 2);  // The commonest, which passes all the rest in one jump.
  const Condition is_not_square(f.y != 2);
  const Condition multiplies(whole);
  const Condition inverts(f.y < 0);
  const Condition is_root(f.y == 0.5);
  const Condition is_inverse_root(f.y == -0.5);
  const Condition is_general(~(whole | (abs(f.y) == 0.5)));
  const Value has_square = abs(f.y) >= 2;
  const Value has_two_squares = f.y == 4;
  const Value is_odd = (abs(f.y) == 1) | (f.y == 3);

  // Where a branch is taken, none before it was, so `x` is still the base.
  const Value unless_square = choose(is_not_square, f.x, [&] {
    Value x = choose(multiplies, f.x, [&] {
      const Value base = choose(inverts, f.x, [&] { return 1 / f.x; });
      const Value square = base * base;
      const Value first = select(has_square, square, 1);
      return first * select(has_two_squares, square, select(is_odd, base, 1));
    });
    x = choose(is_root, x, [&] { return sqrt(radicand(x)); });
    x = choose(is_inverse_root, x, [&] {
      const Value size = radicand(x);
      return define(Function<Op::rsqrt>{size, size, Range{}, f.accuracy});
    });
    return choose(is_general, x, [&] { return general_power({x, f.y, f.range, f.accuracy}); });
  });
  return choose(is_square, unless_square, [&] { return unless_square * unless_square; });
}

}  // namespace

bool multiplies_out(double exponent, Accuracy accuracy) {
  const double most_factors = accuracy == Accuracy::precise ? 4 : 32;
  return exponent >= 1 && exponent <= most_factors && exponent == std::trunc(exponent);
}

Value define(const Function<Op::power>& f) {
  if (const auto exponent = known_number(f.y)) {
    const auto simple = simple_power(f.x, *exponent, f.accuracy);
    return simple ? *simple : general_power(f);
  }
  return f.y_is_number ? power_of_number(f) : general_power(f);
}

// With e = 1 - x y^2 for the estimate y, the root is y (1 + e / 2 + 3 e^2 / 8 + …).
Value define(const Function<Op::rsqrt>& f) {
  const Machine& machine = machine_of(f.x);
  if (!machine.estimates || !machine.fma || f.x.kind() == Kind::f64) return 1 / sqrt(f.x);
  const Value y = emit(Opcode::rsqrt_estimate, {f.x});
  const Value e = fnma(f.x * y, y, 1);
  const Value step = f.accuracy == Accuracy::precise ? fma(e, 0.375, 0.5) * y : y * 0.5;
  return rarely(not_positive_normal(f.x), fma(step, e, y), [&] { return 1 / sqrt(f.x); });
}

Value define(const Function<Op::hypot>& f) {
  const Format& format = format_of(f.x);
  const auto squares = [](const Value& x, const Value& y) { return mul_add(x, x, y * y); };
  const Value sum = squares(f.x, f.y);
  const Outside inexact(sum, std::ldexp(format.smallest_normal, 8), format.largest);
  return rarely(inexact, sqrt(sum), [&] {
    const double up = by_width(sum, 0x1p100, 0x1p600);
    const Value scale = select(sum < 1, constant(sum, sum.kind(), up), 1 / up);
    const Value scaled = sqrt(squares(f.x * scale, f.y * scale)) / scale;
    return select((abs(f.x) == kInfinity) | (abs(f.y) == kInfinity), kInfinity, scaled);
  });
}

}  // namespace kiln::ir::math
