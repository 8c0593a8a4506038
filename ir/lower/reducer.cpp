#include "ir/lower/reducer.hpp"

#include <algorithm>
#include <utility>

namespace kiln::ir {

std::vector<ValueId*> Frame::state(bool around_runs) {
  std::vector<ValueId*> state;
  for (auto& results : accumulators) {
    for (Accumulator& accumulator : results) accumulator.list_state(state, around_runs);
  }
  return state;
}

void Frame::end_run() {
  for (auto& results : accumulators) {
    for (Accumulator& accumulator : results) accumulator.end_run();
  }
}

Reducer::Reducer(ProgramBuilder& builder, Position& position, Accessor& accessor,
                 Evaluator& evaluator, const Stage& stage)
    : builder_(builder),
      position_(position),
      accessor_(accessor),
      evaluator_(evaluator),
      stage_(stage),
      subtotals_(stage.terms.size()) {}

Frame Reducer::start(const Loop& loop) {
  const std::size_t results = position_.copies();
  Frame frame{loop};
  for (const TermId id : loop.reductions) {
    const Term& term = stage_.terms[id];
    Accumulation how = loop.accumulation;
    how.screens &= finds_position(term.reduction) && results == 1 &&
                   term.bound.within(position_.open() | DimSet{loop.dim});
    // Joining would cost a sum of products its fused additions, and `argmax` many selections.
    how.joins_ways &= term.operands.size() == 1 && how.ways > 1;
    if (is_idempotent(term.reduction))
      how.ways = how.screens ? 1 : std::min(how.ways, tuning::kMostExtremeWays);
    const Type type = compute_type(stage_.terms[term.operands[0]].type);
    frame.accumulators.emplace_back(
        results, Accumulator(builder_, term.reduction, type, kind_of(term.type), how));
    subtotals_[id].fold = Accumulator::Fold::none;
  }
  return frame;
}

Accumulator::Item Reducer::element(const Term& reduction, Copy copy) const {
  const auto& operands = reduction.operands;
  return {evaluator_.value(operands[0], copy),
          operands.size() > 1 ? evaluator_.value(operands[1], copy) : -1};
}

void Reducer::feed(Frame& frame, std::size_t reduction, Batch batch) {
  const Loop& loop = frame.loop;
  const TermId id = loop.reductions[reduction];
  const bool is_innermost = stage_.terms[id].bound.within(position_.open());
  const std::size_t unrolled = position_.slots({loop.dim});
  InlineVector<Accumulator::Item, kMaxCopies> screened;
  for (Copy copy = batch.first; copy < batch.end; ++copy) {
    Accumulator& accumulator = frame.accumulators[reduction][copy / unrolled];
    const Accumulator::Item item =
        is_innermost ? element(stage_.terms[id], copy) : subtotals_[id].items[copy];
    if (accumulator.screens() && position_.count(unrolled - 1) == builder_.scalar(stage_.lanes)) {
      screened.push_back(item);
      continue;
    }
    const bool once = !accumulator.is_idempotent();
    const ValueId active = loop.lanes ? position_.active(copy, accumulator.mask_kind(), once) : -1;
    if (loop.lanes && stage_.is_on_gpu()) {
      accumulator.take(copy % unrolled, accumulator.fold_own_lanes(item, active), -1, is_innermost);
    } else {
      accumulator.take(copy % unrolled, item, active, is_innermost);
    }
  }
  if (!screened.empty()) frame.accumulators[reduction][0].take_records(screened);
}

void Reducer::finish(Frame& frame, std::size_t reduction) {
  const TermId id = frame.loop.reductions[reduction];
  std::vector<Accumulator>& accumulators = frame.accumulators[reduction];
  Subtotals& subtotals = subtotals_[id];
  if (frame.loop.lanes || frame.loop.dim == stage_.shared) {
    const Across lanes = stage_.is_on_gpu() ? Across::threads : Across::lanes;
    const Across own = frame.loop.lanes ? lanes : Across::teams;
    subtotals.across = subtotals.fold == Accumulator::Fold::none ? own : Across::threads_and_teams;
    if (subtotals.fold == Accumulator::Fold::none) subtotals.fold = Accumulator::Fold::tree;
    if (frame.loop.accumulation.folds_exactly) subtotals.fold = Accumulator::Fold::exact;
  }
  subtotals.items.clear();
  for (Accumulator& accumulator : accumulators) subtotals.items.push_back(accumulator.total());
  if (stage_.terms[id].bound.meets(position_.open())) return;

  std::vector<ValueId> results;
  results.reserve(subtotals.items.size());
  for (const Accumulator::Item& item : subtotals.items) {
    results.push_back(accumulators[0].finish(item, subtotals.fold, subtotals.across));
  }
  evaluator_.define(id, std::move(results));
}

void Reducer::accumulate(const Store& store, Type type, Copy first) {
  const auto ways = static_cast<int>(std::min(position_.slots(store.combines), kMaxCopies));
  Accumulator accumulator(builder_, store.reduction, type, Kind::none, {.ways = ways});
  std::size_t way = 0;
  for (Copy copy = first; copy < position_.copies(); ++copy) {
    if (position_.first_alike(copy, store.dims - store.combines) != first) continue;
    accumulator.take(way++, {evaluator_.value(store.value, copy)}, -1, true);
  }
  const ValueId held = accessor_.read(store, store.buffer, first);
  if (store.compensation < 0) {
    accumulator.take_last(held);
    accessor_.write(store, store.buffer, first, accumulator.total().value);
    return;
  }
  CompensatedSum total{held, accessor_.read(store, store.compensation, first)};
  total.add(builder_, accumulator.total().value);
  accessor_.write(store, store.buffer, first, total.sum);
  accessor_.write(store, store.compensation, first, total.excess);
}

}  // namespace kiln::ir
