// The derivatives of look-ups and reductions, and of the functions that have their own rule.

#include "ir/lang/derivatives.hpp"

#include "ir/lang/dynamic.hpp"
#include "ir/lang/order.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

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

/// The elements that are equal to the result share its gradient.
Tensor among_equals(Tensor x, Tensor y, AxisSet axes, Tensor g) {
  const Tensor wins = equal(x, y);
  return where(wins, g / sum(promote(wins, x.type()), axes), 0.0);
}

Tensor through_reduction(const Tape::Record& record, Tensor x, Tensor y, Tensor g) {
  if (record.reduction == Reduction::sum) return broadcast(g, x.shape());
  if (record.reduction == Reduction::prod) return g * other_factors(x, record.immediate);
  return among_equals(x, y, record.immediate, g);
}

/// Its two sums share a pass over the row; the chain rule would give one that waits for the other.
std::optional<Tensor> through_layer_norm(Tracer& tracer, Tensor y, std::size_t operand, Tensor g) {
  const Tensor scale = y.operand(2);
  const AxisSet axes = tracer.tape()[y.position].immediate;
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
  const Tensor x = y.operand(operand);
  if (is_empty(y.shape()) || is_empty(x.shape())) return std::nullopt;
  switch (record.rule) {
    case Tape::Rule::own:
      break;
    case Tape::Rule::alike:
      return gradient;
    case Tape::Rule::reshaped: {
      const std::optional<Tensor> back = dynamic::reshaped(tracer, gradient, x.shape());
      ensure(back.has_value(), "a reshape cannot be undone");
      return back;
    }
    case Tape::Rule::relu:
      return where(less(0.0, x), gradient, 0.0);
    case Tape::Rule::squares:
      if (operand == 1) return std::nullopt;
      return y.operand(1) * (gradient * 2.0);
    case Tape::Rule::layer_norm:
      return through_layer_norm(tracer, y, operand, gradient);
    case Tape::Rule::one_of:
      return among_equals(x, y, record.immediate, gradient);
    case Tape::Rule::least:
    case Tape::Rule::greatest: {
      const Tensor positions =
          first_positions(x, y.shape().back(), record.rule == Tape::Rule::greatest);
      return tape.scatter(zeros(x, x.shape()), positions, gradient, x.rank() - 1, true);
    }
  }
  switch (record.kind) {
    case NodeKind::scan:
      return pull_back_scan(tracer, y, operand, gradient);
    case NodeKind::scatter:
      return pull_back_scatter(tracer, y, operand, gradient);
    case NodeKind::view:
      return pull_back_view(x, tape.sources(record), gradient);
    case NodeKind::pad:
      return pull_back_pad(x, operand, tape.padding(record), gradient);
    case NodeKind::reshape:
      return tape.reshape(gradient, x.shape());
    case NodeKind::gather:
      return pull_back_gather(tracer, y, 0, gradient);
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
