#include "ir/lang/look_ups.hpp"

#include <span>

#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {

Shape picked_shape(Tensor table, Tensor indices, std::size_t axis) {
  const Shape from = table.shape();
  check_rank(from.size() + indices.rank() - 1);
  Shape shape(from.begin(), from.begin() + axis);
  for (const Extent extent : indices.shape()) shape.push_back(extent);
  for (const Extent extent : std::span(from).subspan(axis + 1)) shape.push_back(extent);
  return shape;
}

Tensor placed_at(Tensor x, std::size_t axis, const Shape& shape) {
  ViewMap sources = identity_sources(x.rank());
  for (AxisSource& source : sources) source.axis += static_cast<int>(axis);
  return x.tape->view(x, sources, shape);
}

void check_can_pick(Tensor table, std::size_t axis, const Shape& picked) {
  if (table.shape()[axis] == 0 && !is_empty(picked)) {
    refuse(Error::Kind::index, "every index is out of range: the table's axis is empty");
  }
}

Tensor gather(Tensor table, Tensor indices, std::size_t axis) {
  check_can_pick(table, axis, indices.shape());
  return table.tape->gather(table, indices, axis);
}

Tensor look_up(Tensor table, Tensor indices, std::size_t axis) {
  if (indices.rank() == 0) {
    return drop_axes(look_up(table, insert_axis(indices, 0), axis), AxisSet{1} << axis);
  }
  return look_up_placed(table, placed_at(indices, axis, picked_shape(table, indices, axis)), axis);
}

Tensor look_up_placed(Tensor table, Tensor indices, std::size_t axis) {
  ViewMap sources = identity_sources(table.rank());
  for (std::size_t after = axis + 1; after < table.rank(); ++after) {
    sources[after].axis += static_cast<int>(indices.rank() - table.rank());
  }
  Shape shape = indices.shape();
  shape[axis] = table.shape()[axis];
  return gather(table.tape->view(table, sources, shape), indices, axis);
}

}  // namespace kiln::ir::lang
