#include "ir/lang/tape.hpp"

#include <algorithm>

#include "ir/graph/keys.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {

void Tape::spend(std::size_t effort) {
  constexpr std::size_t kMaxEffort = 10 * kMaxNodes;
  effort_ += effort;
  if (effort_ > kMaxEffort) {
    refuse(Error::Kind::limit,
           "the kernel is too large: it takes more than {} steps to reduce it to at most {} nodes",
           kMaxEffort, kMaxNodes);
  }
}

Tensor Tape::append(Record record, NodeId node, const std::optional<Untyped>& untyped) {
  spend(1);
  record.node = node;
  const Type type = builder_[node].type;
  if (untyped && (type == Type::i32 || type == Type::f32)) {
    record.untyped = static_cast<std::int32_t>(untyped_.size());
    untyped_.push_back(*untyped);
  }
  records_.push_back(record);
  return {this, static_cast<std::int32_t>(records_.size() - 1)};
}

Tensor Tape::derive(const Record& record, NodeId node) {
  const std::optional<Untyped> made = classify(record, builder_[node].type);
  for (const std::int32_t operand : record.operands) {
    if (!made || std::ranges::count(made->sources, operand) == 0) refuse_misfit(operand);
  }
  return append(record, node, made);
}

Tensor Tape::input(Input input) {
  return append({.kind = NodeKind::input}, builder_.input(std::move(input)));
}

Tensor Tape::constant(Number value, Type type, const Shape& shape) {
  Untyped made{.literal = value};
  if (!value.fits(type)) {
    // Whether 32 bits are too few is known only where it flows into a type.
    if (type != Type::i32 || !value.fits(Type::i64)) throw misfit_error("", value, type);
    made.misfit = std::exchange(value, Number());
  } else if (type == Type::i32) {
    made.range = {value.real(), value.real(), false};
  }
  return append({.kind = NodeKind::constant}, builder_.constant(value, type, shape), made);
}

Tensor Tape::slot(const HostProgram::Slot& slot) {
  const auto fresh = static_cast<std::int32_t>(host_.slot_count());
  const std::uint64_t hash =
      mix(static_cast<std::uint64_t>(slot.type) << 32U, static_cast<std::uint64_t>(slot.step));
  const std::int32_t position = slots_.intern(hash, fresh, [&](std::int32_t known) {
    return host_.slots()[static_cast<std::size_t>(known)] == slot;
  });
  if (position == fresh) {
    host_.add_slot(slot);
    std::string name = host_.name_of(slot.step);
    if (name.empty()) name = fmt::format("number{}", fresh);
    const NodeId node = builder_.input({std::move(name), compute_type(slot.type), {}});
    slot_tensors_.push_back(
        append({.kind = NodeKind::input}, node,
               slot.nearest ? std::optional<Untyped>() : Untyped{.step = slot.step}));
  }
  return slot_tensors_[static_cast<std::size_t>(position)];
}

Tensor Tape::iota(Extent count) {
  if (count.length() > kMaxCount) throw count_error(count.length());
  const auto last = static_cast<double>((count.is_symbolic() ? kMaxCount : count.length()) - 1);
  return append({.kind = NodeKind::iota}, builder_.iota(count),
                Untyped{.range = math::Range{0, last, false}});
}

Tensor Tape::map(Op op, std::span<const Tensor> operands) {
  const Shape shape = broadcast_shape(operands);
  Record map{.kind = NodeKind::map, .op = op};
  GraphBuilder::Operands nodes;
  for (const Tensor operand : operands) {
    const Tensor stretched = node(operand).shape == shape ? operand : broadcast(operand, shape);
    map.operands.push_back(stretched.position);
    nodes.push_back(id(stretched));
  }
  return derive(map, op == Op::stop_gradient ? nodes[0] : builder_.map(op, nodes));
}

Tensor Tape::convert(Op op, Tensor operand, Type type) {
  const Record record{.kind = NodeKind::map, .op = op, .operands = {operand.position}};
  if (op == Op::bitcast || !needs_widening(operand, type)) {
    return derive(record, builder_.convert(op, id(operand), type));
  }
  std::optional<Untyped> made = classify(record, type);
  if (made) made->misfit.reset();
  return append(record, builder_.convert(op, widened(operand.position), type), made);
}

Tensor Tape::view(Tensor operand, const ViewMap& sources, const Shape& shape) {
  spend(sources.size());
  const auto start = static_cast<std::uint32_t>(sources_.size());
  sources_.insert(sources_.end(), sources.begin(), sources.end());
  return derive({.kind = NodeKind::view, .immediate = start, .operands = {operand.position}},
                builder_.view(id(operand), sources, shape));
}

ViewMap Tape::sources(const Record& view) const {
  const std::size_t rank = builder_[(*this)[view.operands[0]].node].shape.size();
  const std::span range = std::span(sources_).subspan(view.immediate, rank);
  return {range.begin(), range.end()};
}

Tensor Tape::reshape(Tensor operand, const Shape& shape) {
  return derive({.kind = NodeKind::reshape, .operands = {operand.position}},
                builder_.reshape(id(operand), shape));
}

Tensor Tape::gather(Tensor table, Tensor indices, std::size_t axis) {
  return derive({.kind = NodeKind::gather,
                 .immediate = static_cast<std::uint32_t>(axis),
                 .operands = {table.position, indices.position}},
                builder_.gather(id(table), id(indices), static_cast<int>(axis)));
}

Tensor Tape::concat(Tensor first, Tensor second, std::size_t axis) {
  return derive({.kind = NodeKind::concat,
                 .immediate = static_cast<std::uint32_t>(axis),
                 .operands = {first.position, second.position}},
                builder_.concat(id(first), id(second), static_cast<int>(axis)));
}

Tensor Tape::pad(Tensor operand, const Padding& padding, std::optional<Tensor> fill) {
  Record record{.kind = NodeKind::pad,
                .immediate = static_cast<std::uint32_t>(paddings_.size()),
                .operands = {operand.position}};
  if (fill) record.operands.push_back(fill->position);
  paddings_.push_back(padding);
  return derive(record, builder_.pad(id(operand), padding, fill ? id(*fill) : -1));
}

Tensor Tape::reduce(Reduction reduction, Tensor operand, AxisSet axes) {
  return derive({.kind = NodeKind::reduce,
                 .reduction = reduction,
                 .immediate = axes,
                 .operands = {operand.position}},
                builder_.reduce(reduction, id(operand), axes));
}

Tensor Tape::scan(Reduction reduction, Tensor x, std::optional<Tensor> factors, std::size_t axis,
                  bool is_exclusive) {
  Record record{.kind = NodeKind::scan,
                .reduction = reduction,
                .is_exclusive = is_exclusive,
                .immediate = static_cast<std::uint32_t>(axis),
                .operands = {x.position}};
  GraphBuilder::Operands operands = {id(x)};
  if (factors) {
    record.operands.push_back(factors->position);
    operands.push_back(id(*factors));
  }
  return derive(record, build_scan(record, operands));
}

NodeId Tape::build_scan(const Record& scan, GraphBuilder::Operands operands) {
  const Type type = builder_[operands[0]].type;
  const Shape shape = builder_[operands[0]].shape;
  Number start = Number::from_immediate(identity(scan.reduction, type), type);
  // Only -0 leaves every float as it is.
  if (scan.reduction == Reduction::sum && is_float(type) && operands.size() == 1)
    start = Number::of_real(-0.0);
  operands.insert(operands.begin(), builder_.constant(start, type, shape));
  return builder_.scan(scan.reduction, operands, static_cast<int>(scan.immediate),
                       scan.is_exclusive ? Scanning::kExclusive : 0);
}

Tensor Tape::scatter(Tensor table, Tensor indices, Tensor updates, std::size_t axis, bool adds) {
  return derive(
      {.kind = NodeKind::scatter,
       .op = adds ? Op::add : Op::where,
       .immediate = static_cast<std::uint32_t>(axis),
       .operands = {table.position, indices.position, updates.position}},
      builder_.scatter(id(table), id(indices), id(updates), static_cast<int>(axis), adds));
}

Tensor Tape::sort(Reduction reduction, Tensor keys, std::int64_t first, Extent count) {
  refuse_misfit(keys.position);  // A sort is never replayed in 64 bits.
  return append({.kind = NodeKind::sort, .operands = {keys.position}},
                builder_.sort(reduction, id(keys), first, count));
}

Tensor Tape::keys(Tensor elements, bool are_tied) {
  refuse_misfit(elements.position);
  return append({}, (are_tied ? tied_keys_of : keys_of)(builder_, id(elements)));
}

Tensor Tape::elements(Tensor keys, Type type) {
  return append({}, elements_of(builder_, id(keys), type));
}

Tensor Tape::with_rule(Tensor result, Rule rule, std::initializer_list<Tensor> operands,
                       AxisSet axes) {
  Record map{.kind = NodeKind::map, .rule = rule, .immediate = axes};
  for (const Tensor operand : operands) map.operands.push_back(operand.position);
  // It is replayed as a promotion of the result, which changes nothing.
  const Record same{.kind = NodeKind::map, .op = Op::promote, .operands = {result.position}};
  return append(map, id(result), classify(same, result.type()));
}

std::string Tape::name_of(Tensor tensor) const {
  const Record* named = &(*this)[tensor.position];
  if (named->op == Op::promote) named = &(*this)[named->operands[0]];
  if (named->kind != NodeKind::input) return {};
  return builder_.graph().inputs[static_cast<std::size_t>(builder_[named->node].immediate)].name;
}

Graph Tape::finish(std::span<const Tensor> results) && {
  Graph graph = std::move(builder_).finish();
  for (const Tensor result : results) {
    refuse_misfit(result.position);
    graph.results.push_back(id(result));
  }
  return graph;
}

}  // namespace kiln::ir::lang
