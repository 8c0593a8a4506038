#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "ir/graph/graph.hpp"
#include "ir/index/affine.hpp"
#include "ir/index/quantities.hpp"

namespace kiln::ir {

/// Which element of a node is meant: an index for each axis, in terms of the loop variables.
using Index = std::vector<Affine>;

using AxisOrder = InlineVector<int, kMaxRank>;

DimSet dims_of(const Index& index);
std::uint64_t hash_of(const Index& index);

/// The least and the greatest value of an index.
struct Interval {
  std::int64_t low, high;

  /// Takes in a variable that has `count` values from 0 on, `step` apart.
  void extend(std::int64_t step, std::int64_t count) {
    const std::int64_t reach = step * (count - 1);
    (reach < 0 ? low : high) += reach;
  }
};

/// For an index whose variables are all dims of constant length.
Interval bounds_of(const Affine& affine, std::span<const Dim> dims);

/// What one step of the part's variable adds.
Quantity stride_of(const Affine::Part& part, Quantities& quantities);

/// A change to one loop, after which an index can pass through a reshape or a concat.
struct Refinement {
  enum class Kind : std::uint8_t {
    nest,  ///< Into an outer loop around an inner one of length `at`.
    cut,   ///< Into two loops, the second starting at `at`.
  };
  Kind kind;
  DimId dim;
  std::int64_t at;
};

/// No affine index names the element, whichever way the loops are split.
struct NotAffine {};

/// Some of a node's elements, and the loops that run over them.
struct Box {
  struct Side {
    int axis;
    Extent extent;  ///< Never 1.
    std::int64_t step;
  };
  InlineVector<std::int64_t, kMaxRank> origin;
  std::vector<Side> sides;

  /// The whole of the axes in the bit set `axes`.
  static Box of(const Shape& shape, std::uint64_t axes = ~std::uint64_t{0});
  /// Changes the side whose number is `change.dim`. A cut leaves the first part in this box, and
  /// returns the second.
  std::optional<Box> refine(const Refinement& change);
};

Index through_view(const Index& index, const ViewMap& view);

/// The element's place in C order, if elements are `unit` apart.
Affine packed_position(const Index& index, const Shape& shape, std::int64_t unit,
                       Quantities& quantities);

/// From an index into shape `to` to one into its operand, of shape `from`. If that is an array in
/// memory, axes that its `strides` join need no splitting: the last of them takes the whole index.
std::variant<Index, Refinement, NotAffine> through_reshape(const Index& index, const Shape& to,
                                                           const Shape& from,
                                                           std::span<const Quantity> strides,
                                                           std::span<const Dim> dims);

/// Whether `position` always lies before `boundary` (0) or never does (1).
std::variant<int, Refinement, NotAffine> side_of(const Affine& position, std::int64_t boundary,
                                                 std::span<const Dim> dims);

}  // namespace kiln::ir
