#include "ir/fuse/storage.hpp"

#include <algorithm>

#include "ir/plan/widths.hpp"

namespace kiln::ir {

Type accumulator_type(const Graph& graph, const Node& node) {
  const Type type = compute_type(graph[node.operands[0]].type);
  return type == Type::boolean ? Type::u8 : type;
}

Type position_type(const Graph& graph, const Node& node) {
  const Shape& shape = graph[node.operands[0]].shape;
  const bool fits =
      std::ranges::none_of(shape, &Extent::is_symbolic) && reduced_size(graph, node) < 0x1p31;
  return fits && size_of(accumulator_type(graph, node)) < 8 ? Type::i32 : Type::i64;
}

Type stored_type(const Node& node, const Traits& traits) {
  if (!is_integer(node.type)) return compute_type(node.type);
  for (const Type narrow : {Type::u8, Type::i8, Type::i16, Type::u16, Type::i32}) {
    if (holds(narrow, traits.range) && size_of(narrow) < size_of(node.type)) return narrow;
  }
  return node.type;
}

std::vector<Buffer> array_buffers(const Graph& graph, std::span<const Strides> strides,
                                  Quantities& quantities) {
  std::vector<Buffer> buffers;
  const auto add = [&](Type type, const Shape& shape) {
    const auto array = static_cast<int>(buffers.size());
    Buffer& buffer = buffers.emplace_back(Buffer{.element = type});
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const std::int64_t stride = shape[axis] == 1 ? 0 : strides[array][axis];
      buffer.strides.push_back(stride == kDynamicStride ? quantities.stride(array, axis)
                                                        : Quantity{stride});
    }
  };
  for (const Input& input : graph.inputs) add(input.type, input.shape);
  for (const NodeId result : graph.results) add(graph[result].type, graph[result].shape);
  return buffers;
}

Buffer temporary_buffer(const Graph& graph, NodeId id, const Traits& traits, Content content,
                        Quantities& quantities) {
  const Node& node = graph[id];
  const std::size_t rank = node.shape.size();
  Buffer buffer{.element = stored_type(node, traits)};
  if (content == Content::partials) buffer.element = accumulator_type(graph, node);
  if (content == Content::positions) buffer.element = position_type(graph, node);
  buffer.strides = InlineVector<Quantity, kMaxRank>(rank);
  buffer.nominal_bytes = nominal_size(node.shape) * size_of(buffer.element);

  Quantity bytes{size_of(buffer.element)};
  // A reshape is written in its operand's shape, which only C order agrees with.
  const AxisOrder order =
      axis_order(node.shape, node.kind == NodeKind::reshape ? Strides(rank) : traits.strides);
  for (std::size_t at = rank; at-- > 0;) {
    if (node.shape[order[at]] != 1) buffer.strides[order[at]] = bytes;
    bytes = quantities.product(bytes, quantities.extent(node.shape[order[at]]));
  }
  if (content != Content::value) {
    // Threads that accumulate in memory must not share cache lines.
    const bool wide = 4 * nominal_size(node.shape) > kCacheLine;
    buffer.piece_stride = wide ? quantities.round_up(bytes, kCacheLine) : bytes;
    bytes = quantities.product(buffer.piece_stride, {traits.pieces});
    buffer.nominal_bytes *= traits.pieces;
  }
  buffer.bytes = quantities.round_up(bytes, kCacheLine);
  return buffer;
}

Sort plan_sort(const Graph& graph, NodeId id, BufferId result, std::vector<Buffer>& buffers,
               Quantities& quantities) {
  const Node& node = graph[id];
  const NodeId keys = node.operands[0];
  const Extent length = graph[keys].shape.back();
  Sort sort{.keys = result,
            .result = result,
            .key_bytes = size_of(graph[keys].type),
            .gives_positions = finds_position(node.reduction),
            .length = quantities.extent(length),
            .first = node.immediate,
            .count = quantities.extent(node.shape.back())};
  const Shape rows(node.shape.begin(), node.shape.end() - 1);
  for (const Extent extent : rows)
    sort.rows = quantities.product(sort.rows, quantities.extent(extent));
  const auto add = [&](const Buffer& buffer) {
    buffers.push_back(buffer);
    return static_cast<BufferId>(buffers.size()) - 1;
  };
  if (sort.gives_positions || !sort.is_whole()) {
    // With no strides and no range to go by, it is in C order and of the keys' own type.
    const Traits plain{.strides = Strides(node.shape.size())};
    sort.keys = add(temporary_buffer(graph, keys, plain, Content::value, quantities));
  }
  const bool may_be_long = length.is_symbolic() || length.length() >= tuning::kShortestSharedSort;
  if (sort.is_whole() && may_be_long && nominal_size(rows) < tuning::kEnoughRows) {
    sort.round = sort.halvings = tuning::kHalvingsOfASort;
    const std::int64_t bytes = (sort.rows.constant << sort.halvings) * size_of(Type::i64);
    sort.bounds = add({.element = Type::i64,
                       .bytes = quantities.round_up({bytes}, kCacheLine),
                       .nominal_bytes = static_cast<double>(bytes)});
  }
  return sort;
}

}  // namespace kiln::ir
