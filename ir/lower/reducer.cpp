#include "ir/lower/reducer.hpp"

#include <algorithm>
#include <utility>

#include "ir/math/arithmetic.hpp"
#include "ir/plan/widths.hpp"

namespace kiln::ir {
namespace {

/// Whether the lanes run along this loop of the reduction, or along one inside it.
bool has_lanes_of(TermId reduction, const Loop& loop) {
  if (std::ranges::count(loop.reductions, reduction) == 0) return false;
  return loop.lanes || std::ranges::any_of(loop.inner, [&](const Loop& inner) {
           return has_lanes_of(reduction, inner);
         });
}

bool sums_bytes(const Term& sum, const Stage& stage) {
  const Term& operand = stage.terms[sum.operands[0]];
  return stage.lane_bytes == 1 && sum.operands.size() == 1 && size_of(operand.type) == 1 &&
         operand.range.low >= 0;
}

}  // namespace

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
    if (takes_records(term, loop)) how.ways = 1;
    const Kind kind = subtotals_[id].kind = kind_of_state(id, loop);
    frame.accumulators.emplace_back(results, Accumulator(builder_, term.reduction, type_of(term),
                                                         kind, builder_.kind_for(term.type), how));
    subtotals_[id].fold = Accumulator::Fold::none;
  }
  return frame;
}

/// Whether the loop feeds positions in order. A GPU's threads each fold their own lanes instead.
bool Reducer::takes_records(const Term& reduction, const Loop& loop) const {
  return finds_position(reduction.reduction) && !stage_.is_on_gpu() &&
         reduction.bound.within(position_.open() | DimSet{loop.dim});
}

/// The type of the values that it combines, which for `argmax` is not its own.
Type Reducer::type_of(const Term& reduction) const {
  return compute_type(finds_position(reduction.reduction) ? stage_.terms[reduction.operands[0]].type
                                                          : reduction.type);
}

/// A sum along the lanes need not keep them apart, so narrow terms go to a total in groups.
Kind Reducer::kind_of_state(TermId id, const Loop& loop) const {
  const Term& term = stage_.terms[id];
  const Kind kind = builder_.kind_for(type_of(term));
  if (term.reduction != Reduction::sum || !is_integer(kind) || size_of(kind) < 4 ||
      stage_.lane_bytes > 2)
    return kind;
  if (!term.bound.has(position_.lane()) && !has_lanes_of(id, loop)) return kind;
  if (sums_bytes(term, stage_)) return is_wide(kind) ? Kind::t64 : Kind::t32;
  const Term& operand = stage_.terms[term.operands[0]];
  const bool sums_halves = size_of(operand.type) <= 2 && holds(Type::i16, operand.range);
  return sums_halves && !is_wide(kind) ? Kind::t32 : kind;
}

ValueId Reducer::operand_as(Type type, TermId operand, Copy copy) {
  const Term& term = stage_.terms[operand];
  const ValueId value = evaluator_.value(operand, copy);
  return is_integer(type) && term.type != type
             ? math::resize({&builder_, {value}}, term.range, term.type, type)[0]
             : value;
}

Accumulator::Item Reducer::element(const Term& reduction, Copy copy) {
  const Type type = type_of(reduction);
  const ValueId first = operand_as(type, reduction.operands[0], copy);
  if (reduction.operands.size() == 1) return {first};
  if (finds_position(reduction.reduction))
    return {first, evaluator_.value(reduction.operands[1], copy)};
  const ValueId second = operand_as(type, reduction.operands[1], copy);
  if (is_float(type)) return {first, second};
  return {builder_.emit(Opcode::mul, builder_.kind(first), {first, second})};
}

ValueId Reducer::total_of_lanes(const Term& sum, Kind kind, Copy copy) {
  const bool tallies = sums_bytes(sum, stage_);
  Value terms{&builder_, {operand_as(tallies ? Type::u8 : Type::i16, sum.operands[0], copy)}};
  const ValueId active = position_.active(copy, mask_for(terms.kind()), true);
  if (active >= 0) terms = math::select({&builder_, {active}}, terms, 0);
  if (tallies) return builder_.emit(Opcode::tally, kind, {terms[0]});
  const ValueId factors = sum.operands.size() > 1 ? operand_as(Type::i16, sum.operands[1], copy)
                                                  : builder_.constant(Kind::i16, 1);
  return builder_.emit(Opcode::dot, kind, {terms[0], factors});
}

void Reducer::feed(Frame& frame, std::size_t reduction, Batch batch) {
  const Loop& loop = frame.loop;
  const TermId id = loop.reductions[reduction];
  const Term& term = stage_.terms[id];
  const bool is_innermost = term.bound.within(position_.open());
  if (takes_records(term, loop)) return feed_records(frame, reduction, batch);
  const std::size_t unrolled = position_.slots({loop.dim});
  const Kind kind = subtotals_[id].kind;
  const auto item_of = [&](Copy copy) -> Accumulator::Item {
    if (!is_innermost) return subtotals_[id].items[copy];
    if (is_total(kind)) return {total_of_lanes(term, kind, copy)};
    return element(term, copy);
  };
  for (Copy copy = batch.first; copy < batch.end; ++copy) {
    Accumulator& accumulator = frame.accumulators[reduction][copy / unrolled];
    const Accumulator::Item item = item_of(copy);
    const bool once = !accumulator.is_idempotent();
    const ValueId active =
        loop.lanes && !is_total(kind) ? position_.active(copy, accumulator.mask_kind(), once) : -1;
    if (loop.lanes && stage_.is_on_gpu()) {
      accumulator.take(copy % unrolled, accumulator.fold_own_lanes(item, active), -1, is_innermost);
    } else {
      accumulator.take(copy % unrolled, item, active, is_innermost);
    }
  }
}

/// The copies of one result compete among themselves first, with positions that are constants.
void Reducer::feed_records(Frame& frame, std::size_t reduction, Batch batch) {
  const Term& term = stage_.terms[frame.loop.reductions[reduction]];
  const Term& position = stage_.terms[term.operands[1]];
  const std::size_t unrolled = position_.slots({frame.loop.dim});
  const bool whole = position_.count(unrolled - 1) == builder_.scalar(stage_.lanes);
  const auto place_of = [&](Copy copy) -> Evaluator::Index {
    if (position.kind == TermKind::index) return evaluator_.index(position, copy);
    return {builder_.constant(builder_.kind_for(position.type), 0),
            evaluator_.value(term.operands[1], copy)};
  };
  for (Copy copy = batch.first; copy < batch.end;) {
    const std::size_t result = copy / unrolled;
    Accumulator& accumulator = frame.accumulators[reduction][result];
    const ValueId origin = place_of(copy).origin;
    InlineVector<Accumulator::Item, kMaxCopies> items;
    for (; copy < batch.end && copy / unrolled == result; ++copy) {
      const Evaluator::Index place = place_of(copy);
      if (place.origin != origin) break;
      const ValueId active =
          frame.loop.lanes ? position_.active(copy, accumulator.mask_kind(), false) : -1;
      items.push_back(
          {accumulator.only(active, evaluator_.value(term.operands[0], copy)), place.offsets});
    }
    accumulator.take_records(items, origin, whole);
  }
}

ValueId Reducer::decided(Frame& frame) {
  const Term& term = stage_.terms[frame.loop.reductions[0]];
  const math::Range& range = stage_.terms[term.operands[0]].range;
  const double extreme = info(term.reduction).combine == Op::maximum ? range.high : range.low;
  return frame.accumulators[0][0].has_reached(static_cast<std::int64_t>(extreme));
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
  Accumulator accumulator(builder_, store.reduction, type, builder_.kind_for(type), Kind::none,
                          {.ways = ways});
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
