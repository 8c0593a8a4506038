// The derivatives of views and pads. Each element of the operand sums the gradient of
// its copies, which it finds by a view, so nothing is scattered.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/lang/derivatives.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// Zeros on both sides of an axis, as a pad.
Tensor with_zeros(Tensor g, std::size_t axis, std::int64_t before, std::int64_t after) {
  return padded(g, {static_cast<int>(axis), before, after}, zeros(g, {}));
}

/// The same as a concatenation.
Tensor between_zeros(Tensor g, std::size_t axis, std::int64_t before, std::int64_t after) {
  const auto border = [&](std::int64_t count) {
    Shape shape = g.shape();
    shape[axis] = count;
    return zeros(g, shape);
  };
  if (before > 0) g = g.tape->concat(border(before), g, axis);
  return after > 0 ? g.tape->concat(g, border(after), axis) : g;
}

/// Puts the elements along an axis `step` apart from `first` on, among `length` zeros.
Tensor scattered(Tensor g, std::size_t axis, std::int64_t first, std::int64_t step,
                 std::int64_t length) {
  Shape shape = g.shape();
  std::int64_t count = shape[axis].length();
  if (step > 1) {
    const Tensor spaced = between_zeros(insert_axis(g, axis + 1), axis + 1, 0, step - 1);
    shape[axis] = count * step;
    count = std::min(count * step, length - first);
    g = narrow(g.tape->reshape(spaced, shape), axis, 0, count);
  }
  return between_zeros(g, axis, first, length - first - count);
}

/// Sums over what the view broadcast, restores the order of the rest, and fills what the view left
/// out with zeros.
Tensor through_view(Tensor x, ViewMap sources, Tensor g) {
  const Shape from = x.shape();
  const Shape seen = g.shape();
  AxisSet stretched = all_axes(seen.size());
  ViewMap inverse(seen.size());
  Shape picked(from.size());
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    AxisSource& source = sources[axis];
    if (source.axis < 0) continue;
    const auto own = static_cast<std::size_t>(source.axis);
    stretched &= ~(AxisSet{1} << own);
    picked[axis] = seen[own];
    inverse[own] = {static_cast<int>(axis), 1, 0};
    if (source.step < 0) {
      const std::int64_t last = seen[own].length() - 1;
      inverse[own] = {static_cast<int>(axis), -1, last};
      source = {source.axis, -source.step, source.offset + (source.step * last)};
    }
  }
  g = g.tape->view(sum(g, stretched), inverse, picked);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (picked[axis] == from[axis]) continue;
    g = scattered(g, axis, sources[axis].offset, sources[axis].step, from[axis].length());
  }
  return g;
}

/// Element `p` along `axis` is the sum of all those at `p - k` there and at `k` along `taps`, which
/// is left with one element. The two axes can trade roles, so the sum runs over the shorter.
Tensor overlapped(Tensor g, std::size_t axis, std::size_t taps) {
  if (g.shape()[taps].length() > g.shape()[axis].length()) g = swapped(g, axis, taps);
  const std::int64_t size = g.shape()[taps].length();
  if (size == 1) return g;
  const std::size_t last = g.rank();
  const Tensor around = windows(with_zeros(g, axis, size - 1, size - 1), axis, size);
  return sum(diagonal_of(reversed(around, last), taps, last), AxisSet{1} << taps);
}

/// Adds up the windows where they overlap, and leaves the source as a plain slice of the result.
Tensor through_window(AxisSource& source, Tensor g) {
  auto terms = source.terms();
  const auto length = [&](const AxisSource::Term& term) { return g.shape()[term.axis].length(); };
  for (AxisSource::Term& term : terms) {
    if (term.step > 0) continue;
    g = reversed(g, term.axis);
    source.offset += term.step * (length(term) - 1);
    term.step = -term.step;
  }
  if (terms[0].step < terms[1].step) std::swap(terms[0], terms[1]);
  const auto [axis, stride] = terms[0];
  const auto [taps, dilation] = terms[1];
  const std::int64_t size = (length(terms[1]) - 1) * dilation + 1;
  const std::int64_t span = (length(terms[0]) - 1) * stride + size;
  source = {axis, 1, source.offset};
  if (dilation > 1) g = scattered(g, taps, 0, dilation, size);
  if (stride == 1) return overlapped(g, axis, taps);

  // Tap `stride * m + r` of window `i` lies at `stride * (i + m) + r`, so each `r` is a problem of
  // its own, with a stride of 1.
  const std::int64_t rounds = (size + stride - 1) / stride;
  Shape shape = insert_axis(g, taps).shape();
  shape[taps] = rounds;
  shape[taps + 1] = stride;
  g = g.tape->reshape(with_zeros(g, taps, 0, rounds * stride - size), shape);
  g = drop_axes(overlapped(g, axis + (axis > taps ? 1 : 0), taps), AxisSet{1} << taps);
  shape = g.shape();
  shape[axis] = shape[axis].length() * stride;
  shape[taps] = 1;
  g = swapped(insert_axis(g, axis + 1), axis + 1, taps + (taps > axis ? 1 : 0));
  return narrow(g.tape->reshape(g, shape), axis, 0, span);
}

/// Two axes of the operand that one of the view's runs along.
std::optional<std::pair<std::size_t, std::size_t>> find_diagonal(const ViewMap& sources) {
  std::array<std::optional<std::size_t>, kMaxRank> named_by;
  for (std::size_t axis = 0; axis < sources.size(); ++axis) {
    for (const AxisSource::Term term : sources[axis].terms()) {
      if (const auto first = std::exchange(named_by[term.axis], axis))
        return std::pair(*first, axis);
    }
  }
  return std::nullopt;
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

bool has_diagonal(const ViewMap& sources) { return find_diagonal(sources).has_value(); }

Tensor pull_back_view(Tensor x, ViewMap sources, Tensor gradient) {
  if (const auto axes = find_diagonal(sources))
    return through_diagonal(x, axes->first, axes->second, gradient, sources);
  for (AxisSource& source : sources) {
    if (source.window >= 0) gradient = through_window(source, gradient);
  }
  return through_view(x, sources, gradient);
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
