#include "ir/lower/evaluator.hpp"

#include <algorithm>

#include "ir/lower/accumulator.hpp"
#include "ir/lower/invariance.hpp"

namespace kiln::ir {

Evaluator::Evaluator(ProgramBuilder& builder, Position& position, Accessor& accessor,
                     const Stage& stage, Accuracy accuracy)
    : builder_(builder),
      position_(position),
      accessor_(accessor),
      stage_(stage),
      accuracy_(accuracy),
      subroutines_(builder, position.plan(), stage),
      is_number_(find_numbers(position.plan(), stage)),
      values_(stage.terms.size()),
      kept_in_registers_(stage.keeps.size()) {}

Evaluator::Copies Evaluator::new_copies(TermId term, Batch batch) const {
  Copies copies;
  for (Copy copy = batch.first; copy < batch.end; ++copy) {
    if (position_.first_alike(copy, stage_.terms[term].free) == copy) copies.push_back(copy);
  }
  return copies;
}

void Evaluator::run(const Step& step, Batch batch) {
  const Term& term = stage_.terms[step.term];
  const Copies copies = new_copies(step.term, batch);
  if (copies.empty()) return;
  std::vector<ValueId>& values = values_[step.term];
  if (batch.first == 0) values.resize(position_.slots(term.free));
  const Value mapped = step.keep < 0 && term.kind == TermKind::map ? map(term, copies) : Value{};
  for (std::size_t at = 0; at < copies.size(); ++at) {
    const std::size_t slot = position_.slot(copies[at], term.free);
    if (step.keep < 0) {
      values[slot] = term.kind == TermKind::map ? mapped[at] : compute(term, copies[at]);
    } else if (const Keep& keep = stage_.keeps[step.keep]; keep.in_registers) {
      values[slot] = kept_in_registers_[step.keep][slot];
    } else {
      values[slot] = accessor_.read(keep, copies[at]);
    }
  }
}

void Evaluator::fill(int keep, Batch batch) {
  const Keep& kept = stage_.keeps[keep];
  if (kept.in_registers) {
    kept_in_registers_[keep] = values_[kept.term];
    return;
  }
  for (const Copy copy : new_copies(kept.term, batch))
    accessor_.write(kept, copy, value(kept.term, copy));
}

Value Evaluator::map(const Term& term, const Copies& copies) {
  InlineVector<Value, 3> operands;
  InlineVector<math::Range, 3> ranges;
  for (const TermId operand : term.operands) {
    Value bundle{&builder_, {}};
    for (const Copy copy : copies) bundle.copies.push_back(value(operand, copy));
    if (std::ranges::count(bundle.copies, bundle[0]) == std::ssize(copies))
      bundle.copies = {bundle[0]};
    operands.push_back(bundle);
    ranges.push_back(stage_.terms[operand].range);
  }
  const TermId last = term.operands.back();
  const math::Call call{.op = term.op,
                        .result = term.type,
                        .operand = term.operand_type,
                        .accuracy = accuracy_,
                        .ranges = ranges,
                        .last_is_number = is_number_[last],
                        .last_is_steady = is_steady(stage_.terms[last], term, stage_)};
  return subroutines_.apply(call, operands);
}

ValueId Evaluator::compute(const Term& term, Copy copy) {
  switch (term.kind) {
    case TermKind::constant:
      return constant_of(builder_, term.type, term.immediate);
    case TermKind::index:
      return index(term, copy);
    case TermKind::load:
      return accessor_.load(term, copy, term.operands.empty() ? -1 : value(term.operands[0], copy));
    case TermKind::check:
      return check(term, copy);
    case TermKind::checked:
      return value(term.operands[0], copy);
    default:
      internal_error("a reduction is needed before its loop has run");
  }
}

ValueId Evaluator::index(const Term& term, Copy copy) {
  const Kind kind = kind_of(term.type);
  const auto splat = [&](ValueId scalar) { return builder_.emit(Opcode::splat, kind, {scalar}); };
  const Affine::Part step = term.affine.along(position_.lane());
  const Address sum = position_.address(builder_.scalar(0), term.affine, copy);
  ValueId result = position_.ramp(kind, sum.displacement, step.formula < 0 ? step.coefficient : 0);
  const auto add = [&](ValueId addend) {
    if (builder_.known(addend) == 0) return;
    result =
        builder_.known(result) == 0 ? addend : builder_.emit(Opcode::add, kind, {result, addend});
  };
  if (step.formula >= 0) {
    add(builder_.emit(Opcode::mul, kind,
                      {position_.ramp(kind, 0, 1), splat(position_.stride(step))}));
  }
  ValueId first = sum.base;
  if (sum.index >= 0) {
    first = position_.scalar(Opcode::add, first,
                             position_.scalar(Opcode::mul, sum.index, builder_.scalar(sum.scale)));
  }
  add(splat(first));
  return result;
}

ValueId Evaluator::check(const Term& term, Copy copy) {
  const Kind kind = kind_of(term.type);
  const Kind mask = mask_for(kind);
  const ValueId zero = builder_.constant(kind, 0);
  const ValueId length = value(term.operands[1], copy);
  ValueId index = value(term.operands[0], copy);
  const math::Range& range = stage_.terms[term.operands[0]].range;
  if (range.low >= 0 && range.high < stage_.terms[term.operands[1]].range.low) return index;
  if (is_signed(term.operand_type) && range.low < 0) {
    const ValueId from_end = builder_.emit(Opcode::lt, mask, {index, zero});
    index = builder_.emit(Opcode::add, kind,
                          {index, builder_.emit(Opcode::select, kind, {from_end, length, zero})});
  }
  const ValueId inside = builder_.emit(Opcode::ult, mask, {index, length});
  const ValueId active = term.free.has(position_.lane()) ? position_.active(copy, mask, false) : -1;
  builder_.fail_if(builder_.emit(Opcode::and_not, mask,
                                 {active < 0 ? builder_.constant(mask, -1) : active, inside}));
  return builder_.emit(Opcode::select, kind, {inside, index, zero});
}

}  // namespace kiln::ir
