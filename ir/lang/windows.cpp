// Padding and sliding windows, of which stencils, pooling and convolutions are made.

#include <array>

#include "ir/lang/definitions.hpp"
#include "ir/lang/dynamic.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// What an argument of `pad` says of the start and the end of an axis. It broadcasts to a pair for
/// each axis.
std::array<Object, 2> pair_for(const Call& call, std::size_t at, std::size_t axis,
                               std::size_t rank) {
  const std::string_view name = call.function.parameters->names[at];
  std::span<const Object> items = call.items(at);
  if (!items.empty() && items[0].is_sequence()) {
    if (items.size() != 1 && items.size() != rank) {
      refuse(Error::Kind::value, "pad: {} has {} pairs, but {} has {} axes", name, items.size(),
             describe(call.tensor(0)), rank);
    }
    const Object& pair = items[axis % items.size()];
    if (!pair.is_sequence()) call.refuse_argument(at, "a pair for every axis or for none");
    items = call.tracer.items(pair);
  }
  if (items.size() != 1 && items.size() != 2) {
    refuse(
        Error::Kind::value,
        "pad: {} takes one number, a pair (before, after) or a pair for each axis, not {} numbers",
        name, items.size());
  }
  return {items.front(), items.back()};
}

std::int64_t width_of(const Call& call, const Object& object) {
  const std::int64_t width = call.integer(object, "a width of pad");
  if (width < 0) refuse(Error::Kind::value, "pad: the width {} is negative; slice to crop", width);
  return width;
}

Tensor fill_of(const Call& call, const Object& value, Type type) {
  if (!value.is_value() || (!value.is_weak() && call.tracer.tensor(value).rank() != 0)) {
    refuse(Error::Kind::type, "pad: constant_values must be numbers or tensors of rank 0, not {}",
           call.tracer.describe(value));
  }
  return filling(call.tracer, value, type);
}

Tensor pad_axis(Tracer& tracer, Tensor x, const Padding& padding, Tensor fill) {
  const bool is_dynamic = x.shape()[static_cast<std::size_t>(padding.axis)].is_symbolic();
  return is_dynamic ? dynamic::padded(tracer, x, padding, fill) : padded(x, padding, fill);
}

}  // namespace

Object pad(const Call& call) {
  Tensor x = call.tensor(0);
  const auto mode = static_cast<PadMode>(call.choice(2, kPadModeNames));
  if (mode != PadMode::constant && call[3].is_given()) {
    refuse(Error::Kind::value, "pad: constant_values is only for the mode \"constant\"");
  }
  const Tensor given = x;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = pair_for(call, 1, axis, x.rank());
    const Padding padding{static_cast<int>(axis), width_of(call, before), width_of(call, after),
                          mode};
    std::array<Object, 2> values = {Number::of_bool(false), Number::of_bool(false)};
    if (call[3].is_given()) values = pair_for(call, 3, axis, x.rank());
    const Tensor first = fill_of(call, values[0], x.type());
    const Tensor second = fill_of(call, values[1], x.type());
    if (padding.before == 0 && padding.after == 0) continue;
    if (given.shape()[axis] == 0 && mode != PadMode::constant) {
      refuse(Error::Kind::value, "pad: axis {} of {} is empty, so only a constant can pad it", axis,
             describe(given));
    }
    // Different values need a node each, and so do two that a gradient could tell apart.
    if (x.tape->node(first) == x.tape->node(second) &&
        (values[0].is_weak() ? values[1].is_weak() : values[0].position == values[1].position)) {
      x = pad_axis(call.tracer, x, padding, first);
    } else {
      x = pad_axis(call.tracer, x, {padding.axis, padding.before, 0}, first);
      x = pad_axis(call.tracer, x, {padding.axis, 0, padding.after}, second);
    }
  }
  return x;
}

Object sliding_window_view(const Call& call) {
  const Tensor given = call.tensor(0);
  const std::span<const Object> sizes = call.items(1);
  const std::size_t axes = call[2].is_given() ? call.items(2).size() : given.rank();
  if (sizes.size() != axes) {
    refuse(Error::Kind::value,
           "sliding_window_view needs a length in window_shape for each of {} axes, and was given "
           "{}{}",
           axes, sizes.size(), call[2].is_given() ? "" : "; name them with axis=");
  }
  Tensor x = given;
  for (std::size_t at = 0; at < axes; ++at) {
    const std::size_t axis = call[2].is_given() ? call.axis(call.items(2)[at], given.rank()) : at;
    const std::int64_t size = call.integer(sizes[at], "the length of a window");
    if (size < 0) refuse(Error::Kind::value, "the length {} of a window is negative", size);
    if (size != 1 && x.shape()[axis].is_symbolic()) {
      x = dynamic::windows(call.tracer, x, axis, size);
      continue;
    }
    if (size != 1 && size > x.shape()[axis].length()) {
      refuse(Error::Kind::value, "a window of {} is longer than axis {} of {}", size, axis,
             describe(at == 0 ? given : x));
    }
    x = size == 1 ? insert_axis(x, x.rank()) : windows(x, axis, size);
  }
  return x;
}

}  // namespace kiln::ir::lang::define
