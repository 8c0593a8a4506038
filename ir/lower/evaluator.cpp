#include "ir/lower/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "ir/lower/invariance.hpp"
#include "ir/lower/values.hpp"
#include "ir/math/control.hpp"
#include "ir/plan/terms.hpp"
#include "ir/plan/word_loads.hpp"

namespace kiln::ir {
namespace {

bool is_light(const Stage& stage) {
  int cost = 0;
  for (const Term& term : stage.terms) cost += term.kind == TermKind::map ? info(term.op).cost : 0;
  return cost <= tuning::kLightStageCost;
}

}  // namespace

Evaluator::Evaluator(ProgramBuilder& builder, Position& position, Accessor& accessor,
                     const Stage& stage, Accuracy accuracy)
    : builder_(builder),
      position_(position),
      accessor_(accessor),
      stage_(stage),
      accuracy_(accuracy),
      subroutines_(builder, position.plan(), stage),
      scanner_(builder, position, accessor, stage),
      is_number_(find_numbers(position.plan(), stage)),
      is_light_(is_light(stage)),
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
  Value together;  // Maps and checks make all their copies at once, to share rare branches.
  if (step.keep < 0 && term.kind == TermKind::map) together = map(term, copies);
  if (step.keep < 0 && term.kind == TermKind::check) together = check(term, copies);
  for (std::size_t at = 0; at < copies.size(); ++at) {
    const std::size_t slot = position_.slot(copies[at], term.free);
    if (step.state >= 0) {
      InlineVector<ValueId, 3> operands;
      for (const TermId operand : term.operands) operands.push_back(value(operand, copies[at]));
      values[slot] = scanner_.step(step, copies[at], operands);
    } else if (step.keep < 0) {
      values[slot] = together.copies.empty() ? compute(term, copies[at]) : together[at];
    } else if (const Keep& keep = stage_.keeps[step.keep]; keep.in_registers) {
      values[slot] =
          kept_in_registers_[step.keep][position_.slot_in_any_nest(copies[at], term.free)];
    } else {
      values[slot] = accessor_.read(keep, copies[at]);
    }
  }
}

ValueId Evaluator::extreme(TermId id, Opcode which) {
  const Term& term = stage_.terms[id];
  if (term.kind == TermKind::constant) return builder_.scalar(term.immediate);
  ValueId all = value(id, 0);
  const Kind kind = builder_.kind(all);
  for (Copy copy = 1; copy < position_.copies(); ++copy) {
    if (position_.first_alike(copy, term.free) == copy)
      all = builder_.emit(which, kind, {all, value(id, copy)});
  }
  if (term.free.has(position_.lane()))
    all = builder_.emit(Opcode::fold, kind, {all}, static_cast<std::int64_t>(which));
  return builder_.emit(Opcode::first_lane, Kind::scalar, {all});
}

void Evaluator::fill(int keep, Batch batch) {
  const Keep& kept = stage_.keeps[keep];
  const DimSet dims = stage_.terms[kept.term].free;
  if (kept.in_registers) kept_in_registers_[keep].resize(position_.slots(dims));
  for (const Copy copy : new_copies(kept.term, batch)) {
    if (kept.in_registers) {
      kept_in_registers_[keep][position_.slot_in_any_nest(copy, dims)] = value(kept.term, copy);
    } else {
      accessor_.write(kept, copy, value(kept.term, copy));
    }
  }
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
                        .last_is_steady = is_steady(stage_.terms[last], term, stage_),
                        .is_in_light_stage = is_light_};
  return subroutines_.apply(call, operands);
}

ValueId Evaluator::compute(const Term& term, Copy copy) {
  switch (term.kind) {
    case TermKind::constant:
      return constant_of(builder_, term.type, term.immediate);
    case TermKind::index: {
      const auto [origin, offsets] = index(term, copy);
      return add(offsets, origin);
    }
    case TermKind::load:
      if (picks_bytes(term))
        return accessor_.look_ups().pick_bytes(term, copy, value(term.operands[0], copy));
      if (reads_span(term)) {
        const auto offset = [&](std::size_t at) { return value(term.operands[at], copy); };
        return accessor_.look_ups().read_pixel(term, copy, {offset(0), offset(1), offset(2)});
      }
      return accessor_.load(term, copy, term.operands.empty() ? -1 : value(term.operands[0], copy));
    case TermKind::checked:
    case TermKind::placed:
      return value(term.operands[0], copy);
    default:
      internal_error("a reduction is needed before its loop has run");
  }
}

Evaluator::Index Evaluator::index(const Term& term, Copy copy) {
  const Kind kind = builder_.kind_for(term.type);
  const auto splat = [&](ValueId scalar) { return builder_.emit(Opcode::splat, kind, {scalar}); };
  const Affine::Part step = term.affine.along(position_.lane());
  Address sum = position_.address(builder_.scalar(0), term.affine, copy);
  ValueId offsets = position_.ramp(kind, std::exchange(sum.displacement, 0),
                                   step.formula < 0 ? step.coefficient : 0);
  if (step.formula >= 0) {
    offsets =
        add(offsets, builder_.emit(Opcode::mul, kind,
                                   {position_.ramp(kind, 0, 1), splat(position_.stride(step))}));
  }
  return {splat(position_.pointer(sum)), offsets};
}

ValueId Evaluator::add(ValueId a, ValueId b) {
  if (builder_.known(a) == 0) return b;
  return builder_.known(b) == 0 ? a : builder_.emit(Opcode::add, builder_.kind(a), {a, b});
}

/// All the copies share one rare branch, for indices that count from the end or fail.
Value Evaluator::check(const Term& term, const Copies& copies) {
  using namespace math;  // NOLINT(google-build-using-namespace): for the operators on values
  const Term& wanted = stage_.terms[term.operands[0]];
  const Term& extent = stage_.terms[term.operands[1]];
  const Value length{&builder_, {value(term.operands[1], copies[0])}};
  Value index{&builder_, {}};
  for (const Copy copy : copies) {
    const Value own{&builder_, {value(term.operands[0], copy)}};
    // What the idle lanes of a tail hold obeys no range.
    const ValueId active =
        term.free.has(position_.lane()) ? position_.active(copy, mask_for(own.kind()), false) : -1;
    index.copies.push_back(active < 0 ? own[0] : select({&builder_, {active}}, own, 0)[0]);
  }
  if (!is_proved(wanted, extent)) {
    // An index that all lanes share is mostly used as a scalar, so the branch carries it as one.
    const bool is_shared =
        builder_.machine().all_widths && is_wide(index.kind()) && !term.free.has(position_.lane());
    const auto held = [&] {
      return is_shared ? emit(Opcode::first_lane, {index}, Kind::scalar) : index;
    };
    Value carried = held();
    const bool has_last = extent.kind == TermKind::constant && extent.immediate > 0;
    if_any(has_last ? unsigned_less(extent.immediate - 1, index) : ~unsigned_less(index, length),
           {&carried}, [&] {
             if (is_signed(term.operand_type) && wanted.range.low < 0)
               index = index + select(index < 0, length, 0);
             const Value inside = unsigned_less(index, length);
             const Value outsides = ~inside;
             for (const ValueId outside : outsides.copies) builder_.fail_if(outside);
             index = select(inside, index, 0);
             carried = held();
           });
    index = is_shared ? emit(Opcode::splat, {carried}, Kind::i64) : carried;
  }
  return resize(index, term.range, wanted.type, term.type);
}

}  // namespace kiln::ir
