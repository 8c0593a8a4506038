// The oracle's views and look-ups, all of which copy.

#include <algorithm>
#include <ranges>
#include <utility>

#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

using Value = Oracle::Value;
using Kind = Value::Kind;

Tensor picked(const Tensor& x, const Ints& shape, const Ints& positions) {
  Tensor result = {x.type, shape};
  result.values.reserve(positions.size());
  for (const std::int64_t at : positions) result.values.push_back(x.values.at(std::size_t(at)));
  return result;
}

Tensor strided(const Tensor& x, const Ints& shape, const Ints& strides, std::int64_t start = 0) {
  return picked(x, shape, offsets(shape, strides, start));
}

std::int64_t checked_index(Real index, std::int64_t length) {
  if (index < Real(-length) || index >= Real(length)) throw Invalid("an index is out of range");
  return static_cast<std::int64_t>(index) + (index < 0 ? length : 0);
}

/// The indices that a slice picks, found by walking.
Ints slice_indices(const Value& slice, std::int64_t length) {
  const auto given = [&](std::size_t part) { return slice.items[part].kind != Kind::none; };
  const auto bound = [&](std::size_t part) {
    const std::int64_t value = integer_of(slice.items[part]);
    return value < 0 ? value + length : value;
  };
  const std::int64_t step = given(2) ? integer_of(slice.items[2]) : 1;
  std::int64_t at = step > 0 ? 0 : length - 1;
  if (given(0)) at = step > 0 ? std::max(at, bound(0)) : std::min(at, bound(0));
  Ints indices;
  for (; at >= 0 && at < length && (!given(1) || (bound(1) - at) * step > 0); at += step) {
    indices.push_back(at);
  }
  return indices;
}

}  // namespace

std::size_t axis_of(std::int64_t axis, std::size_t rank) {
  return static_cast<std::size_t>(checked_index(Real(axis), static_cast<std::int64_t>(rank)));
}

std::int64_t integer_of(const Value& value) {
  return static_cast<std::int64_t>(value.tensor.values.at(0));
}

Ints integers_of(const Value& value) {
  if (value.kind != Kind::tuple) return {integer_of(value)};
  Ints integers;
  for (const Value& item : value.items) integers.push_back(integer_of(item));
  return integers;
}

Ints broadcast_shape(const Ints& a, const Ints& b) {
  Ints shape = a.size() > b.size() ? a : b;
  auto into = shape.rbegin();
  for (const std::int64_t length : (a.size() > b.size() ? b : a) | std::views::reverse) {
    if (*into == 1) *into = length;
    if (length != 1 && length != *into) throw Invalid("shapes do not broadcast");
    ++into;
  }
  if (count_of(shape) > 1'000'000) throw Invalid("too large for the oracle");
  return shape;
}

Tensor broadcast_to(const Tensor& x, const Ints& shape) {
  if (x.shape == shape) return x;
  if (broadcast_shape(x.shape, shape) != shape) throw Invalid("shapes do not broadcast");
  Ints strides = packed_strides(x.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (x.shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return strided(x, shape, strides);
}

Tensor transpose(const Tensor& x, const Ints& axes) {
  Ints shape;
  Ints strides;
  for (const std::int64_t axis : axes) {
    shape.push_back(x.shape[axis_of(axis, axes.size())]);
    strides.push_back(packed_strides(x.shape)[axis_of(axis, axes.size())]);
  }
  return strided(x, shape, strides);
}

Tensor reshape(const Tensor& x, Ints shape) {
  const std::int64_t known = count_of(shape);
  if (known < 0) *std::ranges::find(shape, -1) = count_of(x.shape) / -known;
  if (count_of(shape) != count_of(x.shape) || std::ranges::count(shape, -1) > 0) {
    throw Invalid("cannot reshape");
  }
  return {x.type, shape, x.values};
}

Tensor flip(const Tensor& x, const Ints& axes) {
  Ints strides = packed_strides(x.shape);
  std::int64_t start = 0;
  for (const std::int64_t given : axes) {
    const std::size_t axis = axis_of(given, x.shape.size());
    start += (x.shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return strided(x, x.shape, strides, start);
}

Tensor subscript(const Tensor& x, const Value& index) {
  const Value& first = index.items.at(0);
  if (first.kind == Kind::tensor && !first.tensor.weak) return take(x, first.tensor, 0);
  std::vector<Value> items = index.items;
  if (std::ranges::count(items, Kind::ellipsis, &Value::kind) == 0)
    items.push_back({Kind::ellipsis});
  const auto whole = std::ssize(x.shape) + std::ranges::count(items, Kind::none, &Value::kind) + 1 -
                     std::ssize(items);
  if (whole < 0) throw Invalid("too many indices");
  const auto dots = items.erase(std::ranges::find(items, Kind::ellipsis, &Value::kind));
  items.insert(dots, static_cast<std::size_t>(whole), {Kind::slice, {}, {{}, {}, {}}});

  const Ints from = packed_strides(x.shape);
  Ints shape;
  Ints strides;
  std::int64_t start = 0;
  std::size_t axis = 0;
  for (const Value& item : items) {
    if (item.kind == Kind::none) {
      shape.push_back(1);
      strides.push_back(0);
      continue;
    }
    const Ints indices = item.kind == Kind::slice
                             ? slice_indices(item, x.shape[axis])
                             : Ints{checked_index(item.tensor.values[0], x.shape[axis])};
    if (!indices.empty()) start += indices[0] * from[axis];
    if (item.kind == Kind::slice) {
      shape.push_back(std::ssize(indices));
      strides.push_back(indices.size() > 1 ? (indices[1] - indices[0]) * from[axis] : 0);
    }
    ++axis;
  }
  return strided(x, shape, strides, start);
}

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const std::size_t along = axis_of(axis, x.shape.size());
  const auto split = x.shape.begin() + static_cast<std::ptrdiff_t>(along);
  Ints shape(x.shape.begin(), split);
  const std::int64_t outer = count_of(shape);
  const std::int64_t inner = packed_strides(x.shape)[along];
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), split + 1, x.shape.end());
  if (count_of(shape) > 1'000'000) throw Invalid("too large for the oracle");
  Ints positions;
  for (std::int64_t o = 0; o < outer; ++o) {
    for (const Real index : indices.values) {
      const std::int64_t row = (o * *split) + checked_index(index, *split);
      for (std::int64_t i = 0; i < inner; ++i) positions.push_back((row * inner) + i);
    }
  }
  return picked(x, shape, positions);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  if (x.shape.size() != indices.shape.size()) throw Invalid("ranks differ");
  const std::size_t along = axis_of(axis, x.shape.size());
  Ints shape = x.shape;
  shape[along] = 1;
  shape = broadcast_shape(shape, indices.shape);
  Ints table_shape = shape;
  table_shape[along] = x.shape[along];
  Ints strides = packed_strides(table_shape);
  const std::int64_t step = std::exchange(strides[along], 0);
  Ints positions = offsets(shape, strides);
  const Tensor wanted = broadcast_to(indices, shape);
  for (std::size_t at = 0; at < positions.size(); ++at) {
    positions[at] += step * checked_index(wanted.values[at], x.shape[along]);
  }
  return picked(broadcast_to(x, table_shape), shape, positions);
}

}  // namespace kiln::test
