#pragma once

#include <cstdint>
#include <vector>

#include "ir/plan/launch.hpp"
#include "ir/shape.hpp"

namespace kiln::ir {

/// Arithmetic on sizes. It is done at once on constants, and else left to the launch as a formula.
class Quantities {
 public:
  Quantity extent(Extent extent);
  Quantity stride(int array, int axis) { return formula({Formula::Kind::stride, {array}, {axis}}); }
  Quantity sum(Quantity a, Quantity b);
  Quantity product(Quantity a, Quantity b);
  /// Rounded up.
  Quantity quotient(Quantity a, Quantity b);
  Quantity maximum(Quantity a, Quantity b) { return combine(Formula::Kind::maximum, a, b); }
  Quantity round_up(Quantity a, std::int64_t unit) { return product(quotient(a, {unit}), {unit}); }

  [[nodiscard]] const std::vector<Formula>& formulas() const { return formulas_; }

 private:
  Quantity combine(Formula::Kind kind, Quantity a, Quantity b);
  Quantity formula(const Formula& formula);

  std::vector<Formula> formulas_;
};

/// The length to plan for: a symbol is taken to be long, but to fit in the cache.
constexpr std::int64_t nominal(Extent extent) {
  constexpr std::int64_t kTypicalLength = 1024;
  return extent.is_symbolic() ? kTypicalLength : extent.length();
}

inline double nominal_size(const Shape& shape) {
  double size = 1;
  for (const Extent extent : shape) size *= static_cast<double>(nominal(extent));
  return size;
}

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

inline constexpr std::int64_t kCacheLine = 64;
/// The cache that loops are shaped for. The true one differs between the cores of some processors,
/// and so must not choose the order of a sum.
inline constexpr double kNominalCache = 512 << 10;

}  // namespace kiln::ir
