#include "ir/graph/builder.hpp"

#include <algorithm>
#include <string>

#include "ir/error.hpp"
#include "ir/graph/print.hpp"

namespace kiln::ir {
namespace {

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = mix(
      static_cast<std::uint64_t>(node.kind) << 24U | static_cast<std::uint64_t>(node.op) << 16U |
          static_cast<std::uint64_t>(node.reduction) << 8U | static_cast<std::uint64_t>(node.type),
      0);
  hash = mix(hash, static_cast<std::uint64_t>(node.immediate));
  for (const NodeId operand : node.operands) hash = mix(hash, static_cast<std::uint64_t>(operand));
  for (const Extent extent : node.shape) {
    hash = mix(hash, static_cast<std::uint64_t>(extent.length()));
  }
  return mix(hash, node.shape.size());
}

std::uint64_t hash_of(const ViewMap& sources) {
  std::uint64_t hash = 0;
  for (const AxisSource& source : sources) {
    for (const std::int64_t word :
         {std::int64_t{source.axis}, source.step, source.offset, source.window_step}) {
      hash = mix(hash, static_cast<std::uint64_t>(word));
    }
  }
  return hash;
}

/// Keeps every size in bytes, and so every offset and stride, within 64 bits.
void check_size(const Shape& shape) {
  std::int64_t bytes = 8;
  for (const Extent extent : shape) {
    if (extent.length() > 1 && __builtin_mul_overflow(bytes, extent.length(), &bytes)) {
      throw Error(Error::Kind::limit,
                  "the shape " + to_string(shape) + " is too large: its size overflows 64 bits");
    }
  }
}

bool is_identity(const ViewMap& sources, const Shape& from, const Shape& to) {
  if (from != to) return false;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] != 1 && sources[axis] != AxisSource{static_cast<int>(axis), 1, 0}) return false;
  }
  return true;
}

/// Adds a term to a source, unless that would be its third.
bool add_term(AxisSource& source, AxisSource::Term term) {
  if (source.axis < 0 || source.axis == term.axis) {
    source.axis = term.axis;
    source.step += term.step;
  } else if (source.window < 0 || source.window == term.axis) {
    source.window = term.axis;
    source.window_step += term.step;
  } else {
    return false;
  }
  return true;
}

/// Without the terms that are always 0.
AxisSource pruned(const AxisSource& source, const Shape& shape) {
  AxisSource result{.offset = source.offset};
  for (const AxisSource::Term term : source.terms()) {
    if (term.step != 0 && shape[static_cast<std::size_t>(term.axis)] != 1) add_term(result, term);
  }
  return result;
}

/// The view that reshapes `from` to `to`, if they differ only by axes of length 1.
std::optional<ViewMap> reshape_as_view(const Shape& from, const Shape& to) {
  ViewMap sources(from.size());
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    while (next < to.size() && to[next] == 1) ++next;
    if (next == to.size() || to[next] != from[axis]) return std::nullopt;
    sources[axis] = {static_cast<int>(next++), 1, 0};
  }
  return sources;
}

Node node_of(NodeKind kind, Type type, const Shape& shape, const GraphBuilder::Operands& operands) {
  return {.kind = kind, .type = type, .operands = operands, .shape = shape};
}

}  // namespace

std::optional<ViewMap> composed(const ViewMap& inner, const ViewMap& outer, const Shape& shape) {
  ViewMap sources;
  for (const AxisSource& first : inner) {
    AxisSource both{.offset = first.offset};
    for (const auto [axis, step] : first.terms()) {
      const AxisSource& second = outer[static_cast<std::size_t>(axis)];
      both.offset += step * second.offset;
      for (const AxisSource::Term term : second.terms()) {
        if (!add_term(both, {term.axis, step * term.step})) return std::nullopt;
      }
    }
    sources.push_back(pruned(both, shape));
  }
  return sources;
}

bool is_empty(const Shape& shape) { return std::ranges::find(shape, Extent(0)) != shape.end(); }

NodeId GraphBuilder::add(const Node& node) {
  const auto fresh = static_cast<NodeId>(graph_.nodes.size());
  if (graph_.nodes.size() == kMaxNodes) {
    throw Error(Error::Kind::limit, "the kernel is too large: it has more than " +
                                        std::to_string(kMaxNodes) + " nodes");
  }
  if (node.kind != NodeKind::map) check_size(node.shape);
  const NodeId id =
      nodes_.intern(hash_of(node), fresh, [&](NodeId known) { return graph_[known] == node; });
  if (id == fresh) graph_.nodes.push_back(node);
  return id;
}

std::optional<Number> GraphBuilder::constant_value(NodeId id) const {
  if (graph_[id].kind != NodeKind::constant) return std::nullopt;
  return Number::from_immediate(graph_[id].immediate, graph_[id].type);
}

NodeId GraphBuilder::input(Input input) {
  Node node = node_of(NodeKind::input, input.type, input.shape, {});
  node.immediate = std::ssize(graph_.inputs);
  const NodeId id = add(node);
  graph_.inputs.push_back(std::move(input));
  return id;
}

NodeId GraphBuilder::constant(Number value, Type type, const Shape& shape) {
  Node node = node_of(NodeKind::constant, type, shape, {});
  node.immediate = value.to_immediate(type);
  return add(node);
}

NodeId GraphBuilder::constant_like(NodeId like, Number value) {
  return constant(value, graph_[like].type, graph_[like].shape);
}

NodeId GraphBuilder::iota(Extent count, Type type) {
  if (count == 0 || count == 1) return constant({}, type, {count});
  return add(node_of(NodeKind::iota, type, {count}, {}));
}

NodeId GraphBuilder::view(NodeId operand, ViewMap sources, const Shape& shape) {
  const Type type = graph_[operand].type;
  const std::optional<Number> value = constant_value(operand);
  if (value || is_empty(shape)) return constant(value.value_or(Number()), type, shape);

  for (AxisSource& source : sources) source = pruned(source, shape);
  if (const Node& inner = graph_[operand]; inner.kind == NodeKind::view) {
    if (const auto both =
            composed(graph_.views[static_cast<std::size_t>(inner.immediate)], sources, shape)) {
      return view(inner.operands[0], *both, shape);
    }
  }
  if (is_identity(sources, graph_[operand].shape, shape)) return operand;

  Node node = node_of(NodeKind::view, type, shape, {operand});
  const auto fresh = static_cast<std::int32_t>(graph_.views.size());
  node.immediate = views_.intern(hash_of(sources), fresh, [&](std::int32_t known) {
    return graph_.views[static_cast<std::size_t>(known)] == sources;
  });
  if (node.immediate == fresh) graph_.views.push_back(sources);
  return add(node);
}

NodeId GraphBuilder::reshape(NodeId operand, const Shape& shape) {
  const Type type = graph_[operand].type;
  const std::optional<Number> value = constant_value(operand);
  if (value || is_empty(shape)) return constant(value.value_or(Number()), type, shape);
  if (graph_[operand].kind == NodeKind::reshape) operand = graph_[operand].operands[0];
  if (const auto sources = reshape_as_view(graph_[operand].shape, shape)) {
    return view(operand, *sources, shape);
  }
  return add(node_of(NodeKind::reshape, type, shape, {operand}));
}

NodeId GraphBuilder::gather(NodeId table, NodeId indices, int axis) {
  Node node =
      node_of(NodeKind::gather, graph_[table].type, graph_[indices].shape, {table, indices});
  if (is_empty(node.shape)) return constant({}, node.type, node.shape);
  node.axis = axis;
  return add(node);
}

NodeId GraphBuilder::concat(NodeId first, NodeId second, int axis) {
  const auto at = static_cast<std::size_t>(axis);
  if (graph_[first].shape[at] == 0) return second;
  if (graph_[second].shape[at] == 0) return first;
  Node node = node_of(NodeKind::concat, graph_[first].type, graph_[first].shape, {first, second});
  node.axis = axis;
  node.shape[at] = node.shape[at].length() + graph_[second].shape[at].length();
  const std::optional<Number> value = constant_value(first);
  if (is_empty(node.shape) || (value && value == constant_value(second))) {
    return constant(value.value_or(Number()), node.type, node.shape);
  }
  return add(node);
}

NodeId GraphBuilder::splice(NodeId pieces, NodeId rest, int axis, Extent length) {
  Node node = node_of(NodeKind::splice, graph_[rest].type, graph_[rest].shape, {pieces, rest});
  node.axis = axis;
  node.shape[static_cast<std::size_t>(axis)] = length;
  return add(node);
}

NodeId GraphBuilder::pad(NodeId operand, const Padding& padding, NodeId fill) {
  if (padding.before == 0 && padding.after == 0) return operand;
  const auto at = static_cast<std::size_t>(padding.axis);
  Node node = node_of(NodeKind::pad, graph_[operand].type, graph_[operand].shape, {operand});
  if (fill >= 0 && node.shape[at] == 0) return fill;
  if (fill >= 0) node.operands.push_back(fill);
  node.mode = padding.mode;
  node.axis = padding.axis;
  node.immediate = padding.before;
  node.shape[at] = padding.before + node.shape[at].length() + padding.after;
  const std::optional<Number> value = constant_value(operand);
  if (is_empty(node.shape) || (value && (fill < 0 || value == constant_value(fill)))) {
    return constant(value.value_or(Number()), node.type, node.shape);
  }
  return add(node);
}

NodeId GraphBuilder::reduce(Reduction reduction, NodeId operand, AxisSet axes) {
  const Type type = graph_[operand].type;
  Node node = node_of(NodeKind::reduce, finds_position(reduction) ? Type::i64 : type,
                      graph_[operand].shape, {operand});
  node.reduction = reduction;
  std::int64_t count = 1;  // Of the terms, where no reduced axis is symbolic.
  bool symbolic = false;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    if (!contains(axes, axis) || node.shape[axis] == 1) continue;
    const Extent extent = std::exchange(node.shape[axis], 1);
    node.immediate |= std::int64_t{1} << axis;
    symbolic = symbolic || extent.is_symbolic();
    count *= extent.is_symbolic() ? 1 : extent.length();
  }
  if (is_empty(graph_[operand].shape)) {
    return constant(Number::from_immediate(identity(reduction, node.type), node.type), node.type,
                    node.shape);
  }
  const std::optional<Number> value = constant_value(operand);
  if (finds_position(reduction) && (value || node.immediate == 0))
    return constant({}, node.type, node.shape);
  if (node.immediate == 0) return operand;
  if (value && is_idempotent(reduction)) {
    return constant(*value, node.type, node.shape);
  }
  if (value && reduction == Reduction::sum && is_float(node.type) && !symbolic) {
    const double total = value->real() * static_cast<double>(count);
    return constant(Number::of_real(total), node.type, node.shape);
  }
  return add(node);
}

NodeId GraphBuilder::scan(Reduction reduction, const Operands& operands, int axis,
                          std::int64_t flags) {
  Node node =
      node_of(NodeKind::scan, graph_[operands[1]].type, graph_[operands[1]].shape, operands);
  if (is_empty(node.shape)) return constant({}, node.type, node.shape);
  if (node.shape[static_cast<std::size_t>(axis)] == 1) {
    if ((flags & Scanning::kExclusive) != 0) return operands[0];
    const NodeId state =
        operands.size() > 2 ? map(Op::multiply, {operands[0], operands[2]}) : operands[0];
    return map(info(reduction).combine, {state, operands[1]});
  }
  node.reduction = reduction;
  node.axis = axis;
  node.immediate = flags;
  return add(node);
}

NodeId GraphBuilder::scatter(NodeId table, NodeId indices, NodeId updates, int axis, bool adds) {
  if (is_empty(graph_[updates].shape)) return table;
  Node node = node_of(NodeKind::scatter, graph_[table].type, graph_[table].shape,
                      {table, indices, updates});
  node.op = adds ? Op::add : Op::where;
  node.axis = axis;
  node.immediate = std::ssize(graph_[updates].shape) - std::ssize(node.shape) + 1;
  return add(node);
}

NodeId GraphBuilder::sort(Reduction reduction, NodeId keys, std::int64_t first, Extent count) {
  Node node = node_of(NodeKind::sort, finds_position(reduction) ? Type::i64 : graph_[keys].type,
                      graph_[keys].shape, {keys});
  node.shape.back() = count;
  if (is_empty(node.shape)) return constant({}, node.type, node.shape);
  node.reduction = reduction;
  node.axis = static_cast<int>(node.shape.size()) - 1;
  node.immediate = first;
  return add(node);
}

}  // namespace kiln::ir
