#include <array>

#include "ir/lang/definitions.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

Object select(Tracer& tracer, const Object& condition, const Object& a, const Object& b) {
  const Tensor mask = tracer.cast(condition, Type::boolean);
  const Type type = tracer.common_type(std::array{a, b});
  const Tensor chosen = tracer.tensor(a, type);
  return lang::where(mask, chosen, tracer.tensor(b, type));
}

}  // namespace

Object operation(const Call& call) {
  const auto count = static_cast<std::size_t>(info(call.function.op).arity);
  return call.tracer.apply(call.function.op, std::span(call.arguments).first(count));
}

Object swapped_operation(const Call& call) {
  return call.tracer.apply(call.function.op, {call[1], call[0]});
}

Object positive(const Call& call) { return call.value(0); }

Object square(const Call& call) { return call.tracer.apply(Op::multiply, {call[0], call[0]}); }

Object power(const Call& call) {
  Object exponent = call[1];
  if (exponent.is_integer_literal() && exponent.number.integer() == 2) return square(call);
  if (exponent.is_integer_literal() && exponent.number.integer() < 0 && call[0].is_weak()) {
    exponent = Number::of_real(exponent.number.real());  // As in Python, 10 ** -3 is a float.
  }
  return call.tracer.apply(Op::power, {call[0], exponent});
}

Object where(const Call& call) { return select(call.tracer, call[0], call[1], call[2]); }

Object clip(const Call& call) {
  Object x = call.value(0);
  if (call[1].is_given()) x = call.tracer.apply(Op::maximum, {x, call[1]});
  if (call[2].is_given()) x = call.tracer.apply(Op::minimum, {x, call[2]});
  return x;
}

Object relu(const Call& call) {
  const Object result = call.tracer.apply(Op::maximum, {call[0], Number()});
  if (result.is_weak()) return result;
  return call.tracer.tape().with_rule(call.tracer.tensor(result), Tape::Rule::relu,
                                      {call.tensor(0)});
}

Object leaky_relu(const Call& call) {
  Tracer& tracer = call.tracer;
  const Object negative = tracer.apply(Op::less, {call[0], Number()});
  const Object scaled =
      tracer.apply(Op::multiply, {call[0], call.value_or(1, Number::of_real(0.01))});
  return select(tracer, negative, scaled, call[0]);
}

Object elu(const Call& call) {
  Tracer& tracer = call.tracer;
  const Tensor x = call.float_tensor(0);
  const Tensor positive = less(0.0, x);
  // An `expm1` that overflowed on the side not taken would make the gradient NaN.
  const Tensor curve = map(Op::expm1, lang::where(positive, 0.0, x));
  return select(tracer, positive, x,
                tracer.apply(Op::multiply, {curve, call.value_or(1, Number::of_integer(1))}));
}

Object astype(const Call& call) { return call.tracer.cast(call.value(0), call.type(1)); }

Object stop_gradient(const Call& call) {
  if (call[0].is_weak()) return call[0];
  return map(Op::stop_gradient, call.tensor(0));
}

}  // namespace kiln::ir::lang::define
