#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/index/formula.hpp"
#include "ir/interner.hpp"
#include "ir/shape.hpp"
#include "ir/tuning.hpp"

namespace kiln::ir {

/// Arithmetic on sizes. It is done at once on constants, and else left to the launch as a formula.
class Quantities {
 public:
  Quantity extent(Extent extent);
  /// The inverse of that, which makes a symbol of the planner's own for a formula.
  static Extent as_extent(Quantity quantity);
  Quantity stride(int array, int axis) { return formula({Formula::Kind::stride, {array}, {axis}}); }
  Quantity ring(int buffer) { return formula({Formula::Kind::ring, {buffer}, {}}); }
  Quantity sum(Quantity a, Quantity b);
  Quantity product(Quantity a, Quantity b);
  /// Rounded up.
  Quantity quotient(Quantity a, Quantity b);
  Quantity maximum(Quantity a, Quantity b) { return combine(Formula::Kind::maximum, a, b); }
  Quantity minimum(Quantity a, Quantity b) { return combine(Formula::Kind::minimum, a, b); }
  /// 1 or 0.
  Quantity equal(Quantity a, Quantity b) { return combine(Formula::Kind::equal, a, b); }
  Quantity round_up(Quantity a, std::int64_t unit) { return product(quotient(a, {unit}), {unit}); }

  /// Notes that a formula may shrink as a call's lengths grow, but stays within one that does not.
  void bound(Quantity formula, Quantity most) { bounds_.emplace(formula.formula, most); }
  /// A size that is enough for this call, and for all with shorter lengths.
  Quantity with_room_for_shorter(Quantity size);

  [[nodiscard]] const std::vector<Formula>& formulas() const { return formulas_; }

 private:
  Quantity combine(Formula::Kind kind, Quantity a, Quantity b);
  Quantity formula(const Formula& formula);

  std::vector<Formula> formulas_;
  Interner known_;
  std::map<int, Quantity> bounds_;
};

/// The length to plan for.
constexpr std::int64_t nominal(Extent extent) {
  return extent.is_symbolic() ? tuning::kTypicalLength : extent.length();
}

inline double nominal_size(const Shape& shape) {
  double size = 1;
  for (const Extent extent : shape) size *= static_cast<double>(nominal(extent));
  return size;
}

// These three are for a positive `b`, and only the first for a negative `a`.
constexpr std::int64_t divide_down(std::int64_t a, std::int64_t b) {
  return a / b - (a % b < 0 ? 1 : 0);
}
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t next_multiple(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

}  // namespace kiln::ir
