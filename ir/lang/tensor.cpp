#include "ir/lang/tensor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/graph/print.hpp"
#include "ir/lang/refuse.hpp"

namespace kiln::ir::lang {
namespace {

Tensor beside(Operand operand, Operand other) {
  if (operand.tensor.tape != nullptr) return operand.tensor;
  const Type type = other.tensor.type();
  const Number value = is_float(type)
                           ? Number::of_real(operand.number)
                           : Number::of_integer(static_cast<std::int64_t>(operand.number));
  return other.tensor.tape->constant(value, type, other.tensor.shape());
}

/// The extent that lines up with `axis` of a shape of rank `rank`.
Extent aligned_extent(const Shape& shape, std::size_t axis, std::size_t rank) {
  return axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
}

[[noreturn]] void refuse_broadcast(Tensor a, Tensor b, std::size_t axis, std::size_t rank) {
  const Extent in_a = aligned_extent(a.shape(), axis, rank);
  const Extent in_b = aligned_extent(b.shape(), axis, rank);
  const auto name = [](Tensor tensor, const char* otherwise) {
    const std::string own = tensor.tape->name_of(tensor);
    return own.empty() ? otherwise : own;
  };
  refuse(Error::Kind::value, "cannot broadcast {} with {}: axis {} is {} in {} and {} in {}{}",
         describe(a), describe(b), axis, to_string(in_a), name(a, "the first"), to_string(in_b),
         name(b, "the second"),
         in_a.is_symbolic() || in_b.is_symbolic()
             ? "; a dynamic extent matches only itself and a fixed 1"
             : "");
}

}  // namespace

Tensor map(Op op, Tensor x) { return x.tape->map(op, std::array{x}); }

Tensor map(Op op, Operand a, Operand b) {
  const std::array operands = {beside(a, b), beside(b, a)};
  return operands[0].tape->map(op, operands);
}

Tensor where(Tensor condition, Operand a, Operand b) {
  return condition.tape->map(Op::where, std::array{condition, beside(a, b), beside(b, a)});
}

Tensor promote(Tensor x, Type type) {
  return x.type() == type ? x : x.tape->convert(Op::promote, x, type);
}

Tensor zeros(Tensor like, const Shape& shape) {
  return like.tape->constant({}, like.type(), shape);
}

std::string describe(Tensor tensor) {
  const std::string name = tensor.tape->name_of(tensor);
  const std::string what = fmt::format("{} {}", name_of(tensor.type()), to_string(tensor.shape()));
  return name.empty() ? what : fmt::format("{} ({})", name, what);
}

void check_rank(std::size_t rank) {
  if (rank > kMaxRank) {
    refuse(Error::Kind::limit, "this needs a tensor of rank {}, and the limit is {}", rank,
           kMaxRank);
  }
}

Shape broadcast_shape(std::span<const Tensor> tensors) {
  Shape shape(std::ranges::max(tensors, {}, &Tensor::rank).rank());
  std::array<Tensor, kMaxRank> set_by;
  for (const Tensor tensor : tensors) {
    const Shape own = tensor.shape();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Extent extent = aligned_extent(own, axis, shape.size());
      if (extent == 1 || extent == shape[axis]) continue;
      if (shape[axis] != 1) refuse_broadcast(set_by[axis], tensor, axis, shape.size());
      shape[axis] = extent;
      set_by[axis] = tensor;
    }
  }
  return shape;
}

Tensor broadcast(Tensor x, const Shape& shape) {
  const Shape own = x.shape();
  ViewMap sources(own.size());
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] != 1) sources[axis] = {static_cast<int>(axis + shape.size() - own.size()), 1, 0};
  }
  return x.tape->view(x, sources, shape);
}

Tensor drop_axes(Tensor x, AxisSet axes) {
  const Shape own = x.shape();
  ViewMap sources(own.size());
  Shape shape;
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (contains(axes, axis)) continue;
    sources[axis] = {static_cast<int>(shape.size()), 1, 0};
    shape.push_back(own[axis]);
  }
  return x.tape->view(x, sources, shape);
}

Tensor insert_axis(Tensor x, std::size_t axis) {
  Shape shape = x.shape();
  check_rank(shape.size() + 1);
  ViewMap sources = identity_sources(shape.size());
  for (std::size_t moved = axis; moved < sources.size(); ++moved) ++sources[moved].axis;
  shape.insert(shape.begin() + axis, 1);
  return x.tape->view(x, sources, shape);
}

Tensor narrow(Tensor x, std::size_t axis, std::int64_t start, std::int64_t count) {
  Shape shape = x.shape();
  ViewMap sources = identity_sources(shape.size());
  shape[axis] = count;
  sources[axis].offset = start;
  return x.tape->view(x, sources, shape);
}

Tensor reversed(Tensor x, std::size_t axis) {
  const Shape shape = x.shape();
  ViewMap sources = identity_sources(shape.size());
  sources[axis] = {static_cast<int>(axis), -1, shape[axis].length() - 1};
  return x.tape->view(x, sources, shape);
}

Tensor permuted(Tensor x, const Permutation& order) {
  const Shape from = x.shape();
  ViewMap sources(from.size());
  Shape shape;
  for (const std::size_t axis : order) {
    sources[axis] = {static_cast<int>(shape.size()), 1, 0};
    shape.push_back(from[axis]);
  }
  return x.tape->view(x, sources, shape);
}

Tensor swapped(Tensor x, std::size_t a, std::size_t b) {
  Permutation order;
  while (order.size() < x.rank()) order.push_back(order.size());
  std::swap(order[a], order[b]);
  return permuted(x, order);
}

Tensor windows(Tensor x, std::size_t axis, std::int64_t size) {
  Shape shape = x.shape();
  check_rank(shape.size() + 1);
  ViewMap sources = identity_sources(shape.size());
  sources[axis].window = static_cast<int>(shape.size());
  sources[axis].window_step = 1;
  shape[axis] = shape[axis].length() - size + 1;
  shape.push_back(size);
  return x.tape->view(x, sources, shape);
}

Tensor diagonal_of(Tensor x, std::size_t kept, std::size_t dropped) {
  Shape shape = x.shape();
  ViewMap sources = identity_sources(shape.size());
  for (std::size_t moved = dropped + 1; moved < sources.size(); ++moved) --sources[moved].axis;
  sources[dropped] = sources[kept];
  shape.erase(shape.begin() + dropped);
  return x.tape->view(x, sources, shape);
}

Tensor padded(Tensor x, const Padding& padding, Tensor fill) {
  if (padding.before == 0 && padding.after == 0) return x;
  Shape shape = x.shape();
  Extent& extent = shape[static_cast<std::size_t>(padding.axis)];
  extent = checked_length(Number::Wide{padding.before} + extent.length() + padding.after);
  if (padding.mode != PadMode::constant) return x.tape->pad(x, padding);
  return x.tape->pad(x, padding, broadcast(fill, shape));
}

Tensor counting(Tape& tape, Extent count, std::size_t axis, std::size_t rank) {
  Shape shape(rank);
  shape[axis] = count;
  return tape.view(tape.iota(count), {{static_cast<int>(axis), 1, 0}}, shape);
}

std::int64_t checked_length(Number::Wide length) {
  if (length >= Number::Wide{1} << 60) {
    refuse(Error::Kind::limit, "an axis of {} elements is too long: its size overflows 64 bits",
           length);
  }
  return static_cast<std::int64_t>(length);
}

}  // namespace kiln::ir::lang
