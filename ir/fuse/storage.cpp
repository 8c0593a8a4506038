#include "ir/fuse/storage.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace kiln::ir {

Type accumulator_type(const Graph& graph, const Node& node) {
  const Type type = compute_type(graph[node.operands[0]].type);
  return type == Type::boolean ? Type::i32 : type;
}

Type position_type(const Graph& graph, const Node& node) {
  const Shape& shape = graph[node.operands[0]].shape;
  const bool fits = std::ranges::none_of(shape, &Extent::is_symbolic) &&
                    nominal_size(shape) / nominal_size(node.shape) < 0x1p31;
  return fits && size_of(accumulator_type(graph, node)) < 8 ? Type::i32 : Type::i64;
}

Storage::Storage(const Graph& graph, std::span<const Strides> strides,
                 const std::vector<Traits>& traits, Quantities& quantities)
    : graph_(graph), traits_(traits), quantities_(quantities), unwritten_(graph_.nodes.size()) {
  const auto add_array = [&](Buffer::Role role, Type type, const Shape& shape) {
    const auto array = static_cast<int>(buffers.size());
    Buffer buffer{.role = role, .element = type};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const std::int64_t stride = shape[axis] == 1 ? 0 : strides[array][axis];
      buffer.strides.push_back(stride == kDynamicStride ? quantities.stride(array, axis)
                                                        : Quantity{stride});
    }
    buffers.push_back(buffer);
    return array;
  };
  for (const Input& input : graph_.inputs) add_array(Buffer::Role::input, input.type, input.shape);
  for (const NodeId result : graph_.results) {
    const Node& node = graph_[result];
    const BufferId buffer = add_array(Buffer::Role::result, node.type, node.shape);
    if (nominal_size(node.shape) > 0) {
      goals.push_back({.node = result, .buffer = buffer, .box = Box::of(node.shape)});
    }
  }
  dormant_.resize(buffers.size());
}

BufferId Storage::temporary(NodeId id, Content content) {
  BufferId& known = unwritten_[id][static_cast<std::size_t>(content)];
  if (known != 0) return known;
  const Node& node = graph_[id];
  const Traits& traits = traits_[id];
  const std::size_t rank = node.shape.size();

  Buffer buffer{.role = Buffer::Role::temporary, .element = compute_type(node.type)};
  if (content == Content::partials) buffer.element = accumulator_type(graph_, node);
  if (content == Content::positions) buffer.element = position_type(graph_, node);
  buffer.strides = InlineVector<Quantity, kMaxRank>(rank);
  Quantity bytes{size_of(buffer.element)};
  const AxisOrder order = axis_order(node.shape, traits.reshaped ? Strides(rank) : traits.strides);
  for (std::size_t at = rank; at-- > 0;) {
    if (node.shape[order[at]] != 1) buffer.strides[order[at]] = bytes;
    bytes = quantities_.product(bytes, quantities_.extent(node.shape[order[at]]));
  }
  if (content != Content::value) {
    // Threads that accumulate in memory must not share cache lines.
    const bool wide = nominal_size(node.shape) > 16;
    buffer.piece_stride = wide ? quantities_.round_up(bytes, kCacheLine) : bytes;
    bytes = quantities_.product(buffer.piece_stride, {traits.pieces});
  }
  buffer.bytes = quantities_.round_up(bytes, kCacheLine);

  known = static_cast<BufferId>(buffers.size());
  buffers.push_back(buffer);
  const Shape& domain = content == Content::value ? node.shape : graph_[node.operands[0]].shape;
  dormant_.push_back({id, content, known, Box::of(domain)});
  return known;
}

void Storage::demand(BufferId buffer) {
  if (dormant_[buffer].node >= 0) goals.push_back(std::exchange(dormant_[buffer], {}));
}

void Storage::claim(const Goal& goal) {
  BufferId& known = unwritten_[goal.node][static_cast<std::size_t>(goal.content)];
  if (known == goal.buffer) known = 0;
}

}  // namespace kiln::ir
