// The part of the tape that follows untyped tensors, and replays them in 64 bits.

#include <algorithm>
#include <vector>

#include "ir/lang/tape.hpp"

namespace kiln::ir::lang {
namespace {

/// The operands that a record's values come from, as against a condition or indices.
InlineVector<std::int32_t, 3> value_operands(const Tape::Record& record) {
  const InlineVector<std::int32_t, 3>& all = record.operands;
  if (record.kind == NodeKind::gather) return {all[0]};
  if (record.kind == NodeKind::scatter) return {all[0], all[2]};
  if (record.op == Op::where) return {all[1], all[2]};
  return all;
}

}  // namespace

const Tape::Untyped* Tape::untyped(std::int32_t position) const {
  const std::int32_t at = (*this)[position].untyped;
  return at < 0 ? nullptr : &untyped_[static_cast<std::size_t>(at)];
}

std::optional<math::Range> Tape::exact_range(Tensor tensor) const {
  const Untyped* known = untyped(tensor.position);
  return known != nullptr ? known->range : std::nullopt;
}

std::optional<Tape::Untyped> Tape::classify(const Record& record, Type type) const {
  const bool is_asked_for = record.op == Op::cast || record.op == Op::bitcast;
  if (is_asked_for || (type != Type::i32 && type != Type::f32)) return std::nullopt;
  Untyped made;
  if (record.op == Op::promote &&
      builder_[(*this)[record.operands[0]].node].type == Type::boolean) {
    made.range = {0, 1, false};
    return made;
  }
  for (const std::int32_t operand : value_operands(record)) {
    const Untyped* source = untyped(operand);
    if (source == nullptr) return std::nullopt;
    if (source->misfit) made.misfit = source->misfit;
    made.sources.push_back(operand);
  }
  if (type == Type::i32) made.range = exact_range(record, made);
  return made;
}

std::optional<math::Range> Tape::exact_range(const Record& record, const Untyped& made) const {
  if (record.kind == NodeKind::reduce && !is_idempotent(record.reduction)) return std::nullopt;
  if (record.kind == NodeKind::scan && !is_idempotent(record.reduction)) return std::nullopt;
  if (record.kind == NodeKind::scatter) return std::nullopt;
  InlineVector<math::Range, 3> ranges(record.op == Op::where ? 1 : 0);
  for (const std::int32_t source : made.sources) {
    const std::optional<math::Range>& range = untyped(source)->range;
    if (!range) return std::nullopt;
    ranges.push_back(*range);
  }
  const math::Range range =
      record.kind == NodeKind::map
          ? math::range_of({record.op, Type::i64, Type::i64, Accuracy::precise, ranges})
          : math::Range{std::min(ranges[0].low, ranges.back().low),
                        std::max(ranges[0].high, ranges.back().high), false};
  const math::Range all = math::range_of(Type::i32);
  return range.low >= all.low && range.high <= all.high ? std::optional(range) : std::nullopt;
}

void Tape::refuse_misfit(std::int32_t position) const {
  const Untyped* known = untyped(position);
  if (known != nullptr && known->misfit) throw misfit_error("", *known->misfit, Type::i32);
}

bool Tape::needs_widening(Tensor tensor, Type into) const {
  return is_untyped(tensor) && !exact_range(tensor) && compute_type(into) != tensor.type();
}

NodeId Tape::widened(std::int32_t position) {
  // Without recursion, since a chain may be very long.
  for (std::vector<std::int32_t> stack = {position}; !stack.empty();) {
    const std::int32_t top = stack.back();
    const Untyped& known = *untyped(top);
    const auto* missing = std::ranges::find_if(
        known.sources, [&](std::int32_t source) { return untyped(source)->wide < 0; });
    if (!known.range && missing != known.sources.end()) {
      stack.push_back(*missing);
      continue;
    }
    if (known.wide < 0) {
      const NodeId wide = replay(top);
      untyped_[static_cast<std::size_t>((*this)[top].untyped)].wide = wide;
    }
    stack.pop_back();
  }
  return untyped(position)->wide;
}

/// The record's node in 64 bits, given those of its sources.
NodeId Tape::replay(std::int32_t position) {
  const Record record = (*this)[position];
  const Untyped made = *untyped(position);
  const Shape shape = builder_[record.node].shape;
  const Type type = is_float(builder_[record.node].type) ? Type::f64 : Type::i64;
  if (made.range) return builder_.convert(Op::promote, record.node, type);

  GraphBuilder::Operands operands;
  if (record.kind == NodeKind::map && record.op == Op::where)
    operands.push_back((*this)[record.operands[0]].node);
  for (const std::int32_t source : made.sources) operands.push_back(untyped(source)->wide);
  const auto axis = static_cast<int>(record.immediate);
  switch (record.kind) {
    case NodeKind::input:
      return id(slot({made.step, type}));
    case NodeKind::constant:
      return builder_.constant(made.literal, type, shape);
    case NodeKind::view:
      return builder_.view(operands[0], sources(record), shape);
    case NodeKind::reshape:
      return builder_.reshape(operands[0], shape);
    case NodeKind::gather:
      return builder_.gather(operands[0], (*this)[record.operands[1]].node, axis);
    case NodeKind::concat:
      return builder_.concat(operands[0], operands[1], axis);
    case NodeKind::pad:
      return builder_.pad(operands[0], padding(record), operands.size() > 1 ? operands[1] : -1);
    case NodeKind::reduce:
      return builder_.reduce(record.reduction, operands[0], record.immediate);
    case NodeKind::scan:
      return build_scan(record, operands);
    case NodeKind::scatter:
      return builder_.scatter(operands[0], (*this)[record.operands[1]].node, operands[1], axis,
                              record.op == Op::add);
    default:
      break;
  }
  if (record.rule != Rule::own || record.op == Op::promote || record.op == Op::stop_gradient) {
    return builder_.convert(Op::promote, operands[0], type);
  }
  return builder_.map(record.op, operands);
}

}  // namespace kiln::ir::lang
