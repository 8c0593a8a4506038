#include "ir/plan/alignment.hpp"

#include <algorithm>

namespace kiln::ir {

std::vector<std::uint8_t> argument_alignments(const Plan& plan) {
  std::vector<std::uint8_t> alignments(plan.arrays + Launch::kFirstFormula, kWidestAccess);
  for (int array = 0; array < plan.arrays; ++array)
    alignments[array] = plan.buffers[array].alignment;
  const auto of = [&](Quantity quantity) -> std::int64_t {
    return quantity.is_constant()
               ? alignment_of(quantity.constant)
               : alignments[plan.arrays + Launch::kFirstFormula + quantity.formula];
  };
  for (const Formula& formula : plan.launch.formulas) {
    using enum Formula::Kind;
    std::int64_t factor = 1;
    if (formula.kind == stride) factor = alignments[formula.a.constant];
    if (formula.kind == product) factor = of(formula.a) * of(formula.b);
    if (formula.kind == sum || formula.kind == maximum)
      factor = std::min(of(formula.a), of(formula.b));
    alignments.push_back(alignment_of(factor));
  }
  return alignments;
}

}  // namespace kiln::ir
