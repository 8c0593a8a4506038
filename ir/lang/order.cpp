// Sorts, top-k and medians. Short rows go through networks of comparisons, which are plain maps, so
// the lanes run across the rows. Long ones take a `sort` node.

#include "ir/lang/order.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "ir/index/quantities.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/networks.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/tuning.hpp"

namespace kiln::ir::lang {
namespace {

using Tensors = std::vector<Tensor>;

Tensor integer(Tensor like, std::int64_t value) {
  return like.tape->constant(Number::of_integer(value), like.type());
}

// Short rows

bool suits_a_network(const Shape& shape, AxisSet axes) {
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(axes, axis)) length *= nominal(shape[axis]);
    if (length > 2 * tuning::kLongestNetwork) return false;
  }
  return length <= tuning::kLongestNetwork ||
         nominal_size(shape) >= tuning::kRowsToRepayANetwork * static_cast<double>(length);
}

AxisSet last_axis(Tensor x) { return AxisSet{1} << (x.rank() - 1); }

/// The slices at each place along the axes, in C order.
Tensors wires_of(Tensor x, AxisSet axes) {
  Tensors wires = {x};
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) continue;
    for (const Tensor wider : std::exchange(wires, {})) {
      for (std::int64_t at = 0; at < x.shape()[axis].length(); ++at)
        wires.push_back(narrow(wider, axis, at, 1));
    }
  }
  return wires;
}

Tensors outputs_of(const Network& network, const Tensors& wires) {
  Tensors outputs;
  for (const std::size_t wire : network.outputs) outputs.push_back(wires[wire]);
  return outputs;
}

/// A NaN leaves the order unspecified.
Tensors run(const Network& network, Tensors wires) {
  for (const auto [low, high] : network.comparators) {
    const Tensor a = wires[low];
    const Tensor b = wires[high];
    // Of floats, `minimum` and `maximum` would take two more instructions each to keep a NaN.
    wires[low] = is_float(a.type()) ? where(less(a, b), a, b) : map(Op::minimum, a, b);
    wires[high] = is_float(a.type()) ? where(less(a, b), b, a) : map(Op::maximum, a, b);
  }
  return outputs_of(network, wires);
}

Tensor positions_by_network(Tensor keys, std::size_t count) {
  Tensors wires = wires_of(keys, last_axis(keys));
  Tensors places;
  while (places.size() < wires.size())
    places.push_back(broadcast(integer(keys, std::ssize(places)), wires[0].shape()));
  const Network network = selection_network(1, wires.size(), 0, count);
  for (const auto [low, high] : network.comparators) {
    // An earlier place wins a tie.
    const Tensor swaps =
        where(less(places[high], places[low]), map(Op::less_equal, wires[high], wires[low]),
              less(wires[high], wires[low]));
    for (Tensors* each : {&wires, &places}) {
      const Tensor lesser = where(swaps, (*each)[high], (*each)[low]);
      (*each)[high] = where(swaps, (*each)[low], (*each)[high]);
      (*each)[low] = lesser;
    }
  }
  Tensors picked = outputs_of(network, places);
  for (Tensor& each : picked) each = promote(each, Type::i64);
  return define::joined(picked, keys.rank() - 1);
}

Tensor elements_by_network(Tensor x, std::size_t count, bool greatest) {
  const bool are_keys = is_integer(x.type());
  const Tensors wires = wires_of(are_keys ? x : x.tape->keys(x), last_axis(x));
  Tensors picked =
      run(selection_network(1, wires.size(), greatest ? wires.size() - count : 0, count), wires);
  if (greatest) std::ranges::reverse(picked);
  for (Tensor& each : picked) each = are_keys ? each : x.tape->elements(each, x.type());
  return define::joined(picked, x.rank() - 1);
}

Tensor first_elements(Tensor x, Extent count, bool greatest) {
  Tape& tape = *x.tape;
  const Tape::Rule rule = greatest ? Tape::Rule::greatest : Tape::Rule::least;
  if (suits_a_network(x.shape(), last_axis(x)))
    return tape.with_rule(
        elements_by_network(x, static_cast<std::size_t>(count.length()), greatest), rule, {x});
  if (count != x.shape().back())
    return tape.gather(x, first_positions(x, count, greatest), x.rank() - 1);
  const auto turned = [&](Tensor keys) { return greatest ? map(Op::invert, keys) : keys; };
  const Tensor keys = turned(tape.sort(Reduction::min, turned(tape.keys(x)), 0, count));
  return tape.with_rule(tape.elements(keys, x.type()), rule, {x});
}

// Medians

Tensor any_nan(std::span<const Tensor> wires) {
  if (wires.size() == 1) return map(Op::isnan, wires[0]);
  const std::size_t half = std::bit_ceil(wires.size()) / 2;
  const Tensor first = any_nan(wires.first(half));
  return map(Op::bitwise_or, first, any_nan(wires.subspan(half)));
}

Tensors with_nan(Tensors middle, Tensor has_nan) {
  for (Tensor& each : middle) {
    if (is_float(each.type())) each = where(has_nan, kNan, each);
  }
  return middle;
}

/// The one or two elements in the middle, with the axes left at length 1.
Tensors middle_by_network(Tensor x, AxisSet axes) {
  const Tensors wires = wires_of(x, axes);
  const std::size_t length = wires.size();
  const std::size_t columns = axes == 0 ? 1 : x.shape()[std::bit_width(axes) - 1].length();
  const Network network =
      selection_network(length / columns, columns, (length - 1) / 2, 2 - length % 2);
  return with_nan(run(network, wires), any_nan(wires));
}

/// With the elements along the axes laid out along a new last one.
Tensor as_rows(const Call& call, Tensor x, AxisSet axes) {
  Permutation order;
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (contains(axes, axis)) continue;
    order.push_back(axis);
    shape.push_back(x.shape()[axis]);
  }
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) continue;
    order.push_back(axis);
    if (!std::has_single_bit(axes)) length *= call.fixed_length(x, axis);
  }
  shape.push_back(length);
  return std::has_single_bit(axes) ? permuted(x, order)
                                   : x.tape->reshape(permuted(x, order), shape);
}

Tensors middle_by_sort(const Call& call, Tensor x, AxisSet axes, const Shape& kept) {
  Tape& tape = *x.tape;
  const Tensor keys = tape.keys(as_rows(call, x, axes));
  const std::size_t last = keys.rank() - 1;
  const Extent length = keys.shape()[last];
  Tensors middle;
  if (length.is_symbolic()) {
    const Tensor all = tape.sort(Reduction::min, keys, 0, length);
    const Tensor count = call.tracer.length(length, Type::i64);
    for (const Tensor twice : {count - 1, count}) {
      const Tensor place =
          broadcast(map(Op::right_shift, twice, 1), narrow(all, last, 0, 1).shape());
      middle.push_back(tape.gather(all, place, last));
    }
  } else {
    const std::int64_t count = length.length();
    middle =
        wires_of(tape.sort(Reduction::min, keys, (count - 1) / 2, 2 - count % 2), last_axis(keys));
  }
  for (Tensor& each : middle) each = tape.reshape(tape.elements(each, x.type()), kept);
  return with_nan(middle, tape.reduce(Reduction::max, map(Op::isnan, x), axes));
}

}  // namespace

Tensor first_positions(Tensor x, Extent count, bool greatest) {
  Tape& tape = *x.tape;
  const bool is_short = suits_a_network(x.shape(), last_axis(x));
  if (greatest && count != 1 && !is_short) return tape.sort(Reduction::argmax, x, 0, count);
  const Tensor tied = tape.keys(x, true);
  const Tensor keys = greatest ? map(Op::invert, tied) : tied;
  if (count == 1) return tape.reduce(Reduction::argmin, keys, last_axis(keys));
  return is_short ? positions_by_network(keys, static_cast<std::size_t>(count.length()))
                  : tape.sort(Reduction::argmin, keys, 0, count);
}

namespace define {

Object in_order(const Call& call) {
  const bool is_top_k = without_position(call.function.reduction) == Reduction::max;
  const bool gives_positions = finds_position(call.function.reduction);
  const std::size_t at = is_top_k ? 2 : 1;
  const Tensor given =
      call[at].kind == Object::Kind::none ? flattened(call.tensor(0)) : call.tensor(0);
  const std::size_t axis = call.optional_axis(at, -1, given.rank());
  const Tensor x = swapped(given, axis, given.rank() - 1);
  Shape shape = x.shape();
  if (is_top_k) {
    const std::int64_t k = call.integer(call[1], "k");
    if (k < 0 || (!shape.back().is_symbolic() && k > shape.back().length())) {
      refuse(Error::Kind::value, "{} cannot take {} elements along axis {} of {}",
             call.function.name, k, axis, describe(given));
    }
    shape.back() = k;
  }
  const auto first = gives_positions ? first_positions : first_elements;
  const Tensor result = is_empty(shape)
                            ? x.tape->constant({}, gives_positions ? Type::i64 : x.type(), shape)
                            : first(x, shape.back(), is_top_k);
  return swapped(result, axis, given.rank() - 1);
}

Object median(const Call& call) {
  const Tensor x = call.tensor(0);
  const AxisSet axes = call.axes(1, x.rank());
  const Type type = float_type(x.type());
  Shape kept = x.shape();
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (contains(axes, axis)) kept[axis] = 1;
  }
  Tensor result = x.tape->constant(Number::of_real(kNan), type, kept);
  if (!is_empty(x.shape())) {
    Tensors middle = suits_a_network(x.shape(), axes) ? middle_by_network(x, axes)
                                                      : middle_by_sort(call, x, axes, kept);
    for (Tensor& each : middle)
      each = promote(x.tape->with_rule(each, Tape::Rule::one_of, {x}, axes), type);
    // Halves cannot overflow, and two equal elements must not lose a last bit.
    result = middle.size() == 1 ? middle[0]
                                : lang::where(equal(middle[0], middle[1]), middle[0],
                                              (middle[0] * 0.5) + (middle[1] * 0.5));
  }
  return call.flag(2) ? result : drop_axes(result, axes);
}

}  // namespace define
}  // namespace kiln::ir::lang
