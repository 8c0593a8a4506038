#pragma once

// Looking elements up by integer tensors. The graph's `gather` and `scatter` want indices of the
// result's whole shape; these make them from indices that, as in NumPy, have only their own axes.

#include <cstddef>

#include "ir/lang/tape.hpp"

namespace kiln::ir::lang {

/// The table's shape, with `axis` replaced by the axes of the indices.
Shape picked_shape(Tensor table, Tensor indices, std::size_t axis);
/// `x` stretched to `shape`, in which its own axes stand from `axis` on.
Tensor placed_at(Tensor x, std::size_t axis, const Shape& shape);

/// Refuses to pick any element along an empty axis.
void check_can_pick(Tensor table, std::size_t axis, const Shape& picked);
/// The graph's `gather`, after that check.
Tensor gather(Tensor table, Tensor indices, std::size_t axis);

/// Replaces an axis of the table by the axes of the indices.
Tensor look_up(Tensor table, Tensor indices, std::size_t axis);
/// The same, for indices that have been placed in the picked shape already.
Tensor look_up_placed(Tensor table, Tensor indices, std::size_t axis);

}  // namespace kiln::ir::lang
