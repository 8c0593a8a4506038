#include "ir/lang/tape.hpp"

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

Tensor Tape::record(Record record, NodeId node) {
  spend(1);
  record.node = node;
  records_.push_back(record);
  return {this, static_cast<std::int32_t>(records_.size() - 1)};
}

Tensor Tape::input(Input input) {
  return record({.kind = NodeKind::input}, builder_.input(std::move(input)));
}

Tensor Tape::constant(Number value, Type type, const Shape& shape) {
  return record({.kind = NodeKind::constant}, builder_.constant(value, type, shape));
}

Tensor Tape::iota(Extent count) {
  if (count.length() > std::int64_t{1} << 31) {
    refuse(Error::Kind::limit, "arange counts in i32, so it cannot give {} numbers",
           count.length());
  }
  return record({.kind = NodeKind::iota}, builder_.iota(count));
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
  return record(map, op == Op::stop_gradient ? nodes[0] : builder_.map(op, nodes));
}

Tensor Tape::convert(Op op, Tensor operand, Type type) {
  return record({.kind = NodeKind::map, .op = op, .operands = {operand.position}},
                builder_.convert(op, id(operand), type));
}

Tensor Tape::view(Tensor operand, const ViewMap& sources, const Shape& shape) {
  spend(sources.size());
  const auto start = static_cast<std::uint32_t>(sources_.size());
  sources_.insert(sources_.end(), sources.begin(), sources.end());
  return record({.kind = NodeKind::view, .immediate = start, .operands = {operand.position}},
                builder_.view(id(operand), sources, shape));
}

ViewMap Tape::sources(const Record& view) const {
  const std::size_t rank = builder_[(*this)[view.operands[0]].node].shape.size();
  const std::span range = std::span(sources_).subspan(view.immediate, rank);
  return {range.begin(), range.end()};
}

Tensor Tape::reshape(Tensor operand, const Shape& shape) {
  return record({.kind = NodeKind::reshape, .operands = {operand.position}},
                builder_.reshape(id(operand), shape));
}

Tensor Tape::gather(Tensor table, Tensor indices, std::size_t axis, Rule rule) {
  return record({.kind = NodeKind::gather,
                 .rule = rule,
                 .immediate = static_cast<std::uint32_t>(axis),
                 .operands = {table.position, indices.position}},
                builder_.gather(id(table), id(indices), static_cast<int>(axis)));
}

Tensor Tape::concat(Tensor first, Tensor second, std::size_t axis) {
  return record({.kind = NodeKind::concat,
                 .immediate = static_cast<std::uint32_t>(axis),
                 .operands = {first.position, second.position}},
                builder_.concat(id(first), id(second), static_cast<int>(axis)));
}

Tensor Tape::reduce(Reduction reduction, Tensor operand, AxisSet axes) {
  return record({.kind = NodeKind::reduce,
                 .reduction = reduction,
                 .immediate = axes,
                 .operands = {operand.position}},
                builder_.reduce(reduction, id(operand), axes));
}

Tensor Tape::with_rule(Tensor result, Rule rule, std::initializer_list<Tensor> operands,
                       AxisSet axes) {
  Record map{.kind = NodeKind::map, .rule = rule, .immediate = axes};
  for (const Tensor operand : operands) map.operands.push_back(operand.position);
  return record(map, id(result));
}

std::string Tape::name_of(Tensor tensor) const {
  const Record* named = &(*this)[tensor.position];
  if (named->op == Op::promote) named = &(*this)[named->operands[0]];
  if (named->kind != NodeKind::input) return {};
  return builder_.graph().inputs[static_cast<std::size_t>(builder_[named->node].immediate)].name;
}

Graph Tape::finish(std::span<const Tensor> results) && {
  Graph graph = std::move(builder_).finish();
  for (const Tensor result : results) graph.results.push_back(id(result));
  return graph;
}

}  // namespace kiln::ir::lang
