// Scans, and their derivatives.

#include <array>
#include <optional>

#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

Tensor backwards(Tracer& tracer, Tensor x, std::size_t axis) {
  const Extent length = x.shape()[axis];
  if (!length.is_symbolic()) return reversed(x, axis);
  const Tensor last = tracer.length(length, Type::i32) - 1;
  const Tensor places = broadcast(last - counting(*x.tape, length, axis, x.rank()), x.shape());
  return x.tape->gather(x, places, axis);
}

}  // namespace

// Every scan is `y[i] = a[i] * y[i - 1] + …` for small changes, and the gradient of each state
// obeys the same recurrence backwards. So nothing is divided, and a factor may be zero.
Tensor pull_back_scan(Tracer& tracer, Tensor y, std::size_t operand, Tensor gradient) {
  Tape& tape = tracer.tape();
  const Tape::Record record = tape[y.position];
  const std::size_t axis = record.immediate;
  const Tensor x = y.operand(0);
  const auto back = [&](Tensor tensor) { return backwards(tracer, tensor, axis); };
  std::optional<Tensor> given;
  if (record.operands.size() > 1) given = y.operand(1);
  if (record.reduction == Reduction::sum && !given)
    return back(tape.scan(Reduction::sum, back(gradient), {}, axis, record.is_exclusive));

  const bool is_extreme = is_idempotent(record.reduction);
  const Tensor factors = is_extreme ? where(equal(x, y), 0.0, zeros(x, {}) + 1) : given.value_or(x);
  const auto from_later = [&](Tensor terms) {
    return back(tape.scan(Reduction::sum, back(terms), back(factors), axis, true));
  };
  const Tensor of_state =
      record.is_exclusive ? from_later(gradient) : gradient + from_later(factors * gradient);
  if (is_extreme) return where(equal(x, y), of_state, 0.0);
  if (given && operand == 0) return of_state;
  return of_state * (record.is_exclusive ? y : tape.scan(record.reduction, x, given, axis, true));
}

namespace define {

Object cumulative(const Call& call) {
  const Reduction reduction = call.function.reduction;
  Tensor x = call[1].is_given() ? call.tensor(0) : flattened(call.tensor(0));
  const std::size_t axis = call.optional_axis(1, 0, x.rank());
  const Type type = is_idempotent(reduction) ? x.type() : sum_type(x.type());
  x = promote(x, type == Type::boolean ? Type::u8 : type);
  const Tensor result = x.tape->scan(reduction, x, {}, axis);
  return type == Type::boolean ? cast(result, type) : result;
}

Object linear_scan(const Call& call) {
  Type type = call.tracer.common_type(std::array{call[0], call[1]});
  if (!is_float(type)) type = sum_type(type);
  const std::array both = {call.tracer.tensor(call[0], type), call.tracer.tensor(call[1], type)};
  const Shape shape = broadcast_shape(both);
  return call.tracer.tape().scan(Reduction::sum, broadcast(both[1], shape),
                                 broadcast(both[0], shape), call.axis_or(2, -1, shape.size()));
}

}  // namespace define
}  // namespace kiln::ir::lang
