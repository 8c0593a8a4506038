#include "ir/lower/reducer.hpp"

#include <algorithm>
#include <utility>

#include "ir/plan/costs.hpp"
#include "ir/plan/survey.hpp"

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
  constexpr int kHeavyBody = 12;
  constexpr std::int64_t kLongRow = 4096;
  const std::size_t results = position_.copies();
  Frame frame{loop, std::clamp<std::size_t>(loop.interleave / results, 1, loop.unroll)};
  // A heavy body hides the latency of one accumulator, and needs the registers of the others.
  const bool is_heavy = cost_of_steps(loop, stage_) >= kHeavyBody;
  const Dim& dim = stage_.dims[loop.dim];
  const bool is_long = (dim.is_blocked() ? dim.span : dim.length).constant >= kLongRow;
  for (const TermId id : loop.reductions) {
    const Term& term = stage_.terms[id];
    const bool screens = finds_position(term.reduction) && loop.lanes && is_long && results == 1 &&
                         term.bound.within(position_.open() | DimSet{loop.dim});
    // An extreme takes two instructions a vector, so half the ways hide its latency.
    std::size_t ways = frame.ways;
    if (is_idempotent(term.reduction)) ways = screens ? 1 : std::min<std::size_t>(ways, 4);
    Accumulator accumulator(builder_, term.reduction,
                            compute_type(stage_.terms[term.operands[0]].type), kind_of(term.type),
                            ways, is_heavy && term.operands.size() == 1 ? 1 : ways);
    if (screens) accumulator.start_screening();
    frame.accumulators.emplace_back(results, accumulator);
    subtotals_[id].across_lanes = false;
  }
  return frame;
}

std::optional<std::int64_t> Reducer::run_length(const Frame& frame, std::int64_t turns) const {
  constexpr std::int64_t kTermsOfAWay = 16;
  const Loop& loop = frame.loop;
  const std::int64_t run =
      std::max<std::int64_t>(1, kTermsOfAWay * static_cast<std::int64_t>(frame.ways) / loop.unroll);
  for (std::size_t at = 0; at < loop.reductions.size(); ++at) {
    // A sum that no other loop adds to can afford twice the terms.
    const bool is_only_loop = stage_.terms[loop.reductions[at]].bound.count() == 1;
    if (frame.accumulators[at][0].cascades() && turns > (is_only_loop ? 2 : 1) * run) return run;
  }
  return std::nullopt;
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
    accumulator.take(copy % unrolled, item, active, is_innermost);
  }
  if (!screened.empty()) frame.accumulators[reduction][0].take_records(screened);
}

void Reducer::finish(Frame& frame, std::size_t reduction) {
  const TermId id = frame.loop.reductions[reduction];
  std::vector<Accumulator>& accumulators = frame.accumulators[reduction];
  Subtotals& subtotals = subtotals_[id];
  subtotals.across_lanes |= frame.loop.lanes;
  subtotals.items.clear();
  for (Accumulator& accumulator : accumulators) subtotals.items.push_back(accumulator.total());
  if (stage_.terms[id].bound.meets(position_.open())) return;

  std::vector<ValueId> results;
  results.reserve(subtotals.items.size());
  for (const Accumulator::Item& item : subtotals.items) {
    results.push_back(accumulators[0].finish(item, subtotals.across_lanes));
  }
  evaluator_.define(id, std::move(results));
}

void Reducer::accumulate(const Store& store, Type type, Copy first) {
  Accumulator accumulator(builder_, store.reduction, type, Kind::none, 1, 1);
  for (Copy copy = first; copy < position_.copies(); ++copy) {
    if (position_.first_alike(copy, store.dims - store.combines) != first) continue;
    accumulator.take(0, {evaluator_.value(store.value, copy)}, -1, true);
  }
  const ValueId held = accessor_.read(store, store.buffer, first);
  if (store.compensation < 0) {
    accumulator.take(0, {held}, -1, true);
    accessor_.write(store, store.buffer, first, accumulator.total().value);
    return;
  }
  CompensatedSum total{held, accessor_.read(store, store.compensation, first)};
  total.add(builder_, accumulator.total().value);
  accessor_.write(store, store.buffer, first, total.sum);
  accessor_.write(store, store.compensation, first, total.excess);
}

}  // namespace kiln::ir
