#include "ir/policy/accesses.hpp"

#include <cstdlib>

namespace kiln::ir {

std::vector<Prefetch> distant_accesses(const Loop& loop, const Draft& draft) {
  const Stage& stage = draft.stage();
  std::vector<Prefetch> accesses;
  const auto add = [&](BufferId buffer, const Affine& address, bool for_writing) {
    const double bytes =
        stage.nominal_size(address.dims()) * size_of(draft.buffers()[buffer].element);
    if (2 * bytes > static_cast<double>(draft.machine().l2_bytes))
      accesses.push_back({buffer, address, for_writing});
  };
  for (const Step& step : loop.steps) {
    const Term& term = stage.terms[step.term];
    if (step.keep < 0 && term.is_plain_load() && term.period == 0)
      add(term.buffer, term.affine, false);
  }
  for (const int id : loop.stores) {
    const Store& store = stage.stores[id];
    if (!store.streams && !store.is_partial()) add(store.buffer, store.address, true);
  }
  return accesses;
}

bool is_dense_along(const Prefetch& access, DimId dim) {
  const Affine::Part step = access.address.along(dim);
  return step.formula < 0 && step.coefficient != 0 &&
         std::abs(step.coefficient) <= tuning::kDenseStep;
}

}  // namespace kiln::ir
