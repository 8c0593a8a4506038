#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>

#include "ir/op.hpp"
#include "ir/type.hpp"

namespace kiln::ir {

/// A number of no element type, as Python has them. Integers span both `i64` and `u64`.
class Number {
 public:
  /// In the order in which they promote.
  enum class Sort : std::uint8_t { boolean, integer, real };
  __extension__ using Wide = __int128;

  Number() = default;
  static Number of_bool(bool value) { return {Sort::boolean, false, value ? 1U : 0U}; }
  /// Of any C++ integer, or a `Wide` in [-2^63, 2^64).
  static Number of_integer(Wide value) {
    return {Sort::integer, value < 0, static_cast<std::uint64_t>(value)};
  }
  static Number of_real(double value) {
    return {Sort::real, false, std::bit_cast<std::uint64_t>(value)};
  }

  [[nodiscard]] Sort sort() const { return sort_; }
  [[nodiscard]] bool is_real() const { return sort_ == Sort::real; }
  /// Not for a real.
  [[nodiscard]] Wide integer() const {
    return negative_ ? Wide{static_cast<std::int64_t>(bits_)} : Wide{bits_};
  }
  [[nodiscard]] double real() const {
    if (is_real()) return std::bit_cast<double>(bits_);
    return negative_ ? static_cast<double>(static_cast<std::int64_t>(bits_))
                     : static_cast<double>(bits_);
  }

  /// Whether the type takes this number: a float type takes any, the others what they hold exactly.
  [[nodiscard]] bool fits(Type type) const;
  /// As a constant node of a type that it fits holds it, and back.
  [[nodiscard]] std::int64_t to_immediate(Type type) const;
  static Number from_immediate(std::int64_t immediate, Type type);

  /// Compares the bits, so NaN is itself and -0 is not +0.
  friend bool operator==(const Number&, const Number&) = default;

 private:
  Number(Sort sort, bool negative, std::uint64_t bits)
      : bits_(bits), sort_(sort), negative_(negative) {}

  std::uint64_t bits_ = 0;
  Sort sort_ = Sort::integer;
  bool negative_ = false;
};

std::string to_string(Number number);

/// Why arithmetic on numbers has no result, where Python would raise or use a longer integer.
enum class Fault : std::uint8_t { none, overflow, zero_division, negative_shift, negative_power };

/// What an operation gives for operands whose widest sort is `operands`.
Number::Sort result_sort(Op op, Number::Sort operands);

/// Computes an operation that is not `special`, as Python does; one on bits takes no reals.
[[nodiscard]] Fault compute(Op op, std::span<const Number> operands, Number& result) noexcept;

}  // namespace kiln::ir
