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

void fetch_next_strip(Prefetch access, std::int64_t bytes, Path loops, Draft& draft) {
  const Stage& stage = draft.stage();
  const auto turns = [&](const Loop* loop) {
    return divide_up(stage.nominal_length(loop->dim), loop == loops.back() ? 1 : loop->unroll);
  };
  std::int64_t steps = 1;
  for (const Loop* loop : loops) steps *= turns(loop);
  std::int64_t share = divide_up(bytes, steps);
  access.lines = divide_up(share * stage.step_of(*loops.back()), kCacheLine);
  access.address.constant += bytes;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    access.address.remove((*loop)->dim);
    access.address.add(
        {(*loop)->dim, -1, loop == loops.rbegin() ? share : share / (*loop)->unroll});
    share *= turns(*loop);
  }
  draft.apply(FetchAhead{loops.back()->id, access});
}

}  // namespace kiln::ir
