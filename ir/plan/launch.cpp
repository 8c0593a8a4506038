#include "ir/plan/launch.hpp"

#include <algorithm>

namespace kiln::ir {

std::optional<std::int64_t> calculate(Formula::Kind kind, std::int64_t a, std::int64_t b) noexcept {
  std::int64_t result = 0;
  switch (kind) {
    case Formula::Kind::sum:
      if (__builtin_add_overflow(a, b, &result)) return std::nullopt;
      return result;
    case Formula::Kind::product:
      if (__builtin_mul_overflow(a, b, &result)) return std::nullopt;
      return result;
    case Formula::Kind::quotient:
      return a / b + (a % b > 0 ? 1 : 0);
    case Formula::Kind::maximum:
      return std::max(a, b);
    default:
      return std::nullopt;
  }
}

bool Launch::evaluate(std::span<const std::int64_t> extents, std::span<const Strides> strides,
                      std::span<std::int64_t> values) const noexcept {
  for (std::size_t at = 0; at < formulas.size(); ++at) {
    const Formula& formula = formulas[at];
    const std::int64_t a = formula.a.value(values);
    const std::int64_t b = formula.b.value(values);
    if (formula.kind == Formula::Kind::extent) {
      values[at] = extents[a];
    } else if (formula.kind == Formula::Kind::stride) {
      values[at] = strides[a][b];
    } else if (const auto value = calculate(formula.kind, a, b)) {
      values[at] = *value;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace kiln::ir
