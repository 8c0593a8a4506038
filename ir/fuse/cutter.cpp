#include "ir/fuse/cutter.hpp"

#include <algorithm>

namespace kiln::ir {

Cut Cutter::cut_in_groups(int axis, Extent whole, std::int64_t group, std::int64_t length,
                          std::optional<Quantity> most_groups) {
  Quantities& sizes = quantities_;
  const Quantity elements = sizes.extent(whole);
  Quantity groups = sizes.sum(sizes.quotient(elements, {group * length}), {-1});
  if (most_groups) groups = sizes.minimum(groups, *most_groups);
  const Quantity rest = sizes.sum(elements, sizes.product(groups, {-group * length}));
  sizes.bound(rest, most_groups ? elements : sizes.minimum(elements, {group * length}));
  return {axis, whole, Quantities::as_extent(sizes.product(groups, {group})), length,
          Quantities::as_extent(rest)};
}

Extent Cutter::one_more(Extent count) {
  return Quantities::as_extent(quantities_.sum(quantities_.extent(count), {1}));
}

NodeId Cutter::pieces_of(NodeId id, const Cut& cut) {
  if (cut.whole.is_symbolic()) return windows(id, cut.axis, cut.count, cut.length, cut.length);
  Shape shape = shape_of(id);
  shape[cut.axis] = cut.length;
  shape.insert(shape.begin() + cut.axis, cut.count);
  return reshape(narrow(id, cut.axis, 0, cut.count.length() * cut.length), shape);
}

NodeId Cutter::rest_of(NodeId id, const Cut& cut) {
  if (!cut.whole.is_symbolic())
    return narrow(id, cut.axis, cut.count.length() * cut.length, cut.rest);
  if (!varies_along(id, cut.axis)) return narrow(id, cut.axis, 0, cut.rest);
  // A view starts at a fixed place, so this looks up the last of several that start with a piece.
  const NodeId each = windows(id, cut.axis, one_more(cut.count), cut.length, cut.rest);
  return without_axis(last_along(each, cut.axis), cut.axis);
}

NodeId Cutter::narrow(NodeId id, int axis, std::int64_t start, Extent count) {
  Shape shape = shape_of(id);
  ViewMap sources = identity_sources(shape.size());
  sources[axis].offset = start;
  shape[axis] = count;
  return view(id, sources, shape);
}

NodeId Cutter::last_along(NodeId id, int axis) {
  Shape shape = shape_of(id);
  if (!shape[axis].is_symbolic()) return narrow(id, axis, shape[axis].length() - 1, 1);
  shape[axis] = 1;
  return gather(id, constant(Number::of_integer(-1), Type::i64, shape), axis);
}

NodeId Cutter::stretch(NodeId id, const Shape& shape) {
  ViewMap sources = identity_sources(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape_of(id)[axis] == 1) sources[axis] = {};
  }
  return view(id, sources, shape);
}

NodeId Cutter::without_axis(NodeId id, int axis) {
  Shape shape = shape_of(id);
  shape.erase(shape.begin() + axis);
  return reshape(id, shape);
}

NodeId Cutter::with_axis(NodeId id, int axis) {
  Shape shape = shape_of(id);
  shape.insert(shape.begin() + axis, 1);
  return reshape(id, shape);
}

NodeId Cutter::stored(NodeId id) {
  Node node = (*this)[id];
  if (node.kind == NodeKind::view || node.operands.empty()) return id;
  node.is_stored = true;
  return copy(node);
}

NodeId Cutter::counting(const Shape& shape, int axis, Type type) {
  return view(iota(shape[axis], type), {{axis, 1, 0}}, shape);
}

NodeId Cutter::windows(NodeId id, int axis, Extent count, std::int64_t step, Extent length) {
  Shape shape = shape_of(id);
  ViewMap sources = identity_sources(shape.size());
  for (AxisSource& source : sources) source.axis += source.axis > axis ? 1 : 0;
  sources[axis] = {axis, step, 0, axis + 1, 1};
  shape[axis] = length;
  shape.insert(shape.begin() + axis, count);
  return view(id, sources, shape);
}

bool Cutter::varies_along(NodeId id, int axis) const {
  const Node& node = (*this)[id];
  if (node.kind != NodeKind::view) return node.kind != NodeKind::constant;
  return std::ranges::any_of(graph().views[node.immediate], [&](const AxisSource& source) {
    return source.axis == axis || source.window == axis;
  });
}

}  // namespace kiln::ir
