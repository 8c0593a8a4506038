#include "ir/lower/invariance.hpp"

#include <algorithm>
#include <cstddef>

namespace kiln::ir {

std::vector<bool> find_numbers(const Plan& plan, const Stage& stage) {
  std::vector<bool> numbers(stage.terms.size());
  for (std::size_t id = 0; id < numbers.size(); ++id) {
    const Term& term = stage.terms[id];
    if (term.kind == TermKind::load) {
      numbers[id] = term.buffer < plan.arrays && plan.buffers[term.buffer].strides.empty();
    } else if (term.kind == TermKind::constant || term.kind == TermKind::map) {
      numbers[id] = std::ranges::all_of(term.operands, [&](TermId in) { return numbers[in]; });
    }
  }
  return numbers;
}

bool is_steady(const Term& operand, const Term& user, const Stage& stage) {
  DimSet inside;
  for (auto dim = stage.order.rbegin(); dim != stage.order.rend() && !operand.free.has(*dim);
       ++dim) {
    if (user.free.has(*dim) && !stage.counters.has(*dim)) inside |= {*dim};
  }
  return stage.nominal_size(inside) >= tuning::kVectorsToRepay * stage.lanes;
}

}  // namespace kiln::ir
