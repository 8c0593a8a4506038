#include "ir/index/indexing.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/interner.hpp"

namespace kiln::ir {
namespace {

/// Leaves `position / length` in `position`, and gives the remainder.
std::variant<Affine, Refinement, NotAffine> divide(Affine& position, std::int64_t length,
                                                   std::span<const Dim> dims) {
  Affine quotient;
  Affine remainder{position.constant};
  for (Affine::Part part : position.parts) {
    if (part.coefficient % length == 0) {
      part.coefficient /= length;
      quotient.add(part);
    } else {
      remainder.add(part);
    }
  }
  if (remainder.has_terms()) return NotAffine{};
  const Interval bounds = bounds_of(remainder, dims);
  quotient.constant = divide_down(bounds.low, length);
  if (divide_down(bounds.high, length) == quotient.constant) {
    remainder.constant -= quotient.constant * length;
    position = std::move(quotient);
    return remainder;
  }
  for (const Affine::Part& part : remainder.parts) {
    const std::int64_t inner = length / std::abs(part.coefficient);
    const std::int64_t extent = dims[part.variable].length.constant;
    if (length % part.coefficient == 0 && extent > inner && extent % inner == 0) {
      return Refinement{Refinement::Kind::nest, part.variable, inner};
    }
  }
  return NotAffine{};
}

AxisOrder long_axes(const Shape& shape) {
  AxisOrder axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Whether the two axes lie in memory as one longer axis would.
bool joins(std::span<const Quantity> strides, int outer, int inner, std::int64_t inner_length) {
  return !strides.empty() && strides[inner].is_constant() &&
         strides[outer] == Quantity{strides[inner].constant * inner_length};
}

}  // namespace

DimSet dims_of(const Index& index) {
  DimSet dims;
  for (const Affine& position : index) dims |= position.dims();
  return dims;
}

std::uint64_t hash_of(const Index& index) {
  std::uint64_t hash = 0;
  for (const Affine& position : index) hash = mix(hash, position.hash());
  return hash;
}

Box Box::of(const Shape& shape, std::uint64_t axes) {
  Box box{.origin = InlineVector<std::int64_t, kMaxRank>(shape.size()), .sides = {}};
  for (const int axis : long_axes(shape)) {
    if (((axes >> static_cast<unsigned>(axis)) & 1U) != 0)
      box.sides.push_back({axis, shape[axis], 1});
  }
  return box;
}

std::optional<Box> Box::refine(const Refinement& change) {
  const auto side = static_cast<std::size_t>(change.dim);
  const Side whole = sides[side];
  const auto at = static_cast<std::ptrdiff_t>(side);
  sides[side].extent = change.at;
  if (change.kind == Refinement::Kind::nest) {
    sides.insert(sides.begin() + at,
                 {whole.axis, whole.extent.length() / change.at, whole.step * change.at});
    return std::nullopt;
  }
  Box rest = *this;
  rest.origin[whole.axis] += change.at * whole.step;
  rest.sides[side].extent = whole.extent.length() - change.at;
  for (Box* box : {this, &rest}) {
    if (box->sides[side].extent == 1) box->sides.erase(box->sides.begin() + at);
  }
  return rest;
}

Index through_view(const Index& index, const ViewMap& view) {
  Index result(view.size());
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    result[axis].constant = view[axis].offset;
    for (const auto [own, step] : view[axis].terms()) result[axis].add(index[own], {step});
  }
  return result;
}

Interval bounds_of(const Affine& affine, std::span<const Dim> dims) {
  Interval bounds{affine.constant, affine.constant};
  for (const Affine::Part& part : affine.parts)
    bounds.extend(part.coefficient, dims[part.variable].length.constant);
  return bounds;
}

Quantity stride_of(const Affine::Part& part, Quantities& quantities) {
  if (part.formula < 0) return {part.coefficient};
  return quantities.product({.formula = part.formula}, {part.coefficient});
}

Affine packed_position(const Index& index, const Shape& shape, std::int64_t unit,
                       Quantities& quantities) {
  Affine position;
  Quantity stride{unit};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    position.add(index[axis], stride);
    if (axis > 0) stride = quantities.product(stride, quantities.extent(shape[axis]));
  }
  return position;
}

std::variant<Index, Refinement, NotAffine> through_reshape(const Index& index, const Shape& to,
                                                           const Shape& from,
                                                           std::span<const Quantity> strides,
                                                           std::span<const Dim> dims) {
  Index result(from.size());
  AxisOrder targets = long_axes(to);
  AxisOrder sources = long_axes(from);
  // From the inside out, take the fewest axes of each shape that hold the same elements.
  while (!targets.empty()) {
    Affine position = index[targets.back()];
    std::int64_t target_size = to[targets.back()].length();
    targets.pop_back();
    AxisOrder group{sources.back()};
    std::int64_t source_size = from[sources.back()].length();
    sources.pop_back();
    while (target_size != source_size) {
      if (target_size < source_size) {
        position.add(index[targets.back()], {target_size});
        target_size *= to[targets.back()].length();
        targets.pop_back();
      } else {
        group.push_back(sources.back());
        source_size *= from[sources.back()].length();
        sources.pop_back();
      }
    }
    int axis = group[0];
    std::int64_t length = from[axis].length();
    for (const int outer : std::span(group).subspan(1)) {
      if (joins(strides, outer, axis, length)) {
        length *= from[outer].length();
        continue;
      }
      auto remainder = divide(position, length, dims);
      if (const auto* change = std::get_if<Refinement>(&remainder)) return *change;
      if (std::holds_alternative<NotAffine>(remainder)) return NotAffine{};
      result[axis] = std::get<Affine>(std::move(remainder));
      axis = outer;
      length = from[outer].length();
    }
    result[axis] = std::move(position);
  }
  return result;
}

std::variant<int, Refinement, NotAffine> side_of(const Affine& position, std::int64_t boundary,
                                                 std::span<const Dim> dims) {
  if (position.has_terms()) return NotAffine{};
  const Interval bounds = bounds_of(position, dims);
  if (bounds.high < boundary) return 0;
  if (bounds.low >= boundary) return 1;
  // Cut the outermost loop where its iterations first reach across.
  const Affine::Part& outer = *std::ranges::max_element(
      position.parts, {}, [](const Affine::Part& part) { return std::abs(part.coefficient); });
  Affine rest = position;
  rest.remove(outer.variable);
  const Interval first = bounds_of(rest, dims);
  const std::int64_t gap = outer.coefficient > 0 ? boundary - first.high : first.low - boundary + 1;
  const std::int64_t at = gap <= 0 ? 1 : divide_up(gap, std::abs(outer.coefficient));
  return Refinement{Refinement::Kind::cut, outer.variable, at};
}

}  // namespace kiln::ir
