// The derivatives of look-ups and reductions, and of the functions that have their own rule.

#include "ir/lang/derivatives.hpp"

#include <algorithm>
#include <utility>

#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// Each element of the table collects the gradient of the results whose index is its position.
Tensor through_gather(Tracer& tracer, Tensor table, Tensor indices, std::size_t axis, Tensor g) {
  const Extent length = table.shape()[axis];
  const Type type =
      size_of(indices.type()) == 8 || indices.type() == Type::u32 ? Type::i64 : Type::i32;
  Tensor wanted = g.tape->convert(Op::cast, indices, type);
  if (is_signed(indices.type())) {
    const Tensor wrapped = wanted + tracer.tensor(tracer.object_of(length), type);
    wanted = where(less(wanted, 0.0), wrapped, wanted);
  }
  const bool several = g.shape()[axis] != 1;  // Then they need an axis of their own.
  if (several) {
    wanted = insert_axis(wanted, axis);
    g = insert_axis(g, axis);
  }
  Shape along(g.rank());
  along[axis] = length;
  const Tensor positions = g.tape->reshape(promote(g.tape->iota(length), type), along);
  const Tensor hits = where(equal(positions, wanted), g, 0.0);
  const AxisSet picks = AxisSet{2} << axis;
  return several ? drop_axes(sum(hits, picks), picks) : hits;
}

/// The product of all the other factors, without dividing by a zero.
Tensor other_factors(Tensor x, AxisSet axes) {
  const Tensor is_zero = equal(x, 0.0);
  const Tensor nonzero = where(is_zero, 1, x);
  const Tensor others = x.tape->reduce(Reduction::prod, nonzero, axes) / nonzero;
  const Tensor own_count = promote(is_zero, x.type());
  const Tensor other_zeros = sum(own_count, axes) - own_count;
  // One other zero enters as itself, not as a constant, so that the next derivative sees it.
  const Tensor own_zero = where(is_zero, x, 0.0);
  const Tensor other_zero = sum(own_zero, axes) - own_zero;
  const Tensor vanishing = where(equal(other_zeros, 1), other_zero, 0.0);
  return others * where(equal(other_zeros, 0.0), 1, vanishing);
}

Tensor through_reduction(const Tape::Record& record, Tensor x, Tensor y, Tensor g) {
  if (record.reduction == Reduction::sum) return broadcast(g, x.shape());
  if (record.reduction == Reduction::prod) return g * other_factors(x, record.immediate);
  const Tensor wins = equal(x, y);
  return where(wins, g / sum(promote(wins, x.type()), record.immediate), 0.0);
}

/// Its two sums share a pass over the row; the chain rule would give one that waits for the other.
std::optional<Tensor> through_layer_norm(Tracer& tracer, Tensor y, std::size_t operand, Tensor g) {
  const Tape::Record record = tracer.tape()[y.position];
  const Tensor scale{y.tape, record.operands[2]};
  const AxisSet axes = record.immediate;
  if (operand == 2) return std::nullopt;
  const Tensor aligned = sum(g * y, axes);
  if (operand == 1) {
    const AxisSet all = all_axes(y.rank());
    return drop_axes(sum(aligned * scale * scale, all), all) * -0.5;
  }
  const Tensor length = tracer.tensor(tracer.element_count(y.shape(), axes), y.type());
  const Tensor centred = g - (sum(g, axes) / length);
  return scale * (centred - (y * (aligned / length)));
}

}  // namespace

std::optional<Tensor> pull_back(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient) {
  Tape& tape = tracer.tape();
  const Tape::Record record = tape[y.position];
  const Tensor x{&tape, record.operands[operand]};
  if (record.rule == Tape::Rule::table) {
    refuse(Error::Kind::value,
           "grad cannot flow into the table of take or x[indices]; use take_along_axis, take the "
           "gradient with respect to what was looked up, or put stop_gradient around the table");
  }
  if (is_empty(y.shape()) || is_empty(x.shape())) return std::nullopt;
  if (record.rule == Tape::Rule::relu) return where(less(0.0, x), gradient, 0.0);
  if (record.rule == Tape::Rule::squares) {
    if (operand == 1) return std::nullopt;
    return Tensor{&tape, record.operands[1]} * (gradient * 2.0);
  }
  if (record.rule == Tape::Rule::layer_norm)
    return through_layer_norm(tracer, y, operand, gradient);

  switch (record.kind) {
    case NodeKind::view:
      return pull_back_view(x, tape.sources(record), gradient);
    case NodeKind::pad:
      return pull_back_pad(x, operand, tape.padding(record), gradient);
    case NodeKind::reshape:
      return tape.reshape(gradient, x.shape());
    case NodeKind::gather:
      return through_gather(tracer, x, {&tape, record.operands[1]}, record.immediate, gradient);
    case NodeKind::concat: {
      const std::int64_t count = x.shape()[record.immediate].length();
      const std::int64_t total = y.shape()[record.immediate].length();
      return narrow(gradient, record.immediate, operand == 0 ? 0 : total - count, count);
    }
    case NodeKind::reduce:
      return through_reduction(record, x, y, gradient);
    default:
      return pull_back_map(y, operand, gradient);
  }
}

}  // namespace kiln::ir::lang
