#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "ir/lang/tracer.hpp"

namespace kiln::ir::lang {

/// Given the gradient with respect to `y`, the share of it that operand number `operand` of `y`
/// receives, in that operand's shape and type. Nothing if `y` is piecewise constant in it.
std::optional<Tensor> pull_back(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient);

/// The same, if `y` is a map with no rule of its own.
std::optional<Tensor> pull_back_map(Tensor y, std::size_t operand, Tensor gradient);

/// The same for `x`, if `y` is a view of it: one that `diagonal_of` makes, or one in which no two
/// sources name the same axis.
Tensor pull_back_view(Tensor x, ViewMap sources, Tensor gradient);
bool has_diagonal(const ViewMap& sources);

/// The same for `x`, if `y` is a pad.
Tensor pull_back_pad(Tensor x, std::size_t operand, const Padding& padding, Tensor gradient);

/// The same, if `y` is a scan or a scatter.
Tensor pull_back_scan(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient);
Tensor pull_back_scatter(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient);
/// The same for the table, if `y` is a gather; but summed over the axes `repeats`, which stay, with
/// length 1.
Tensor pull_back_gather(Tracer& tracer, Tensor y, AxisSet repeats, Tensor gradient);

/// The `result` of looking up along several axes in turn, from `axis` on, with the gradient of one
/// look-up in those axes merged. Its own would take a whole row for each index.
Tensor with_flat_gradient(Tensor result, Tensor table, std::span<const Tensor> indices,
                          std::size_t axis);

/// A gradient in another float type, rounded no more than to that type's compute type.
Tensor gradient_as(Tensor gradient, Type type);

}  // namespace kiln::ir::lang
