#include "ir/lang/dynamic.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "ir/lang/functions.hpp"
#include "ir/lang/look_ups.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::dynamic {
namespace {

/// Indices are `i32`, and the sum of two must fit.
constexpr std::int64_t kLongest = (std::int64_t{1} << 30) - 1;

/// Keeps a bound within `i32`. That changes no result, since no axis here is longer.
std::int64_t clamped(std::int64_t bound) { return std::clamp(bound, -kLongest - 1, kLongest + 1); }

/// Lengths and positions, as polynomials and as tensors.
class Ruler {
 public:
  explicit Ruler(Tracer& tracer) : tracer_(tracer), lengths_(tracer.host().lengths()) {}

  Length length(Extent extent) {
    Length length = lengths_.length_of(extent);
    assume_at_most(length, kLongest);
    return length;
  }
  Length size(std::span<const Extent> extents) {
    Length product = 1;
    for (const Extent extent : extents) product = product * lengths_.length_of(extent);
    return product;
  }
  Extent extent(const Length& length, std::int64_t divisor = 1) {
    return lengths_.extent_of(length, divisor);
  }
  void assume_at_most(const Length& low, const Length& high) { lengths_.assume_at_most(low, high); }

  /// Of a position, which is assumed to lie from 0 to `kLongest`.
  Tensor value(const Length& position) {
    assume_at_most(position, kLongest);
    if (const auto known = position.constant()) {
      return tracer_.tensor(Number::of_integer(clamped(*known)), Type::i32);
    }
    return tracer_.length(extent(position + 1), Type::i32) - 1;
  }
  /// 0, 1, 2 … along one axis.
  Tensor count(Extent extent, std::size_t axis = 0, std::size_t rank = 1) {
    assume_at_most(lengths_.length_of(extent), kLongest);
    return counting(tracer_.tape(), extent.is_symbolic() ? extent : clamped(extent.length()), axis,
                    rank);
  }

 private:
  Tracer& tracer_;
  DerivedLengths& lengths_;
};

Tensor clipped(Tensor index, Tensor length) {
  return map(Op::minimum, map(Op::maximum, index, 0.0), length - 1);
}

/// A position from the start, or if it is negative from the end.
Length position_of(std::int64_t bound, const Length& length) {
  return (bound < 0 ? length : Length()) + clamped(bound);
}

Tensor strided(Tracer& tracer, Tensor x, std::size_t axis, const Length& first, std::int64_t step,
               Extent count) {
  Ruler ruler(tracer);
  Shape shape = x.shape();
  shape[axis] = count;
  if (is_empty(shape)) return zeros(x, shape);
  const Tensor indices = (ruler.count(count) * static_cast<double>(step)) + ruler.value(first);
  const Tensor looked_up = look_up(x, indices, axis);
  const std::optional<std::int64_t> offset = first.constant();
  if (!offset) return looked_up;
  ViewMap sources = identity_sources(shape.size());
  sources[axis] = {static_cast<int>(axis), step, *offset};
  // The gradient of a view is a pad of fixed widths, so this one takes that of the look-up.
  return x.tape->with_rule(x.tape->view(x, sources, shape), Tape::Rule::alike, {looked_up});
}

// NOLINTNEXTLINE(*-no-recursion): its depth is bounded.
std::optional<Length> length_of_step(Tracer& tracer, std::int32_t position, int depth) {
  using Step = HostProgram::Step;
  const Step step = tracer.host()[position];
  DerivedLengths& lengths = tracer.host().lengths();
  tracer.tape().spend(16);
  if (step.sort != Number::Sort::integer || depth == 32) return std::nullopt;
  if (step.kind == Step::Kind::extent) return lengths.length_of(Extent::symbolic(step.source));
  if (step.kind == Step::Kind::literal && step.literal.fits(Type::i64)) {
    return static_cast<std::int64_t>(step.literal.integer());
  }
  if (step.operands.size() != 2) return std::nullopt;
  const std::optional<Length> a = length_of_step(tracer, step.operands[0], depth + 1);
  const std::optional<Length> b = a ? length_of_step(tracer, step.operands[1], depth + 1) : a;
  if (!a || !b) return std::nullopt;
  if (step.op == Op::add) return *a + *b;
  if (step.op == Op::subtract) return *a - *b;
  if (step.op == Op::multiply) return *a * *b;
  const std::int64_t divisor = b->constant().value_or(0);
  if (step.op != Op::floor_divide || divisor < 1) return std::nullopt;
  lengths.assume_at_most(0, *a);
  return lengths.length_of(lengths.extent_of(*a, divisor));
}

/// What -1 stands for, once the extents that both shapes have are cancelled.
std::optional<Extent> missing_extent(Ruler& ruler, Shape from, const Shape& to) {
  Length known = 1;
  for (const Extent extent : to) {
    auto* const same = std::ranges::find(from, extent);
    if (same != from.end() && extent != 0) {
      from.erase(same);
    } else {
      known = known * ruler.size({&extent, 1});
    }
  }
  const std::int64_t divisor = known.constant().value_or(0);
  if (divisor == 0) return std::nullopt;
  return ruler.extent(ruler.size(from), divisor);
}

}  // namespace

std::optional<Extent> extent_of(Tracer& tracer, const Object& number) {
  if (number.kind != Object::Kind::runtime) return std::nullopt;
  const std::optional<Length> length = length_of_step(tracer, number.position, 0);
  if (!length) return std::nullopt;
  tracer.host().lengths().assume_at_most(0, *length);
  return tracer.host().lengths().extent_of(*length);
}

Tensor sliced(Tracer& tracer, Tensor x, std::size_t axis, const Slice& slice) {
  Ruler ruler(tracer);
  const Length length = ruler.length(x.shape()[axis]);
  const std::int64_t step = clamped(slice.step);
  // Its elements lie from `low` to below `high`.
  const auto bound = [&](std::optional<std::int64_t> given, const Length& otherwise) {
    return given ? position_of(*given, length) + (step < 0 ? 1 : 0) : otherwise;
  };
  const Length low = bound(step > 0 ? slice.start : slice.stop, 0);
  const Length high = bound(step > 0 ? slice.stop : slice.start, length);
  ruler.assume_at_most(0, low);
  ruler.assume_at_most(high, length);
  const Extent count = ruler.extent(high - low + (std::abs(step) - 1), std::abs(step));
  return strided(tracer, x, axis, step > 0 ? low : high - 1, step, count);
}

Tensor indexed(Tracer& tracer, Tensor x, std::size_t axis, std::int64_t index) {
  Ruler ruler(tracer);
  const Length length = ruler.length(x.shape()[axis]);
  const Length position = position_of(index, length);
  ruler.assume_at_most(0, position);
  ruler.assume_at_most(position + 1, length);
  return strided(tracer, x, axis, position, 1, 1);
}

Tensor rolled(Tracer& tracer, Tensor x, std::size_t axis, Number::Wide shift) {
  const Extent extent = x.shape()[axis];
  const Object moved =
      tracer.apply(Op::remainder, {Number::of_integer(shift), tracer.object_of(extent)});
  // A negative index counts from the end.
  return look_up(x, Ruler(tracer).count(extent) - tracer.tensor(moved, Type::i32), axis);
}

Tensor windows(Tracer& tracer, Tensor x, std::size_t axis, std::int64_t size) {
  Ruler ruler(tracer);
  const Extent count = ruler.extent(ruler.length(x.shape()[axis]) - size + 1);
  const Tensor starts = ruler.count(count, 0, 2);
  Tensor all = look_up(x, starts + ruler.count(size, 1, 2), axis);
  for (std::size_t at = axis + 1; at + 1 < all.rank(); ++at) all = swapped(all, at, at + 1);
  return all;
}

Tensor padded(Tracer& tracer, Tensor x, const Padding& padding, Tensor fill) {
  Ruler ruler(tracer);
  const auto axis = static_cast<std::size_t>(padding.axis);
  const Length length = ruler.length(x.shape()[axis]);
  const Extent count = ruler.extent(length + padding.before + padding.after);
  const Tensor n = ruler.value(length);
  const Tensor before = ruler.value(padding.before);
  const Tensor at = ruler.count(count) - before;
  if (padding.mode == PadMode::constant || padding.mode == PadMode::edge) {
    const Tensor nearest = look_up(x, clipped(at, n), axis);
    if (padding.mode == PadMode::edge) return nearest;
    const Tensor place = ruler.count(count, axis, x.rank()) - before;
    return where(equal(clipped(place, n), place), nearest, fill);
  }
  // One reflection or turn is enough.
  const int skipped = padding.mode == PadMode::reflect ? 1 : 0;
  ruler.assume_at_most(Length(std::max(padding.before, padding.after)) + skipped, length);
  if (padding.mode == PadMode::wrap) return look_up(x, where(less(at, n), at, at - n), axis);
  const Tensor inside = map(Op::maximum, at, (skipped - 1) - at);
  return look_up(x, map(Op::minimum, inside, (n * 2) - (1 + skipped) - inside), axis);
}

Tensor joined(Tracer& tracer, std::span<const Tensor> parts, std::size_t axis) {
  Ruler ruler(tracer);
  Length total;
  for (const Tensor part : parts) total = total + ruler.length(part.shape()[axis]);
  const Extent count = ruler.extent(total);
  std::optional<Tensor> whole;
  Length start;
  for (const Tensor part : parts) {
    const Extent extent = part.shape()[axis];
    if (extent == 0) continue;
    const Tensor first = ruler.value(start);
    const Tensor length = ruler.value(ruler.length(extent));
    const Tensor own = look_up(part, clipped(ruler.count(count) - first, length), axis);
    whole = whole ? where(less(ruler.count(count, axis, part.rank()), first), *whole, own) : own;
    start = start + ruler.length(extent);
  }
  return whole.value_or(parts[0]);
}

std::optional<Tensor> reshaped(Tracer& tracer, Tensor x, Shape shape,
                               std::optional<std::size_t> unknown) {
  Ruler ruler(tracer);
  if (unknown) {
    const std::optional<Extent> missing = missing_extent(ruler, x.shape(), shape);
    if (!missing) return std::nullopt;
    shape[*unknown] = *missing;
  }
  const Length size = ruler.size(x.shape());
  const Length surplus = size - ruler.size(shape);
  if (surplus.constant().value_or(0) != 0 || is_empty(x.shape()) != is_empty(shape))
    return std::nullopt;
  if (is_empty(shape)) return zeros(x, shape);
  ruler.assume_at_most(surplus, 0);
  ruler.assume_at_most(0, surplus);

  // Only the axes between those that both shapes start and end with are looked up.
  const Shape old_shape = x.shape();
  std::span<const Extent> from = old_shape;
  std::span<const Extent> to = shape;
  const std::array<Object, 3> whole = {Object::Kind::none, Object::Kind::none, Object::Kind::none};
  std::vector<Object> index;
  for (; !from.empty() && !to.empty() && from.front() == to.front();
       from = from.subspan(1), to = to.subspan(1)) {
    index.push_back(tracer.sequence(Object::Kind::slice, whole));
  }
  while (!from.empty() && !to.empty() && from.back() == to.back()) {
    from = from.first(from.size() - 1);
    to = to.first(to.size() - 1);
  }
  Tensor position = ruler.value(0);
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    position =
        (position * ruler.value(ruler.length(to[axis]))) + ruler.count(to[axis], axis, to.size());
  }
  ruler.assume_at_most(ruler.size(to), kLongest);
  if (from.empty()) return look_up(insert_axis(x, index.size()), position, index.size());
  const auto first_pick = std::ssize(index);
  for (; from.size() > 1; from = from.first(from.size() - 1)) {
    const Tensor length = ruler.value(ruler.length(from.back()));
    index.insert(index.begin() + first_pick, map(Op::remainder, position, length));
    position = map(Op::floor_divide, position, length);
  }
  index.insert(index.begin() + first_pick, position);
  const std::array<Object, 2> arguments = {x, tracer.sequence(Object::Kind::tuple, index)};
  const Tensor picked = tracer.tensor(invoke(tracer, find_function("getitem"), arguments));
  // The look-ups' own gradient would take a whole row's time for each element.
  return x.tape->with_rule(picked, Tape::Rule::reshaped, {x});
}

}  // namespace kiln::ir::lang::dynamic
