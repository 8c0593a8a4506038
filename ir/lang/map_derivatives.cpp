// The derivative of each elementwise operation. They are built from the same operations, and so can
// be differentiated again.

#include <array>
#include <numbers>

#include "ir/lang/derivatives.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

Tensor gaussian(Tensor x) { return map(Op::exp, -(x * x)); }

/// The slope of `x * gate`, where the gate is the sigmoid of something with slope `inner`.
Tensor gated_slope(Tensor x, Tensor gate, Operand inner) {
  return gate + (x * (gate * (1 - gate)) * inner);
}

Tensor gelu_slope(Tensor x) {
  const Tensor scaled = x * (1 / sqrt2);
  const Tensor gate = 0.5 + (0.5 * map(Op::erf, scaled));
  return gate + (scaled * gaussian(scaled) * inv_sqrtpi);
}

Tensor gelu_tanh_slope(Tensor x) {
  constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  const Tensor gate = map(Op::sigmoid, x * (kLinear + (kCubic * (x * x))));
  return gated_slope(x, gate, kLinear + (3 * kCubic * (x * x)));
}

/// The slope of `lgamma`: an asymptotic series, reached by a reflection and ten steps upwards.
Tensor digamma(Tensor x) {
  constexpr std::array kSeries = {-691.0 / 32760, 1.0 / 132,  -1.0 / 240,
                                  1.0 / 252,      -1.0 / 120, 1.0 / 12};
  const Tensor reflects = less(x, 0.0);
  const Tensor a = where(reflects, 1 - x, x);
  const Tensor inverse = 1 / (a + 10);
  Tensor series = zeros(x, x.shape());
  for (const double term : kSeries) series = (series + term) * (inverse * inverse);
  Tensor below = series + (0.5 * inverse);
  for (int step = 9; step >= 0; --step) below = below + (1 / (a + step));
  const Tensor turn = where(reflects, x - map(Op::round, x), 0.25);
  const Tensor reflection = where(reflects, pi / map(Op::tan, turn * pi), 0.0);
  return map(Op::log, a + 10) - below - reflection;
}

/// `g` times the slope of `y = op(x)`.
std::optional<Tensor> through_unary(Op op, Tensor x, Tensor y, Tensor g) {
  switch (op) {  // clang-format off
    case Op::negative:  return -g;
    case Op::abs:       return g * map(Op::sign, x);
    case Op::sqrt:      return g * 0.5 / y;
    case Op::rsqrt:     return g * (y * y * y * -0.5);
    case Op::cbrt:      return g / (3 * (y * y));
    case Op::exp:       return g * y;
    case Op::exp2:      return g * (y * ln2);
    case Op::expm1:     return g * map(Op::exp, x);
    case Op::log:       return g / x;
    case Op::log2:      return g / (x * ln2);
    case Op::log10:     return g / (x * ln10);
    case Op::log1p:     return g / (x + 1);
    case Op::sin:       return g * map(Op::cos, x);
    case Op::cos:       return -g * map(Op::sin, x);
    case Op::tan:       return g * (1 + (y * y));
    case Op::arcsin:    return g * map(Op::rsqrt, (1 - x) * (1 + x));
    case Op::arccos:    return -g * map(Op::rsqrt, (1 - x) * (1 + x));
    case Op::arctan:    return g / (1 + (x * x));
    case Op::sinh:      return g * map(Op::cosh, x);
    case Op::cosh:      return g * map(Op::sinh, x);
    case Op::tanh:      return g * (1 - (y * y));
    case Op::arcsinh:   return g / map(Op::hypot, x, 1);
    case Op::arccosh:   return g * (map(Op::rsqrt, x - 1) * map(Op::rsqrt, x + 1));
    case Op::arctanh:   return g / ((1 - x) * (1 + x));
    case Op::erf:       return g * (gaussian(x) * (2 * inv_sqrtpi));
    case Op::erfc:      return g * (gaussian(x) * (-2 * inv_sqrtpi));
    case Op::erfinv:    return g * (map(Op::exp, y * y) * (0.5 / inv_sqrtpi));
    case Op::lgamma:    return g * digamma(x);
    case Op::sigmoid:   return g * (y * (1 - y));
    case Op::silu:      return g * gated_slope(x, map(Op::sigmoid, x), 1);
    case Op::gelu:      return g * gelu_slope(x);
    case Op::gelu_tanh: return g * gelu_tanh_slope(x);
    case Op::softplus:  return g * map(Op::sigmoid, x);
    case Op::promote:
    case Op::cast:      return gradient_as(g, x.type());
    case Op::sign: case Op::floor: case Op::ceil: case Op::trunc: case Op::round:
    case Op::bitcast: case Op::stop_gradient:
      return std::nullopt;
    default:
      internal_error("an operation has no derivative");
  }  // clang-format on
}

/// All of `g` where `own` wins, and half of it in a tie.
Tensor winnings(Tensor own, Tensor other, Tensor loses, Tensor g) {
  const Tensor share = where(equal(own, other), g * 0.5, g);
  return where(loses, 0.0, share);
}

/// The slopes of `y = a ** b` are 0 where `y` is flat: in `a` at `b = 0`, and in `b` at `a = 0`.
Tensor power_slope(Tensor a, Tensor b, Tensor y, bool in_base) {
  if (in_base) return where(equal(b, 0.0), 0.0, b * map(Op::power, a, b - 1));
  const Tensor flat = map(Op::bitwise_and, equal(a, 0.0), map(Op::less_equal, 0.0, b));
  return y * map(Op::log, where(flat, 1, a));
}

std::optional<Tensor> through_binary(Op op, Tensor a, Tensor b, Tensor y, bool first, Tensor g) {
  const Tensor own = first ? a : b;
  const Tensor other = first ? b : a;
  switch (op) {  // clang-format off
    case Op::add:          return g;
    case Op::subtract:     return first ? g : -g;
    case Op::multiply:     return g * other;
    case Op::divide:       return first ? g / b : -(g / b) * y;
    case Op::remainder:    return first ? g : -g * map(Op::floor_divide, a, b);
    case Op::power:        return g * power_slope(a, b, y, first);
    case Op::minimum:      return winnings(own, other, less(other, own), g);
    case Op::maximum:      return winnings(own, other, less(own, other), g);
    case Op::hypot:        return g * (own / where(equal(y, 0.0), 1, y));
    case Op::logaddexp:    return g * map(Op::sigmoid, own - other);
    case Op::arctan2:      return (first ? g : -g) * (other / ((a * a) + (b * b)));
    case Op::floor_divide: return std::nullopt;
    case Op::copysign:
      if (!first) return std::nullopt;
      return g * (map(Op::sign, a) * map(Op::sign, y));
    default:
      internal_error("an operation has no derivative");
  }  // clang-format on
}

}  // namespace

Tensor gradient_as(Tensor gradient, Type type) {
  if (gradient.type() == type) return gradient;
  return promote(cast(gradient, compute_type(type)), type);
}

std::optional<Tensor> pull_back_map(Tensor y, std::size_t operand, Tensor gradient) {
  const Tape::Record record = (*y.tape)[y.position];
  if (record.op == Op::where) {
    return operand == 1 ? where(y.operand(0), gradient, 0.0) : where(y.operand(0), 0.0, gradient);
  }
  if (record.op == Op::fma) return operand == 2 ? gradient : gradient * y.operand(1 - operand);
  if (record.operands.size() == 1) return through_unary(record.op, y.operand(0), y, gradient);
  return through_binary(record.op, y.operand(0), y.operand(1), y, operand == 0, gradient);
}

}  // namespace kiln::ir::lang
