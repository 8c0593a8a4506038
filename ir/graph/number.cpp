#include "ir/graph/number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kiln::ir {
namespace {

using Wide = Number::Wide;
using Sort = Number::Sort;

bool in_range(Wide value) { return value >= -(Wide{1} << 63) && value < Wide{1} << 64; }

/// False if the product is out of range. Two `u64` can overflow even a `Wide`.
bool multiply(Wide a, Wide b, Wide& product) {
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(static_cast<std::uint64_t>(a < 0 ? -a : a),
                             static_cast<std::uint64_t>(b < 0 ? -b : b), &size)) {
    return false;
  }
  product = (a < 0) == (b < 0) ? Wide{size} : -Wide{size};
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

/// The operations that cannot fail before their result's range is checked.
Wide total_integer_op(Op op, Wide a, Wide b) {
  switch (op) {  // clang-format off
    case Op::add:         return a + b;
    case Op::subtract:    return a - b;
    case Op::negative:    return -a;
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or:  return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::invert:      return ~a;
    case Op::abs:         return a < 0 ? -a : a;
    case Op::sign:        return std::clamp<Wide>(a, -1, 1);
    case Op::minimum:     return std::min(a, b);
    case Op::maximum:     return std::max(a, b);
    default:              return a;  // floor, ceil, trunc, round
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
      if (b > 63 && a != 0) return Fault::overflow;
      return multiply(a, Wide{1} << std::min<Wide>(b, 63), result) ? Fault::none : Fault::overflow;
    case Op::right_shift:
      if (b < 0) return Fault::negative_shift;
      result = a >> std::min<Wide>(b, 64);
      return Fault::none;
    default:
      result = total_integer_op(op, a, b);
      return Fault::none;
  }
}

template <class T>
bool predicate(Op op, T a, T b) {
  switch (op) {  // clang-format off
    case Op::less:       return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal:      return a == b;
    case Op::not_equal:  return a != b;
    case Op::isnan:      return std::isnan(static_cast<double>(a));
    case Op::isinf:      return std::isinf(static_cast<double>(a));
    default:             return std::isfinite(static_cast<double>(a));
  }  // clang-format on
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

double real_op(Op op, double a, double b, double c) {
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
    case Op::erf:          return std::erf(a);
    case Op::erfc:         return std::erfc(a);
    case Op::sigmoid:      return sigmoid(a);
    case Op::silu:         return gated(a, sigmoid(a));
    case Op::gelu:         return gated(a, std::erfc(-a / std::numbers::sqrt2) / 2);
    case Op::gelu_tanh:    return gated(a, sigmoid(kGeluScale * (a + (0.044715 * a * a * a))));
    case Op::softplus:     return logaddexp(a, 0);
    default:               return std::nan("");
  }  // clang-format on
}

bool divides_by_zero(Op op, double a, double b) {
  if (op == Op::power) return a == 0 && b < 0 && std::isfinite(b);
  return b == 0 && (op == Op::divide || op == Op::floor_divide || op == Op::remainder);
}

}  // namespace

bool Number::fits(Type type) const {
  if (is_float(type)) return true;
  if (is_real()) return false;
  const int bits = type == Type::boolean ? 1 : (8 * size_of(type)) - (is_signed(type) ? 1 : 0);
  const Wide limit = Wide{1} << bits;
  return integer() < limit && integer() >= (is_signed(type) ? -limit : 0);
}

std::int64_t Number::to_immediate(Type type) const {
  if (!is_float(type)) return static_cast<std::int64_t>(bits_);
  if (type == Type::f64) return std::bit_cast<std::int64_t>(real());
  // An integer goes straight to `float`: by way of `double` it would round twice.
  const float rounded = is_real() ? static_cast<float>(real()) : static_cast<float>(integer());
  return std::bit_cast<std::int64_t>(static_cast<double>(rounded));
}

Number Number::from_immediate(std::int64_t immediate, Type type) {
  if (is_float(type)) return of_real(std::bit_cast<double>(immediate));
  if (type == Type::boolean) return of_bool(immediate != 0);
  return type == Type::u64 ? of_integer(static_cast<std::uint64_t>(immediate))
                           : of_integer(immediate);
}

std::string to_string(Number number) {
  if (number.sort() == Sort::boolean) return number.integer() != 0 ? "True" : "False";
  if (!number.is_real()) return fmt::format("{}", number.integer());
  std::string text = fmt::format("{}", number.real());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

Sort result_sort(Op op, Sort operands) {
  if (info(op).gives_bool) return Sort::boolean;
  if (info(op).domain == Domain::floating) return Sort::real;
  if (info(op).domain == Domain::bits || op == Op::minimum || op == Op::maximum) return operands;
  return std::max(operands, Sort::integer);
}

Fault compute(Op op, std::span<const Number> operands, Number& result) noexcept {
  std::array<Number, 3> padded;
  std::ranges::copy(operands, padded.begin());
  const auto [a, b, c] = padded;
  const Sort widest = std::ranges::max(operands, {}, &Number::sort).sort();
  const Sort sort = result_sort(op, widest);
  if (info(op).gives_bool) {
    result = Number::of_bool(widest == Sort::real ? predicate(op, a.real(), b.real())
                                                  : predicate(op, a.integer(), b.integer()));
  } else if (sort == Sort::boolean) {
    result = Number::of_bool((total_integer_op(op, a.integer(), b.integer()) & 1) != 0);
  } else if (sort == Sort::integer) {
    Wide value = 0;
    const Fault fault = integer_op(op, a.integer(), b.integer(), c.integer(), value);
    if (fault != Fault::none) return fault;
    if (!in_range(value)) return Fault::overflow;
    result = Number::of_integer(value);
  } else {
    if (divides_by_zero(op, a.real(), b.real())) return Fault::zero_division;
    result = Number::of_real(real_op(op, a.real(), b.real(), c.real()));
  }
  return Fault::none;
}

}  // namespace kiln::ir
