#include "ir/graph/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>

namespace kiln::ir {
namespace {

using Wide = Number::Wide;
using Sort = Number::Sort;

/// False if the product may be past the limit.
bool multiply(Wide a, Wide b, Wide& product) {
  const double size = std::abs(static_cast<double>(a) * static_cast<double>(b));
  if (size > static_cast<double>(Number::kExactLimit)) return false;
  product = a * b;
  return true;
}

Fault integer_power(Wide base, Wide exponent, Wide& result) {
  if (exponent < 0) return Fault::negative_power;
  for (result = 1; exponent != 0; exponent >>= 1) {
    if ((exponent & 1) != 0 && !multiply(result, base, result)) return Fault::overflow;
    if (exponent > 1 && !multiply(base, base, base)) return Fault::overflow;
  }
  return Fault::none;
}

int set_bits(Wide value) {
  return std::popcount(static_cast<std::uint64_t>(value)) +
         std::popcount(static_cast<std::uint64_t>(value >> 64));
}

/// The operations that cannot fail before their result's range is checked.
std::optional<Wide> infallible_integer_op(Op op, Wide a, Wide b) {
  switch (op) {  // clang-format off
    case Op::add:         return a + b;
    case Op::subtract:    return a - b;
    case Op::negative:    return -a;
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or:  return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::invert:      return ~a;
    case Op::abs:         return a < 0 ? -a : a;
    case Op::bitwise_count: return set_bits(a < 0 ? -a : a);
    case Op::sign:        return std::clamp<Wide>(a, -1, 1);
    case Op::minimum:     return std::min(a, b);
    case Op::maximum:     return std::max(a, b);
    case Op::floor: case Op::ceil: case Op::trunc: case Op::round: return a;
    default:              return std::nullopt;
  }  // clang-format on
}

Fault integer_op(Op op, Wide a, Wide b, Wide c, Wide& result) {
  switch (op) {
    case Op::multiply:
    case Op::fma:
      if (!multiply(a, b, result)) return Fault::overflow;
      result += c;
      return Fault::none;
    case Op::floor_divide:
    case Op::remainder: {
      if (b == 0) return Fault::zero_division;
      const Wide quotient = (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      result = op == Op::floor_divide ? quotient : a - (quotient * b);
      return Fault::none;
    }
    case Op::power:
      return integer_power(a, b, result);
    case Op::left_shift:
      if (b < 0) return Fault::negative_shift;
      if (b > 126 && a != 0) return Fault::overflow;
      return multiply(a, Wide{1} << std::min<Wide>(b, 126), result) ? Fault::none : Fault::overflow;
    case Op::right_shift:
      if (b < 0) return Fault::negative_shift;
      result = a >> std::min<Wide>(b, 127);
      return Fault::none;
    default: {
      const std::optional<Wide> value = infallible_integer_op(op, a, b);
      result = value.value_or(0);
      return value ? Fault::none : Fault::no_rule;
    }
  }
}

/// For integers too large to hold exactly. Only these operations are allowed, since rounding their
/// operands barely changes their results.
std::optional<double> huge_integer_op(Op op, double a, double b) {
  switch (op) {  // clang-format off
    case Op::negative:   return -a;
    case Op::abs:        return std::abs(a);
    case Op::multiply:   return a * b;
    case Op::left_shift: return b < 0 ? std::nullopt : std::optional(a * std::exp2(b));
    case Op::power:      return b < 0 || b > 0x1p53 ? std::nullopt : std::optional(std::pow(a, b));
    default:             return std::nullopt;
  }  // clang-format on
}

Fault compute_integer(Op op, const std::array<Number, 3>& operands, Number& result) {
  const auto& [a, b, c] = operands;
  if (std::ranges::all_of(operands, &Number::is_exact_integer)) {
    Wide value = 0;
    const Fault fault = integer_op(op, a.integer(), b.integer(), c.integer(), value);
    const bool is_exact = value > -Number::kExactLimit && value < Number::kExactLimit;
    if (fault == Fault::none && is_exact) result = Number::of_integer(value);
    if (fault != Fault::overflow && is_exact) return fault;
  }
  const std::optional<double> huge = huge_integer_op(op, a.real(), b.real());
  if (!huge || !std::isfinite(*huge)) return Fault::overflow;
  result = Number::of_whole(*huge);
  return Fault::none;
}

template <class T>
std::optional<bool> predicate(Op op, T a, T b) {
  switch (op) {  // clang-format off
    case Op::less:       return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal:      return a == b;
    case Op::not_equal:  return a != b;
    case Op::isnan:      return std::isnan(static_cast<double>(a));
    case Op::isinf:      return std::isinf(static_cast<double>(a));
    case Op::isfinite:   return std::isfinite(static_cast<double>(a));
    default:             return std::nullopt;
  }  // clang-format on
}

/// As in Python, an integer is not rounded to be compared with a real.
std::optional<bool> predicate(Op op, Number a, Number b) {
  const auto is_exact = [](Number n) {
    return n.is_exact_integer() || std::abs(n.real()) < 0x1p126;
  };
  if (a.real() != b.real() || !is_exact(a) || !is_exact(b) || (a.is_real() && b.is_real())) {
    return predicate(op, a.real(), b.real());
  }
  const auto whole = [](Number n) {
    return n.is_real() ? static_cast<Wide>(n.real()) : n.integer();
  };
  return predicate(op, whole(a), whole(b));
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

/// `floor(a / b)` would be one too high when the division rounds up to a whole number.
double floored_quotient(double a, double b) {
  const double rest = std::fmod(a, b);
  const double quotient = ((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  const double below = std::floor(quotient);
  return quotient - below > 0.5 ? below + 1 : below;
}

double sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

/// `x * gate`, where the gate reaches 0 sooner than `x` reaches -inf.
double gated(double x, double gate) { return gate == 0 ? -0.0 : x * gate; }

double logaddexp(double a, double b) {
  if (a == b) return a + std::numbers::ln2;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// By Halley's steps, on `erfc` where `erf` is too flat. The start is within a fifth.
double erfinv(double x) {
  const double size = std::abs(x);
  double y = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < 16 && size < 1; ++step) {
    const double excess = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    const double slope = 2 * std::numbers::inv_sqrtpi * std::exp(-y * y);
    y -= excess / (slope + (y * excess));
  }
  return std::copysign(y, x);
}

/// `std::lgamma` writes a global.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

std::optional<double> real_op(Op op, double a, double b, double c) {
  constexpr double kGeluScale = std::numbers::sqrt2 * 2 * std::numbers::inv_sqrtpi;
  switch (op) {  // clang-format off
    case Op::add:          return a + b;
    case Op::subtract:     return a - b;
    case Op::multiply:     return a * b;
    case Op::divide:       return a / b;
    case Op::floor_divide: return floored_quotient(a, b);
    case Op::remainder:    return floored_remainder(a, b);
    case Op::power:        return std::pow(a, b);
    case Op::negative:     return -a;
    case Op::abs:          return std::abs(a);
    case Op::sign:         return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case Op::minimum:      return a < b || std::isnan(a) ? a : b;
    case Op::maximum:      return a > b || std::isnan(a) ? a : b;
    case Op::floor:        return std::floor(a);
    case Op::ceil:         return std::ceil(a);
    case Op::trunc:        return std::trunc(a);
    case Op::round:        return std::nearbyint(a);
    case Op::sqrt:         return std::sqrt(a);
    case Op::copysign:     return std::copysign(a, b);
    case Op::fma:          return std::fma(a, b, c);
    case Op::exp:          return std::exp(a);
    case Op::exp2:         return std::exp2(a);
    case Op::expm1:        return std::expm1(a);
    case Op::log:          return std::log(a);
    case Op::log2:         return std::log2(a);
    case Op::log10:        return std::log10(a);
    case Op::log1p:        return std::log1p(a);
    case Op::rsqrt:        return 1 / std::sqrt(a);
    case Op::cbrt:         return static_cast<double>(std::cbrt(static_cast<long double>(a)));
    case Op::hypot:        return std::hypot(a, b);
    case Op::logaddexp:    return logaddexp(a, b);
    case Op::sin:          return std::sin(a);
    case Op::cos:          return std::cos(a);
    case Op::tan:          return std::tan(a);
    case Op::arcsin:       return std::asin(a);
    case Op::arccos:       return std::acos(a);
    case Op::arctan:       return std::atan(a);
    case Op::arctan2:      return std::atan2(a, b);
    case Op::sinh:         return std::sinh(a);
    case Op::cosh:         return std::cosh(a);
    case Op::tanh:         return std::tanh(a);
    case Op::arcsinh:      return std::asinh(a);
    case Op::arccosh:      return std::acosh(a);
    case Op::arctanh:      return std::atanh(a);
    case Op::erf:          return std::erf(a);
    case Op::erfc:         return std::erfc(a);
    case Op::erfinv:       return erfinv(a);
    case Op::lgamma:       return log_gamma(a);
    case Op::sigmoid:      return sigmoid(a);
    case Op::silu:         return gated(a, sigmoid(a));
    case Op::gelu:         return gated(a, std::erfc(-a / std::numbers::sqrt2) / 2);
    case Op::gelu_tanh:    return gated(a, sigmoid(kGeluScale * (a + (0.044715 * a * a * a))));
    case Op::softplus:     return logaddexp(a, 0);
    default:               return std::nullopt;
  }  // clang-format on
}

bool divides_by_zero(Op op, double a, double b) {
  if (op == Op::power) return a == 0 && b < 0 && std::isfinite(b);
  return b == 0 && (op == Op::divide || op == Op::floor_divide || op == Op::remainder);
}

}  // namespace

Sort result_sort(Op op, Sort operands) {
  if (gives_bool(op)) return Sort::boolean;
  if (info(op).domain == Domain::floating) return Sort::real;
  if (info(op).domain == Domain::bits || op == Op::minimum || op == Op::maximum) return operands;
  return wider(operands, Sort::integer);
}

Fault compute(Op op, std::span<const Number> operands, Number& result) noexcept {
  std::array<Number, 3> padded;
  std::ranges::copy(operands, padded.begin());
  const auto& [a, b, c] = padded;
  Sort widest = Sort::boolean;
  for (const Number& operand : operands) widest = wider(widest, operand.sort());
  const Sort sort = result_sort(op, widest);
  if (sort == Sort::integer) return compute_integer(op, padded, result);
  if (sort == Sort::real) {
    if (divides_by_zero(op, a.real(), b.real())) return Fault::zero_division;
    const std::optional<double> value = real_op(op, a.real(), b.real(), c.real());
    result = Number::of_real(value.value_or(0));
    return value ? Fault::none : Fault::no_rule;
  }
  const std::optional<Wide> value = gives_bool(op)
                                        ? std::optional<Wide>(predicate(op, a, b))
                                        : infallible_integer_op(op, a.integer(), b.integer());
  result = Number::of_bool((value.value_or(0) & 1) != 0);
  return value ? Fault::none : Fault::no_rule;
}

}  // namespace kiln::ir
