#include "ir/plan/launch.hpp"

namespace kiln::ir {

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
