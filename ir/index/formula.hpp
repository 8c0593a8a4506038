#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace kiln::ir {

/// An integer that is a constant, or else the value of one of `Launch::formulas`.
struct Quantity {
  std::int64_t constant = 0;
  int formula = -1;

  [[nodiscard]] bool is_constant() const { return formula < 0; }
  [[nodiscard]] std::int64_t value(std::span<const std::int64_t> formulas) const {
    return is_constant() ? constant : formulas[static_cast<std::size_t>(formula)];
  }
  friend bool operator==(const Quantity&, const Quantity&) = default;
};

/// Integer arithmetic that the host does before a launch, if extents or strides are dynamic.
struct Formula {
  enum class Kind : std::uint8_t {
    extent,  ///< The symbol `a`.
    stride,  ///< The stride of array `a` (the graph's inputs, then its results) on axis `b`.
    sum,
    product,
    quotient,  ///< Rounded up.
    maximum,
    minimum,
    equal,  ///< 1 or 0.
    ring,   ///< The offset of buffer `a` from the workspace, which each band sets anew.
  };
  Kind kind = Kind::extent;
  Quantity a, b;

  friend bool operator==(const Formula&, const Formula&) = default;
};

/// A formula of arithmetic on two values, or nothing if it overflows.
std::optional<std::int64_t> calculate(Formula::Kind kind, std::int64_t a, std::int64_t b) noexcept;

}  // namespace kiln::ir
