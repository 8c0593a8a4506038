#include "ir/graph/number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kiln::ir {
namespace {

/// To a float of so many digits, which is normal from 2^`least` up and overflows at 2^`end`.
double rounded(double value, int digits, int least, int end) {
  if (!std::isfinite(value) || value == 0) return value;
  const double unit = std::ldexp(1.0, std::max(std::ilogb(value), least) + 1 - digits);
  const double near = std::nearbyint(value / unit) * unit;
  return std::abs(near) < std::ldexp(1.0, end) ? near : std::copysign(kInfinity, value);
}

}  // namespace

Number Number::of_whole(double value) {
  if (std::abs(value) < static_cast<double>(kExactLimit))
    return of_integer(static_cast<Wide>(value));
  Number huge = of_real(value);
  huge.sort_ = Sort::integer;
  return huge;
}

Number Number::lowest(Type type) {
  if (is_float(type)) return of_real(-kInfinity);
  return of_integer(is_signed(type) ? -highest(type).integer() - 1 : 0);
}

Number Number::highest(Type type) {
  if (is_float(type)) return of_real(kInfinity);
  const int bits = type == Type::boolean ? 1 : (8 * size_of(type)) - (is_signed(type) ? 1 : 0);
  return of_integer((Wide{1} << bits) - 1);
}

bool Number::fits(Type type) const {
  if (is_float(type)) return true;
  return !is_real() && integer() >= lowest(type).integer() && integer() <= highest(type).integer();
}

Number Number::nearest(Type type) const {
  if (type == Type::f16) return of_real(rounded(real(), 11, -14, 16));
  if (is_float(type)) {
    const Number held = from_immediate(to_immediate(type), type);
    return type == Type::bf16 ? of_real(rounded(held.real(), 8, -126, 128)) : held;
  }
  if (std::isnan(real())) return {};
  const Number whole =
      is_real() ? of_whole(std::trunc(std::clamp(real(), -0x1p65, 0x1p65))) : *this;
  return of_integer(std::clamp(whole.integer(), lowest(type).integer(), highest(type).integer()));
}

std::int64_t Number::to_immediate(Type type) const {
  if (!is_float(type)) return static_cast<std::int64_t>(low_);
  if (type == Type::f64) return std::bit_cast<std::int64_t>(real());
  // An integer goes straight to `float`: by way of `double` it would round twice.
  const float held = is_double_ ? static_cast<float>(real()) : static_cast<float>(integer());
  return std::bit_cast<std::int64_t>(static_cast<double>(held));
}

Number Number::from_immediate(std::int64_t immediate, Type type) {
  if (is_float(type)) return of_real(std::bit_cast<double>(immediate));
  if (type == Type::boolean) return of_bool(immediate != 0);
  return type == Type::u64 ? of_integer(static_cast<std::uint64_t>(immediate))
                           : of_integer(immediate);
}

std::string to_string(Number number) {
  if (number.sort() == Number::Sort::boolean) return number.integer() != 0 ? "True" : "False";
  if (number.is_exact_integer()) return fmt::format("{}", number.integer());
  std::string text = fmt::format("{}", number.real());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace kiln::ir
