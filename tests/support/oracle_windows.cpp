// The oracle's pads, windows and their kin. Each lists, for one axis, where its elements come from.

#include <algorithm>
#include <numeric>

#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

using Value = Oracle::Value;

Tensor listed(const Tensor& x, std::int64_t axis, const Ints& sources, const Ints& shape) {
  return take(x, {DType::i64, shape, {sources.begin(), sources.end()}}, axis);
}

Tensor listed(const Tensor& x, std::int64_t axis, const Ints& sources) {
  return listed(x, axis, sources, {std::ssize(sources)});
}

std::int64_t length_of(const Tensor& x, std::int64_t axis) {
  return x.shape[axis_of(axis, x.shape.size())];
}

/// The elements that are met on a walk out of the row from one end, step by step.
Ints walk(std::int64_t length, std::int64_t step, std::int64_t count, const std::string& mode) {
  Ints met;
  for (std::int64_t at = step < 0 ? 0 : length - 1; std::ssize(met) < count; met.push_back(at)) {
    if (at + step >= 0 && at + step < length) {
      at += step;
    } else if (mode == "wrap") {
      at = length - 1 - at;
    } else if (mode == "symmetric" || mode == "reflect") {
      step = -step;
      if (mode == "reflect" && length > 1) at += step;
    }
  }
  return met;
}

Tensor pad(Tensor x, const Value& widths, const std::string& mode, Real fill) {
  for (std::int64_t axis = 0; axis < std::ssize(x.shape); ++axis) {
    const Ints pair = integers_of(widths.items.empty() ? widths : widths.items.begin()[axis]);
    const std::int64_t length = length_of(x, axis);
    if (length == 0) throw Invalid("the oracle pads no empty axis");
    Ints sources = walk(length, -1, pair.front(), mode);
    std::ranges::reverse(sources);
    for (std::int64_t at = 0; at < length; ++at) sources.push_back(at);
    for (const std::int64_t at : walk(length, 1, pair.back(), mode)) sources.push_back(at);
    x = listed(x, axis, sources);
    if (mode != "constant") continue;
    const std::int64_t stride = packed_strides(x.shape).begin()[axis];
    for (std::int64_t at = 0; at < std::ssize(x.values); ++at) {
      const std::int64_t place = at / stride % std::ssize(sources) - pair.front();
      if (place < 0 || place >= length) x.values.begin()[at] = fill;
    }
  }
  return x;
}

Tensor moved_last(const Tensor& x, std::int64_t axis) {
  Ints order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return transpose(x, order);
}

Tensor windows(Tensor x, const Ints& sizes, const Ints& axes) {
  for (std::size_t at = 0; at < sizes.size(); ++at) {
    const Ints shape = {length_of(x, axes[at]) - sizes[at] + 1, sizes[at]};
    if (shape[0] < 1) throw Invalid("the window is too long");
    if (count_of(shape) > 1'000'000) throw Invalid("too large for the oracle");
    x = moved_last(listed(x, axes[at], offsets(shape, {1, 1}), shape), axes[at] + 1);
  }
  return x;
}

/// The main diagonal of the last two axes.
Tensor diagonal(const Tensor& x) {
  const std::int64_t columns = length_of(x, -1);
  Ints flat(x.shape.begin(), x.shape.end() - 1);
  flat.back() *= columns;
  return listed(reshape(x, flat), -1,
                offsets({std::min(length_of(x, -2), columns)}, {columns + 1}));
}

}  // namespace

std::optional<Tensor> rearrange(const std::string& name, const std::vector<Value>& arguments) {
  const Tensor& x = arguments.at(0).tensor;
  if (name == "pad") {
    const Real fill = arguments.size() > 3 ? cast(arguments[3].tensor, x.type).values[0] : 0;
    return pad(x, arguments[1], arguments.size() > 2 ? arguments[2].word : "constant", fill);
  }
  if (name == "sliding_window_view")
    return windows(x, integers_of(arguments[1]), integers_of(arguments.at(2)));
  if (name == "diagonal") return diagonal(x);
  if (name != "repeat" && name != "roll") return std::nullopt;

  const std::int64_t count = integer_of(arguments[1]);
  const std::int64_t axis = integer_of(arguments.at(2));
  const std::int64_t length = length_of(x, axis);
  if (name == "repeat") return listed(x, axis, offsets({length, count}, {1, 0}));
  Ints sources = offsets({length}, {1});
  for (std::int64_t step = 0; step < count && length > 0; ++step)
    std::rotate(sources.begin(), sources.end() - 1, sources.end());
  return listed(x, axis, sources);
}

}  // namespace kiln::test
