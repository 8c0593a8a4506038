#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "ir/type.hpp"

namespace kiln::ir {

/// A number of no element type, as Python has them. An integer is exact below 2^126. A larger one
/// is held as the nearest double, and refuses whatever would show its last digits.
class Number {
 public:
  enum class Sort : std::uint8_t { boolean, integer, real };
  __extension__ using Wide = __int128;
  static constexpr Wide kExactLimit = Wide{1} << 126;

  Number() = default;
  static Number of_bool(bool value) { return {Sort::boolean, value ? 1 : 0}; }
  /// Of any C++ integer, or a `Wide` within the limit.
  static Number of_integer(Wide value) { return {Sort::integer, value}; }
  static Number of_real(double value) { return {Sort::real, std::bit_cast<std::uint64_t>(value)}; }
  /// Of a whole, finite double.
  static Number of_whole(double value);
  /// The ends of a type's range. Those of a float are infinite.
  static Number lowest(Type type);
  static Number highest(Type type);

  [[nodiscard]] Sort sort() const { return sort_; }
  [[nodiscard]] bool is_real() const { return sort_ == Sort::real; }
  [[nodiscard]] bool is_exact_integer() const { return !is_double_; }
  /// Not for a real. Past the limit, it is the limit.
  [[nodiscard]] Wide integer() const {
    if (is_double_) return real() < 0 ? -kExactLimit : kExactLimit;
    return Wide{high_} << 64 | low_;
  }
  [[nodiscard]] double real() const {
    return is_double_ ? std::bit_cast<double>(low_) : static_cast<double>(integer());
  }

  /// Whether the type takes this number: a float type takes any, the others what they hold exactly.
  [[nodiscard]] bool fits(Type type) const;
  /// The value of the type that is nearest. An integer type truncates, and has 0 for NaN.
  [[nodiscard]] Number nearest(Type type) const;
  /// As a constant node of a type that it fits holds it, and back.
  [[nodiscard]] std::int64_t to_immediate(Type type) const;
  static Number from_immediate(std::int64_t immediate, Type type);

  /// Compares the bits, so NaN is itself and -0 is not +0.
  friend bool operator==(const Number&, const Number&) = default;

 private:
  Number(Sort sort, Wide bits)
      : low_(static_cast<std::uint64_t>(bits)),
        high_(static_cast<std::int64_t>(bits >> 64)),
        sort_(sort),
        is_double_(sort == Sort::real) {}

  // In two words, so that a number needs no more than a word's alignment.
  std::uint64_t low_ = 0;
  std::int64_t high_ = 0;
  Sort sort_ = Sort::integer;
  bool is_double_ = false;  ///< `low_` has its bits.
};

/// The sort of a result of two numbers: a bool gives way to an integer, and that to a real.
constexpr Number::Sort wider(Number::Sort a, Number::Sort b) {
  return a == Number::Sort::boolean || b == Number::Sort::real ? b : a;
}

std::string to_string(Number number);

}  // namespace kiln::ir
