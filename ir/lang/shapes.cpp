// The functions that move, repeat or drop elements, and are made of the basic views.

#include <algorithm>
#include <array>

#include "ir/lang/definitions.hpp"
#include "ir/lang/dynamic.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

std::int64_t count_of(const Call& call, const Object& object) {
  const std::int64_t count =
      call.integer(object, fmt::format("the count of {}", call.function.name));
  if (count < 0)
    refuse(Error::Kind::value, "{}: the count {} is negative", call.function.name, count);
  return count;
}

/// An axis `count` times as long: a new one is stretched just `inside` it or outside, and merged.
Tensor repeated(const Call& call, Tensor x, std::size_t axis, std::int64_t count, bool inside) {
  if (count == 1) return x;
  Shape merged = x.shape();
  DerivedLengths& lengths = call.tracer.host().lengths();
  merged[axis] = merged[axis].is_symbolic()
                     ? lengths.extent_of(lengths.length_of(merged[axis]) * count)
                     : checked_length(Number::Wide{merged[axis].length()} * count);
  if (x.shape()[axis] == 1) return broadcast(x, merged);
  const std::size_t added = axis + (inside ? 1 : 0);
  x = insert_axis(x, added);
  Shape stretched = x.shape();
  stretched[added] = count;
  return reshaped(call.tracer, broadcast(x, stretched), merged);
}

Tensor rolled(const Call& call, Tensor x, std::size_t axis, Number::Wide shift) {
  if (shift == 0) return x;
  if (x.shape()[axis].is_symbolic()) return dynamic::rolled(call.tracer, x, axis, shift);
  const std::int64_t length = x.shape()[axis].length();
  if (length == 0) return x;
  const auto moved = static_cast<std::int64_t>((shift % length + length) % length);
  if (moved == 0) return x;
  const Tensor last = narrow(x, axis, length - moved, moved);
  return x.tape->concat(last, narrow(x, axis, 0, length - moved), axis);
}

/// `x` where its column less its row stands in that relation to `k`, and else 0.
Object triangle(const Call& call, bool is_lower) {
  Tensor x = call.tensor(0);
  if (x.rank() == 0) call.refuse_argument(0, "a tensor of rank 1 or more");
  if (x.rank() == 1) x = broadcast(x, {x.shape()[0], x.shape()[0]});
  const Shape shape = x.shape();
  const Tensor gap =
      counting(*x.tape, shape.back(), 1, 2) - counting(*x.tape, shape[shape.size() - 2], 0, 2);
  const Object k = call.value_or(1, Number());
  if (!is_integer(call.tracer.type_of(k))) call.refuse_argument(1, "an integer");
  const Object is_kept = is_lower ? call.tracer.apply(Op::less_equal, {gap, k})
                                  : call.tracer.apply(Op::less_equal, {k, gap});
  return lang::where(call.tracer.tensor(is_kept), x, zeros(x, {}));
}

}  // namespace

Object squeeze(const Call& call) {
  const Tensor x = call.tensor(0);
  const Shape shape = x.shape();
  AxisSet axes = call.axes(1, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis) || shape[axis] == 1) continue;
    if (call[1].is_given()) {
      refuse(Error::Kind::value, "cannot squeeze axis {} of {}: its length is not 1", axis,
             describe(x));
    }
    DerivedLengths& lengths = call.tracer.host().lengths();
    if (shape[axis].is_symbolic()) lengths.assume_at_most(2, lengths.length_of(shape[axis]));
    axes &= ~(AxisSet{1} << axis);
  }
  return drop_axes(x, axes);
}

Object expand_dims(const Call& call) {
  Tensor x = call.tensor(0);
  if (!call[1].is_given()) call.refuse_argument(1, "an axis or a tuple of them");
  const std::size_t rank = x.rank() + call.items(1).size();
  check_rank(rank);
  const AxisSet axes = call.axes(1, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (contains(axes, axis)) x = insert_axis(x, axis);
  }
  return x;
}

Object swapaxes(const Call& call) {
  const Tensor x = call.tensor(0);
  return swapped(x, call.axis(call[1], x.rank()), call.axis(call[2], x.rank()));
}

Object moveaxis(const Call& call) {
  const Tensor x = call.tensor(0);
  const std::size_t rank = x.rank();
  const AxisSet moved = call.axes(1, rank);
  const AxisSet taken = call.axes(2, rank);
  if (call.items(1).size() != call.items(2).size()) {
    refuse(Error::Kind::value, "moveaxis needs a destination for each source, not {} for {}",
           call.items(2).size(), call.items(1).size());
  }
  Permutation order(rank);
  for (std::size_t at = 0; at < call.items(1).size(); ++at) {
    const std::size_t to = call.axis(call.items(2)[at], rank);
    order[to] = call.axis(call.items(1)[at], rank);
  }
  for (std::size_t to = 0, from = 0; to < rank; ++to) {
    if (contains(taken, to)) continue;
    while (contains(moved, from)) ++from;
    order[to] = from++;
  }
  return permuted(x, order);
}

Object ravel(const Call& call) { return raveled(call.tracer, call.tensor(0)); }

Object repeat(const Call& call) {
  const Tensor x = call[2].is_given() ? call.tensor(0) : raveled(call.tracer, call.tensor(0));
  const std::size_t axis = call.optional_axis(2, 0, x.rank());
  return repeated(call, x, axis, count_of(call, call[1]), true);
}

Object tile(const Call& call) {
  Tensor x = call.tensor(0);
  const std::span<const Object> counts = call.items(1);
  while (x.rank() < counts.size()) x = insert_axis(x, 0);
  for (std::size_t at = 0; at < counts.size(); ++at) {
    x = repeated(call, x, x.rank() - counts.size() + at, count_of(call, counts[at]), false);
  }
  return x;
}

Object roll(const Call& call) {
  const Shape shape = call.tensor(0).shape();
  Tensor x = call[2].is_given() ? call.tensor(0) : raveled(call.tracer, call.tensor(0));
  const Object first_axis = Number();
  const std::span<const Object> shifts = call.items(1);
  const std::span<const Object> axes =
      call[2].is_given() ? call.items(2) : std::span(&first_axis, 1);
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) {
    refuse(Error::Kind::value, "roll needs a shift for each axis, not {} for {}", shifts.size(),
           axes.size());
  }
  const std::size_t count = shifts.size() == 1 ? axes.size() : shifts.size();
  for (std::size_t at = 0; at < count; ++at) {
    const std::size_t axis = call.axis(axes[at % axes.size()], x.rank());
    x = rolled(call, x, axis, call.exact_integer(shifts[at % shifts.size()], "the shift of roll"));
  }
  return reshaped(call.tracer, x, shape);
}

Object diagonal(const Call& call) {
  Tensor x = call.tensor(0);
  if (x.rank() < 2) call.refuse_argument(0, "a tensor of rank 2 or more");
  const std::int64_t offset = call.integer_or(1, 0);
  const std::size_t rows = call.axis_or(2, 0, x.rank());
  const std::size_t columns = call.axis_or(3, 1, x.rank());
  if (rows == columns) refuse(Error::Kind::value, "diagonal: axis {} is named twice", rows);
  if (offset != 0 || x.shape()[rows] != x.shape()[columns]) {
    const std::int64_t down = std::clamp<std::int64_t>(-offset, 0, call.fixed_length(x, rows));
    const std::int64_t right = std::clamp<std::int64_t>(offset, 0, call.fixed_length(x, columns));
    const std::int64_t count =
        std::min(x.shape()[rows].length() - down, x.shape()[columns].length() - right);
    x = narrow(narrow(x, rows, down, count), columns, right, count);
  }
  Permutation order;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (axis != rows && axis != columns) order.push_back(axis);
  }
  order.push_back(rows);
  order.push_back(columns);
  return diagonal_of(permuted(x, order), order.size() - 2, order.size() - 1);
}

Object diff(const Call& call) {
  Tracer& tracer = call.tracer;
  Tensor x = call.tensor(0);
  const std::int64_t times = count_of(call, call.value_or(1, Number::of_integer(1)));
  const std::size_t axis = call.axis_or(2, -1, x.rank());
  if (times == 0) return x;
  for (const std::size_t at : {3, 4}) {
    if (!call[at].is_given()) continue;
    const Type type = tracer.common_type(std::array<Object, 2>{x, call[at]});
    Tensor end = tracer.tensor(call[at], type);
    Shape shape = x.shape();
    shape[axis] = 1;
    if (end.rank() == 0) end = broadcast(end, shape);
    x = promote(x, type);
    x = concatenated(tracer, at == 3 ? std::vector{end, x} : std::vector{x, end}, axis);
  }
  const Op op = x.type() == Type::boolean ? Op::not_equal : Op::subtract;
  for (std::int64_t left = times; left > 0 && x.shape()[axis] != 0; --left) {
    if (x.shape()[axis].is_symbolic()) {
      const Tensor later = dynamic::sliced(tracer, x, axis, {.start = 1});
      x = map(op, later, dynamic::sliced(tracer, x, axis, {.stop = -1}));
      continue;
    }
    const std::int64_t count = x.shape()[axis].length() - 1;
    const Tensor later = narrow(x, axis, 1, count);
    x = map(op, later, narrow(x, axis, 0, count));
  }
  return x;
}

Object tril(const Call& call) { return triangle(call, true); }
Object triu(const Call& call) { return triangle(call, false); }

}  // namespace kiln::ir::lang::define
