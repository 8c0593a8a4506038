// Scatters, and the derivatives of scatters and look-ups: each is the derivative of the other.

#include <algorithm>
#include <array>

#include "ir/graph/print.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
#include "ir/lang/look_ups.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// With one index for each row of the table, a comparison finds its place, and fuses with the rest.
Tensor at_one_place(Tracer& tracer, Tensor indices, std::size_t axis, Extent length, Tensor g) {
  const Type type =
      size_of(indices.type()) == 8 || indices.type() == Type::u32 ? Type::i64 : Type::i32;
  Tensor wanted = cast(indices, type);
  if (is_signed(indices.type())) {
    const Tensor wrapped = wanted + tracer.length(length, type);
    wanted = where(less(wanted, 0.0), wrapped, wanted);
  }
  Shape along(g.rank());
  along[axis] = length;
  return where(equal(g.tape->reshape(promote(g.tape->iota(length), type), along), wanted), g, 0.0);
}

Tensor integers(const Call& call, std::size_t at) {
  const Type type = call.tracer.type_of(call[at]);
  if (!is_integer(type)) call.refuse_argument(at, "integers");
  return call.tracer.tensor(call[at], call[at].is_weak() ? Type::i64 : type);
}

/// As NumPy has them: the indices have only their own axes, and the updates broadcast.
Tensor scatter_along(const Call& call, Tensor table, Tensor indices, Tensor updates,
                     std::size_t axis, bool adds) {
  const Shape shape = picked_shape(table, indices, axis);
  if (broadcast_shape(std::array{zeros(table, shape), updates}) != shape) {
    refuse(Error::Kind::value,
           "{} cannot broadcast the updates, {}, to the {} that the indices pick",
           call.function.name, describe(updates), to_string(shape));
  }
  updates = broadcast(updates, shape);
  if (indices.rank() == 0) {
    indices = insert_axis(indices, 0);
    updates = insert_axis(updates, axis);
  }
  check_can_pick(table, axis, shape);
  return table.tape->scatter(table, placed_at(indices, axis, updates.shape()), updates, axis, adds);
}

Object scatter_call(const Call& call, bool adds) {
  const Type type = call.tracer.common_type(std::array{call[0], call[2]});
  const Type held = adds && type == Type::boolean ? Type::i64 : type;
  const Tensor table = promote(call.tracer.tensor(call[0], type), held);
  const Tensor updates = promote(call.tracer.tensor(call[2], type), held);
  const Tensor result = scatter_along(call, table, integers(call, 1), updates,
                                      call.axis_or(3, 0, table.rank()), adds);
  return held == type ? result : cast(result, type);
}

}  // namespace

Tensor pull_back_gather(Tracer& tracer, Tensor y, AxisSet repeats, Tensor gradient) {
  Tape& tape = *y.tape;
  const Tape::Record record = tape[y.position];
  Shape shape = y.operand(0).shape();
  // The repeats become further axes of the indices, which must stand together.
  Permutation order;
  Shape unrepeated;
  std::size_t place = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(repeats, axis)) continue;
    if (axis == record.immediate) {
      place = unrepeated.size();
      for (std::size_t other = 0; other < shape.size(); ++other) {
        if (other == axis || contains(repeats, other)) order.push_back(other);
      }
    } else {
      order.push_back(axis);
    }
    unrepeated.push_back(shape[axis]);
  }
  const Tensor indices = y.operand(1);
  const auto is_single = [&](std::size_t axis) {
    return y.shape()[axis] == 1 || (axis != record.immediate && !contains(repeats, axis));
  };
  if (std::ranges::all_of(order, is_single))
    return at_one_place(tracer, indices, record.immediate, shape[record.immediate], gradient);
  const Tensor sums = tape.scatter(zeros(gradient, unrepeated), permuted(indices, order),
                                   permuted(gradient, order), place, true);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(repeats, axis)) shape[axis] = 1;
  }
  return tape.reshape(sums, shape);
}

Tensor with_flat_gradient(Tensor result, Tensor table, std::span<const Tensor> indices,
                          std::size_t axis) {
  Tape& tape = *table.tape;
  const Shape from = table.shape();
  const Shape common = broadcast_shape(indices);
  const auto is_countable = [](Extent extent) {
    return !extent.is_symbolic() && extent.length() <= INT32_MAX;
  };
  if (indices.size() < 2 || !is_float(result.type()) || common.empty() ||
      is_empty(result.shape()) || tape.is_untyped(result) ||
      !std::ranges::all_of(std::span(from).subspan(axis, indices.size()), is_countable)) {
    return result;
  }
  Shape merged(from.begin(), from.begin() + axis);
  merged.push_back(1);
  Tensor flat = tape.constant({}, Type::i64);
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const std::int64_t length = from[axis + at].length();
    // Looking an index up among the positions checks it, and counts it from the start.
    const Tensor place = look_up_placed(tape.iota(length), broadcast(indices[at], common), 0);
    flat = (flat * static_cast<double>(length)) + promote(place, Type::i64);
    merged[axis] = merged[axis].length() * length;
  }
  for (const Extent extent : std::span(from).subspan(axis + indices.size()))
    merged.push_back(extent);
  const Tensor same =
      look_up_placed(tape.reshape(table, merged), placed_at(flat, axis, result.shape()), axis);
  return tape.with_rule(result, Tape::Rule::alike, {same});
}

Tensor pull_back_scatter(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient) {
  Tape& tape = tracer.tape();
  const Tape::Record record = tape[y.position];
  const std::size_t axis = record.immediate;
  const Tensor indices = y.operand(1);
  const Shape shape = indices.shape();
  if (record.op == Op::add)
    return operand == 0 ? gradient : look_up_placed(gradient, indices, axis);
  if (operand == 0) return tape.scatter(gradient, indices, zeros(gradient, shape), axis, false);

  // Only the last update of each element counts, and scattering their numbers tells which that is.
  Tensor numbers = tape.constant({}, Type::i64, shape);
  for (std::size_t own = axis; own <= axis + shape.size() - y.rank(); ++own) {
    numbers = (numbers * tracer.length(shape[own], Type::i64)) +
              promote(counting(tape, shape[own], own, shape.size()), Type::i64);
  }
  const Tensor last = tape.scatter(zeros(numbers, y.shape()), indices, numbers, axis, false);
  return where(equal(look_up_placed(last, indices, axis), numbers),
               look_up_placed(gradient, indices, axis), 0.0);
}

namespace define {

Object scatter(const Call& call) { return scatter_call(call, false); }

Object scatter_add(const Call& call) { return scatter_call(call, true); }

Object bincount(const Call& call) {
  Tape& tape = call.tracer.tape();
  if (!call[2].is_given()) call.refuse_argument(2, "the number of bins");
  const Extent length = call.extent(call[2]);
  Tensor keys = integers(call, 0);
  // Without a sign, a negative key is too large, and does not count from the end.
  if (is_signed(keys.type())) {
    const bool is_narrow =
        size_of(keys.type()) <= 4 && !length.is_symbolic() && length.length() <= INT32_MAX;
    keys = cast(keys, is_narrow ? Type::u32 : Type::u64);
  }
  const Tensor given =
      call[1].is_given() ? call.tensor(1) : tape.constant(Number::of_integer(1), Type::i64);
  const Tensor weights = promote(given, sum_type(given.type()));
  return scatter_along(call, zeros(weights, {length}), keys, weights, 0, true);
}

}  // namespace define
}  // namespace kiln::ir::lang
