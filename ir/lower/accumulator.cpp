#include "ir/lower/accumulator.hpp"

#include <array>
#include <limits>
#include <utility>

#include "ir/lower/values.hpp"

namespace kiln::ir {

void CompensatedSum::add(ProgramBuilder& builder, ValueId term) {
  const Kind kind = builder.kind(term);
  const auto minus = [&](ValueId a, ValueId b) { return builder.emit(Opcode::sub, kind, {a, b}); };
  const ValueId zero = builder.number(kind, 0);
  const ValueId corrected = minus(term, excess);
  const ValueId next = builder.emit(Opcode::add, kind, {sum, corrected});
  const ValueId error = minus(minus(next, sum), corrected);
  // An infinite sum has no error to carry, and would turn into NaN with one.
  const ValueId size = builder.emit(Opcode::and_not, kind, {error, builder.number(kind, -0.0)});
  const ValueId infinity = builder.number(kind, std::numeric_limits<double>::infinity());
  const ValueId finite = builder.emit(Opcode::lt, mask_for(kind), {size, infinity});
  excess = builder.emit(Opcode::select, kind, {finite, error, zero});
  sum = next;
}

Accumulator::Accumulator(ProgramBuilder& builder, Reduction reduction, Type type, Kind kind,
                         Kind position, const Accumulation& how)
    : builder_(&builder),
      reduction_(reduction),
      type_(type),
      kind_(kind),
      position_(position),
      ways_(static_cast<std::size_t>(how.ways)),
      how_(how) {
  if (how.screens) record_ = identity();
}

bool Accumulator::seeks_greatest() const { return info(reduction_).combine == Op::maximum; }

bool Accumulator::tracks_nan() const {
  return is_float(type_) && info(reduction_).state == ReductionInfo::State::extreme;
}

Opcode Accumulator::opcode() const {
  if (info(reduction_).combine == Op::add) return Opcode::add;
  if (info(reduction_).combine == Op::multiply) return Opcode::mul;
  if (uses_sign_bit()) return seeks_greatest() ? Opcode::umax : Opcode::umin;
  return seeks_greatest() ? Opcode::max : Opcode::min;
}

ValueId Accumulator::identity() {
  if (is_total(kind_)) return builder_->constant(kind_, 0);
  return constant_of(*builder_, type_, ir::identity(reduction_, type_));
}

ValueId Accumulator::emit(Opcode opcode, ValueId a, ValueId b) {
  return builder_->emit(opcode, builder_->kind(a), {a, b});
}

ValueId Accumulator::compare(Opcode opcode, ValueId a, ValueId b) {
  return as_mask(*builder_, builder_->emit(opcode, mask_for(builder_->kind(a)), {a, b}),
                 mask_kind());
}

ValueId Accumulator::select(ValueId mask, ValueId a, ValueId b) {
  const Kind kind = builder_->kind(a);
  return builder_->emit(Opcode::select, kind, {as_mask(*builder_, mask, mask_for(kind)), a, b});
}

/// Whether it is strictly more extreme, or either is NaN.
ValueId Accumulator::challenges(ValueId challenger, ValueId holder) {
  const auto [low, high] =
      seeks_greatest() ? std::pair(holder, challenger) : std::pair(challenger, holder);
  if (is_float(type_)) return compare(Opcode::nle, high, low);
  return compare(uses_sign_bit() ? Opcode::ult : Opcode::lt, low, high);
}

/// Whether it is strictly more extreme, NaN being the most extreme of all.
ValueId Accumulator::beats(ValueId challenger, ValueId holder) {
  const ValueId mask = challenges(challenger, holder);
  if (!is_float(type_)) return mask;
  return emit(Opcode::and_not, mask, compare(Opcode::unordered, holder, holder));
}

Accumulator::Item Accumulator::merge(Item a, Item b, bool in_order) {
  if (a.value < 0 || b.value < 0) return a.value < 0 ? b : a;
  if (!finds_position(reduction_)) return {emit(opcode(), a.value, b.value)};
  ValueId wins = beats(b.value, a.value);
  if (!in_order) {
    const ValueId earlier = compare(Opcode::lt, b.second, a.second);
    wins = emit(Opcode::bit_or, wins, emit(Opcode::and_not, earlier, beats(a.value, b.value)));
  }
  const bool has_extremes = !is_float(type_) && !is_wide(kind_);
  return {has_extremes ? emit(opcode(), a.value, b.value) : select(wins, b.value, a.value),
          select(wins, b.second, a.second)};
}

void Accumulator::take(std::size_t way, Item item, ValueId active, bool in_order) {
  Item& held = ways_[way % ways_.size()];
  if (reduction_ == Reduction::sum && item.second >= 0) {
    if (held.value >= 0 && active < 0 && builder_->machine().fma) {
      held.value = builder_->emit(Opcode::fma, kind_, {item.value, item.second, held.value});
      return;
    }
    item = {emit(Opcode::mul, item.value, item.second)};
  }
  item.value = only(active, item.value);
  if (tracks_nan()) watch_for_nan(item.value);
  held = merge(held, item, in_order);
}

Accumulator::Item Accumulator::fold_own_lanes(Item item, ValueId active) {
  if (reduction_ == Reduction::sum && item.second >= 0)
    item = {emit(Opcode::mul, item.value, item.second)};
  item.value = only(active, item.value);
  const ValueId result = finish(item, Fold::tree, Across::own_lanes);
  return finds_position(reduction_) ? Item{fold_lanes(item.value), result} : Item{result};
}

void Accumulator::take_last(ValueId value) {
  joined_ = join_ways();
  take(0, {value}, -1, true);
}

ValueId Accumulator::only(ValueId active, ValueId value) {
  return active < 0 ? value : select(active, value, identity());
}

ValueId Accumulator::has_reached(std::int64_t extreme) {
  ValueId all = joined_.value;
  for (const Item& way : ways_) {
    if (way.value >= 0) all = all < 0 ? way.value : emit(opcode(), all, way.value);
  }
  return compare(Opcode::eq, all, builder_->constant(kind_, extreme));
}

ValueId Accumulator::any_challenges(std::span<const Item> items) {
  // The extreme of floats would drop NaN, and that of 64 bits takes a comparison anyway.
  const bool compares_each = is_float(type_) || is_wide(kind_);
  ValueId all = -1;
  for (const Item& item : items) {
    const ValueId next = compares_each ? challenges(item.value, record_) : item.value;
    all = all < 0 ? next : emit(compares_each ? Opcode::bit_or : opcode(), all, next);
  }
  return compares_each ? all : challenges(all, record_);
}

void Accumulator::take_records(std::span<Item> items, ValueId origin, bool whole) {
  const bool branches = screens() && whole;
  std::vector<ValueId*> state;
  if (branches) {
    const ValueId any = any_challenges(items);
    list_state(state, false);
    carry(state, [&](std::span<ValueId> values) { builder_->open_branch(any, values); });
  }
  // Neighbours meet first, so no tie needs a look at the positions.
  for (std::size_t distance = 1; distance < items.size(); distance *= 2) {
    for (std::size_t at = 0; at + distance < items.size(); at += 2 * distance) {
      items[at] = merge(items[at], items[at + distance], true);
    }
  }
  if (builder_->known(origin) != 0) items[0].second = emit(Opcode::add, items[0].second, origin);
  take(0, items[0], -1, true);
  if (!branches) return;
  record_ = fold_by(opcode(), ways_[0].value);
  carry(state, [&](std::span<ValueId> values) { builder_->close(values); });
}

void Accumulator::watch_for_nan(ValueId value) {
  if (unwatched_ < 0) {
    unwatched_ = value;
    return;
  }
  const ValueId found = compare(Opcode::unordered, std::exchange(unwatched_, -1), value);
  nan_ = nan_ < 0 ? found : emit(Opcode::bit_or, nan_, found);
}

void Accumulator::settle_nan() {
  if (unwatched_ >= 0) watch_for_nan(unwatched_);
}

void Accumulator::list_state(std::vector<ValueId*>& state, bool around_runs) {
  const auto list = [&](ValueId& value, ValueId start) {
    if (value < 0) value = start;
    state.push_back(&value);
  };
  if (around_runs && cascades()) {
    list(runs_.sum, identity());
    if (how_.compensates) list(runs_.excess, identity());
    return;
  }
  if (how_.joins_ways) joined_ = join_ways();
  for (Item& way : how_.joins_ways ? std::span(&joined_, 1) : std::span(ways_)) {
    list(way.value, identity());
    if (finds_position(reduction_)) list(way.second, builder_->constant(position_, 0));
  }
  settle_nan();
  if (screens()) state.push_back(&record_);
  if (tracks_nan()) list(nan_, builder_->constant(mask_kind(), 0));
}

void Accumulator::end_run() {
  if (!cascades()) return;
  const ValueId run = join_ways().value;
  if (how_.compensates) {
    runs_.add(*builder_, run);
  } else {
    runs_.sum = emit(Opcode::add, runs_.sum, run);
  }
}

/// Empties the ways. They are combined as a tree, and what was joined before comes last.
Accumulator::Item Accumulator::join_ways() {
  for (std::size_t used = ways_.size(); used > 1; used = (used + 1) / 2) {
    for (std::size_t way = 0; way < used / 2; ++way) {
      ways_[way] = merge(ways_[way], std::exchange(ways_[way + (used + 1) / 2], {}), false);
    }
  }
  return merge(std::exchange(joined_, {}), std::exchange(ways_[0], {}), false);
}

Accumulator::Item Accumulator::total() {
  Item total = join_ways();
  if (total.value >= 0 && runs_.excess >= 0)
    total.value = emit(Opcode::sub, total.value, runs_.excess);
  total = merge(total, {runs_.sum}, false);
  // A lone vector has met no `max` or `min`, so it still has its NaNs.
  if (nan_ < 0 && unwatched_ == total.value) unwatched_ = -1;
  settle_nan();
  if (nan_ >= 0) total.value = select(nan_, quiet_nan(), total.value);
  return total;
}

ValueId Accumulator::fold_by(Opcode opcode, ValueId value) {
  const Kind kind = builder_->kind(value);
  return builder_->emit(Opcode::fold, is_total(kind) ? integer_for(kind) : kind, {value},
                        static_cast<std::int64_t>(opcode), static_cast<int>(across_));
}

ValueId Accumulator::fold_lanes(ValueId value) {
  std::array folded{fold_by(opcode(), value)};
  if (!is_float(type_) || !is_idempotent() || builder_->machine().gpu) return folded[0];
  builder_->open_branch(compare(Opcode::unordered, value, value), folded);
  folded[0] = quiet_nan();
  builder_->close(folded);
  return folded[0];
}

/// Adding and subtracting a large number parts each lane into leading bits, whose sum is exact, and
/// a rest that is too small for its errors to show (Rump, Ogita and Oishi, 2008).
ValueId Accumulator::sum_lanes_exactly(ValueId value) {
  if (builder_->machine().gpu && kind_ == Kind::f32) {  // Too many lanes to leave leading bits.
    const ValueId wide = builder_->emit(Opcode::convert, Kind::f64, {value});
    return builder_->emit(Opcode::convert, kind_, {fold_by(Opcode::add, wide)});
  }
  const auto number = [&](double constant) { return builder_->number(kind_, constant); };
  const int teams = builder_->machine().gpu ? kMostSharingThreads : 1;
  const ValueId size = emit(Opcode::and_not, value, number(-0.0));
  const ValueId large =
      emit(Opcode::mul, fold_by(Opcode::max, size), number(2.0 * builder_->lanes() * teams));
  const ValueId rounded = emit(Opcode::sub, emit(Opcode::add, value, large), large);
  // Near overflow there are no leading bits, and the rest is all.
  const ValueId is_finite = compare(Opcode::eq, emit(Opcode::sub, rounded, rounded), number(0));
  const ValueId leading = select(is_finite, rounded, number(0));
  const ValueId exact = fold_lanes(leading);
  return emit(Opcode::add, exact, fold_lanes(emit(Opcode::sub, value, leading)));
}

ValueId Accumulator::finish(Item total, Fold fold, Across across) {
  across_ = across;
  if (fold == Fold::none) return finds_position(reduction_) ? total.second : total.value;
  if (fold == Fold::exact && cascades()) return sum_lanes_exactly(total.value);
  if (!finds_position(reduction_)) return fold_lanes(total.value);
  // The least position among the lanes that hold the extreme. If any holds NaN, none equals it.
  ValueId wins = compare(Opcode::eq, total.value, fold_lanes(total.value));
  if (is_float(type_))
    wins = emit(Opcode::bit_or, wins, compare(Opcode::unordered, total.value, total.value));
  const ValueId never = builder_->constant(position_, INT64_MAX >> (64 - 8 * size_of(position_)));
  return fold_by(Opcode::min, select(wins, total.second, never));
}

}  // namespace kiln::ir
