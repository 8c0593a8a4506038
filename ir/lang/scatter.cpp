// Scatters, and their derivatives. A scatter and a look-up are each the other's.

#include <algorithm>
#include <array>

#include "ir/graph/print.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// The elements of a table that a scatter with these indices updates.
Tensor updated_elements(Tensor table, Tensor indices, std::size_t axis) {
  ViewMap sources = identity_sources(table.rank());
  for (std::size_t after = axis + 1; after < table.rank(); ++after)
    sources[after].axis += static_cast<int>(indices.rank() - table.rank());
  Shape shape = indices.shape();
  shape[axis] = table.shape()[axis];
  return table.tape->gather(table.tape->view(table, sources, shape), indices, axis);
}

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
  Tape& tape = *table.tape;
  const Shape from = table.shape();
  check_rank(from.size() + indices.rank() - 1);
  Shape shape(from.begin(), from.begin() + axis);
  for (const Extent extent : indices.shape()) shape.push_back(extent);
  for (const Extent extent : std::span(from).subspan(axis + 1)) shape.push_back(extent);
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
  if (from[axis] == 0 && !is_empty(updates.shape()))
    refuse(Error::Kind::index, "every index is out of range: the table's axis is empty");
  ViewMap sources = identity_sources(indices.rank());
  for (AxisSource& source : sources) source.axis += static_cast<int>(axis);
  return tape.scatter(table, tape.view(indices, sources, updates.shape()), updates, axis, adds);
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
  Shape shape = Tensor{&tape, record.operands[0]}.shape();
  // The repeats become further axes of the indices, which must stand together.
  Permutation order;
  Shape distinct;
  std::size_t place = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(repeats, axis)) continue;
    for (std::size_t other = 0; axis == record.immediate && other < shape.size(); ++other) {
      if (other == axis || contains(repeats, other)) order.push_back(other);
      place = distinct.size();
    }
    if (axis != record.immediate) order.push_back(axis);
    distinct.push_back(shape[axis]);
  }
  const Tensor indices{&tape, record.operands[1]};
  const auto is_single = [&](std::size_t axis) {
    return y.shape()[axis] == 1 || (axis != record.immediate && !contains(repeats, axis));
  };
  if (std::ranges::all_of(order, is_single))
    return at_one_place(tracer, indices, record.immediate, shape[record.immediate], gradient);
  const Tensor sums = tape.scatter(zeros(gradient, distinct), permuted(indices, order),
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
    const Tensor place = updated_elements(tape.iota(length), broadcast(indices[at], common), 0);
    flat = (flat * static_cast<double>(length)) + promote(place, Type::i64);
    merged[axis] = merged[axis].length() * length;
  }
  for (const Extent extent : std::span(from).subspan(axis + indices.size()))
    merged.push_back(extent);
  ViewMap sources = identity_sources(common.size());
  for (AxisSource& source : sources) source.axis += static_cast<int>(axis);
  const Tensor same =
      updated_elements(tape.reshape(table, merged), tape.view(flat, sources, result.shape()), axis);
  return tape.with_rule(result, Tape::Rule::alike, {same});
}

Tensor pull_back_scatter(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient) {
  Tape& tape = tracer.tape();
  const Tape::Record record = tape[y.position];
  const std::size_t axis = record.immediate;
  const Tensor indices{&tape, record.operands[1]};
  const Shape shape = indices.shape();
  if (record.op == Op::add)
    return operand == 0 ? gradient : updated_elements(gradient, indices, axis);
  if (operand == 0) return tape.scatter(gradient, indices, zeros(gradient, shape), axis, false);

  // Only the last update of each element counts, and scattering their numbers tells which that is.
  Tensor numbers = tape.constant({}, Type::i64, shape);
  for (std::size_t own = axis; own <= axis + shape.size() - y.rank(); ++own) {
    numbers = (numbers * tracer.length(shape[own], Type::i64)) +
              promote(counting(tape, shape[own], own, shape.size()), Type::i64);
  }
  const Tensor last = tape.scatter(zeros(numbers, y.shape()), indices, numbers, axis, false);
  return where(equal(updated_elements(last, indices, axis), numbers),
               updated_elements(gradient, indices, axis), 0.0);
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
