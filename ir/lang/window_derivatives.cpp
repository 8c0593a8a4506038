// The derivatives of windows, diagonals and pads. Each element of the operand sums the gradient of
// its copies, which it finds by a view, so nothing is scattered.

#include <algorithm>

#include "ir/lang/derivatives.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

Tensor with_zeros(Tensor g, std::size_t axis, std::int64_t before, std::int64_t after) {
  return padded(g, {static_cast<int>(axis), before, after}, zeros(g, {}));
}

/// Element `p` is in window `p - k` at place `k`. Windows and places can trade roles, so the sum
/// runs over the fewer.
Tensor through_windows(Tensor g, std::size_t axis) {
  const std::size_t last = g.rank() - 1;
  if (g.shape()[last].length() > g.shape()[axis].length()) g = swapped(g, axis, last);
  const std::int64_t size = g.shape()[last].length();
  const Tensor around = windows(with_zeros(g, axis, size - 1, size - 1), axis, size);
  const Tensor copies = diagonal_of(reversed(around, last + 1), last, last + 1);
  return drop_axes(sum(copies, AxisSet{1} << last), AxisSet{1} << last);
}

Tensor through_diagonal(Tensor x, std::size_t first, std::size_t second, Tensor g,
                        const ViewMap& sources) {
  const Shape shape = x.shape();
  ViewMap spread(g.rank());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    spread[static_cast<std::size_t>(sources[axis].axis)] = {static_cast<int>(axis), 1, 0};
  }
  const Tensor rows = counting(*g.tape, shape[first], first, shape.size());
  const Tensor columns = counting(*g.tape, shape[second], second, shape.size());
  return where(equal(rows, columns), g.tape->view(g, spread, shape), 0.0);
}

/// The gradient of a border, which starts at `start` on the row's endless continuation, as that of
/// the row's own elements.
Tensor folded(Tensor border, std::size_t axis, const Continuation& row, std::int64_t start) {
  const std::int64_t width = border.shape()[axis].length();
  const std::int64_t period = row.period();
  if (period == 0) {
    const std::int64_t element = row.element_at(start);
    return with_zeros(sum(border, AxisSet{1} << axis), axis, element, row.length - 1 - element);
  }
  const std::int64_t first = row.element_at(start);
  const std::int64_t last = row.element_at(start + width - 1);
  if ((row.mode == PadMode::wrap ? last - first : first - last) == width - 1) {
    const std::int64_t low = std::min(first, last);
    return with_zeros(first > last ? reversed(border, axis) : border, axis, low,
                      row.length - low - width);
  }

  // It goes round more than once: sum whole periods, and add the mirrored half to the other.
  const std::int64_t lead = (start % period + period) % period;
  const std::int64_t periods = (lead + width + period - 1) / period;
  Shape shape = insert_axis(border, axis).shape();
  shape[axis] = periods;
  shape[axis + 1] = period;
  const Tensor whole = with_zeros(border, axis, lead, periods * period - lead - width);
  const AxisSet rounds = AxisSet{1} << axis;
  const Tensor phases = drop_axes(sum(border.tape->reshape(whole, shape), rounds), rounds);
  const std::int64_t mirrored = period - row.length;
  if (mirrored == 0) return phases;
  const std::int64_t ends = (row.length - mirrored) / 2;
  const Tensor back = reversed(narrow(phases, axis, row.length, mirrored), axis);
  return narrow(phases, axis, 0, row.length) + with_zeros(back, axis, ends, ends);
}

}  // namespace

std::optional<Tensor> pull_back_overlap(Tensor x, const ViewMap& sources, Tensor gradient) {
  for (std::size_t axis = 0; axis < sources.size(); ++axis) {
    if (sources[axis].window >= 0) return through_windows(gradient, axis);
    for (std::size_t earlier = 0; earlier < axis && sources[axis].axis >= 0; ++earlier) {
      if (sources[earlier].axis == sources[axis].axis)
        return through_diagonal(x, earlier, axis, gradient, sources);
    }
  }
  return std::nullopt;
}

Tensor pull_back_pad(Tensor x, std::size_t operand, const Padding& padding, Tensor gradient) {
  const auto axis = static_cast<std::size_t>(padding.axis);
  const std::int64_t length = gradient.shape()[axis].length() - padding.before - padding.after;
  if (operand == 1) {
    Shape inside = gradient.shape();
    inside[axis] = length;
    Tape& tape = *x.tape;
    const Tensor is_inside = tape.constant(Number::of_bool(true), Type::boolean, inside);
    return where(padded(is_inside, padding, zeros(is_inside, {})), 0.0, gradient);
  }
  Tensor total = narrow(gradient, axis, padding.before, length);
  if (padding.mode == PadMode::constant) return total;
  const Continuation row{padding.mode, length};
  if (padding.before > 0)
    total = total + folded(narrow(gradient, axis, 0, padding.before), axis, row, -padding.before);
  if (padding.after > 0) {
    const Tensor after = narrow(gradient, axis, padding.before + length, padding.after);
    total = total + folded(after, axis, row, length);
  }
  return total;
}

}  // namespace kiln::ir::lang
