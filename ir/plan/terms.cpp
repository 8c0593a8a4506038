#include "ir/plan/terms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace kiln::ir {

TermId TermBuilder::add(Term term) {
  term.free |= term.affine.dims();
  term.free = stage_.with_counters(term.free);
  std::uint64_t hash = mix(term.affine.hash(), static_cast<std::uint64_t>(term.immediate));
  hash = mix(hash, static_cast<std::uint64_t>(term.op) << 32U | static_cast<unsigned>(term.buffer));
  for (const TermId operand : term.operands) {
    term.free |= terms_[operand].free;
    hash = mix(hash, static_cast<std::uint64_t>(operand));
  }
  term.free -= term.bound;
  const math::Range proved = range_of(term);
  term.range = {std::max(proved.low, term.range.low), std::min(proved.high, term.range.high),
                proved.nan};
  const auto fresh = static_cast<TermId>(terms_.size());
  const TermId id = known_.intern(hash, fresh, [&](TermId other) { return terms_[other] == term; });
  if (id == fresh) terms_.push_back(std::move(term));
  return id;
}

math::Range TermBuilder::range_of(const Term& term) const {
  if (term.kind == TermKind::checked) return terms_[term.operands[0]].range;
  if (term.kind == TermKind::constant && is_float(term.type)) {
    const auto value = std::bit_cast<double>(term.immediate);
    if (!std::isnan(value)) return {value, value, false};
  } else if (term.kind == TermKind::constant && std::in_range<std::int32_t>(term.immediate) &&
             (term.immediate >= 0 || is_signed(term.type))) {
    return {static_cast<double>(term.immediate), static_cast<double>(term.immediate), false};
  }
  if (term.kind == TermKind::reduce && is_integer(term.type)) return range_of_reduction(term);
  if (term.kind == TermKind::check) {
    const math::Range& index = terms_[term.operands[0]].range;
    const double last = terms_[term.operands[1]].range.high - 1;
    return {0, std::max(index.low < 0 ? last : std::min(index.high, last), 0.0), false};
  }
  if (term.kind != TermKind::map) return math::range_of(term.type);

  InlineVector<math::Range, 3> operands;
  for (const TermId operand : term.operands) operands.push_back(terms_[operand].range);
  // The loosest tier, so that the range holds in every one.
  math::Range range =
      math::range_of({term.op, term.type, term.operand_type, Accuracy::coarse, operands});
  if (term.op == Op::multiply && is_float(term.type) && term.operands[0] == term.operands[1]) {
    range.low = std::max(range.low, 0.0);
  }
  return range;
}

math::Range TermBuilder::range_of_reduction(const Term& term) const {
  const math::Range all = math::range_of(term.type);
  for (const DimId dim : term.bound) {
    if (stage_.dims[dim].is_dynamic()) return all;
  }
  const math::Range& each = terms_[term.operands[0]].range;
  // An extreme is one of the elements, except that an empty piece gives the identity.
  if (info(term.reduction).state == ReductionInfo::State::extreme && stage_.pieces == 0)
    return each;
  if (term.reduction != Reduction::sum || term.operands.size() > 1) return all;
  const double count = stage_.nominal_size(term.bound);
  const math::Range total{count * std::min(each.low, 0.0), count * std::max(each.high, 0.0), false};
  return contains(all, total) && contains(math::range_of(Type::i32), total) ? total : all;
}

/// Whether the addend is a narrow integer made wide, of which even the whole sum fits in 32 bits.
bool TermBuilder::sum_fits_i32(const Term& addend, DimSet bound) const {
  if (!addend.is_map(Op::promote) || !is_integer(addend.type) || size_of(addend.type) < 8)
    return false;
  for (const DimId dim : bound) {
    if (stage_.dims[dim].is_dynamic()) return false;
  }
  return std::max(-addend.range.low, addend.range.high) * stage_.nominal_size(bound) < 0x1p31;
}

TermId TermBuilder::constant(Type type, std::int64_t bits) {
  return add({.kind = TermKind::constant, .type = compute_type(type), .immediate = bits});
}

TermId TermBuilder::map(Op op, Type type, std::initializer_list<TermId> operands) {
  return add({.kind = TermKind::map,
              .type = type,
              .op = op,
              .operand_type = compute_type(terms_[*std::rbegin(operands)].type),
              .operands = operands});
}

TermId TermBuilder::cast(TermId value, Type type) {
  return terms_[value].type == type ? value : map(Op::cast, type, {value});
}

TermId TermBuilder::promote(TermId value, Type type) {
  if (compute_type(terms_[value].type) == compute_type(type)) return value;
  return map(Op::promote, compute_type(type), {value});
}

TermId TermBuilder::index(const Affine& position, Type type) {
  if (position.parts.empty()) return constant(type, position.constant);
  if (!position.has_terms())
    return add({.kind = TermKind::index, .type = type, .affine = position});
  Affine rest = position;
  const Affine::Part last = rest.parts.back();
  rest.parts.pop_back();
  TermId product = map(Op::cast, type, {last.variable - Affine::kFirstTerm});
  if (!last.steps_by(1)) {
    Affine factor;
    factor.add({Affine::kOne, last.formula, last.coefficient});
    product = map(Op::multiply, type, {product, index(factor, type)});
  }
  return rest == Affine{} ? product : map(Op::add, type, {product, index(rest, type)});
}

TermId TermBuilder::load(BufferId id, const Buffer& buffer, const Affine& address,
                         const math::Range& range) {
  Term term{.kind = TermKind::load,
            .type = buffer.element,
            .range = range,
            .buffer = id,
            .affine = address};
  Affine looked_up;
  for (; term.affine.has_terms(); term.affine.parts.pop_back()) {
    looked_up.add(term.affine.parts.back());
  }
  if (looked_up.parts.size() == 1 && looked_up.parts[0].formula < 0) {
    term.operands = {looked_up.parts[0].variable - Affine::kFirstTerm};
    term.immediate = looked_up.parts[0].coefficient;
  } else if (!looked_up.parts.empty()) {
    term.operands = {index(looked_up, Type::i64)};
    term.immediate = 1;
  }
  return add(std::move(term));
}

TermId TermBuilder::reduce(Reduction reduction, const InlineVector<TermId, 3>& operands,
                           DimSet bound, DimSet free, int depth) {
  const Type type = compute_type(terms_[operands.back()].type);
  if (reduction == Reduction::sum && !bound.empty() && sum_fits_i32(terms_[operands[0]], bound)) {
    const TermId narrow = promote(terms_[operands[0]].operands[0], Type::i32);
    return map(Op::cast, type, {reduce(reduction, {narrow}, bound, free)});
  }
  if (!bound.empty()) {
    return add({.kind = TermKind::reduce,
                .type = type,
                .reduction = reduction,
                .depth = depth,
                .operands = operands,
                .free = free,
                .bound = bound});
  }
  if (operands.size() == 1 || finds_position(reduction)) return operands.back();
  return map(Op::multiply, type, {operands[0], operands[1]});
}

TermId TermBuilder::combine(Reduction reduction, TermId a, TermId b) {
  return map(info(reduction).combine, compute_type(terms_[a].type), {a, b});
}

bool may_stop_early(const Loop& loop, const Stage& stage) {
  if (!loop.lanes || loop.reductions.empty() || !loop.inner.empty() || !loop.stores.empty() ||
      !loop.keeps.empty())
    return false;
  const Term& first = stage.terms[loop.reductions[0]];
  const auto is_alike = [&](TermId id) {
    const Term& term = stage.terms[id];
    return term.operands[0] == first.operands[0] &&
           info(term.reduction).combine == info(first.reduction).combine;
  };
  // A bad index must fail the call wherever it stands, and a scan must keep all its states.
  const auto checks = [&](const Step& step) {
    return stage.terms[step.term].kind == TermKind::check || step.state >= 0;
  };
  const Term& operand = stage.terms[first.operands[0]];
  return is_idempotent(first.reduction) && is_integer(operand.type) && size_of(operand.type) < 8 &&
         std::ranges::all_of(loop.reductions, is_alike) && std::ranges::none_of(loop.steps, checks);
}

Affine address_of(const Buffer& buffer, const Index& index) {
  Affine address;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    address.add(index[axis], buffer.strides[axis]);
  }
  return address;
}

void drop_unused_terms(Stage& stage) {
  std::vector<TermId> roots;
  roots.reserve(stage.stores.size());
  for (const Store& store : stage.stores) roots.push_back(store.value);
  for (const TermId bound : stage.live.bounds) roots.push_back(bound);
  std::vector<TermId> renamed(stage.terms.size());
  std::vector<Term> used;
  used.reserve(stage.terms.size());
  TermWalker(stage.terms)
      .walk(
          roots, [](TermId) { return true; },
          [&](TermId id) {
            renamed[id] = static_cast<TermId>(used.size());
            used.push_back(std::move(stage.terms[id]));
            for (TermId& operand : used.back().operands) operand = renamed[operand];
          });
  stage.terms = std::move(used);
  for (Store& store : stage.stores) store.value = renamed[store.value];
  for (TermId& bound : stage.live.bounds) bound = renamed[bound];
}

DimSet dims_in_use(const Stage& stage) {
  DimSet used = stage.parallel;
  for (const Store& store : stage.stores) used |= store.dims;
  for (const Term& term : stage.terms) used |= term.bound;
  return used;
}

void drop_unused_dims(Stage& stage) {
  const DimSet used = dims_in_use(stage);
  std::erase_if(stage.order, [&](DimId dim) { return !used.has(dim); });
}

}  // namespace kiln::ir
