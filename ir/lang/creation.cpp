// Tensors that are made from a shape and numbers. Without a `dtype` they are untyped.

#include <algorithm>
#include <optional>

#include "ir/lang/definitions.hpp"
#include "ir/lang/dynamic.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

Tensor filled(const Call& call, const Object& value, const Shape& shape, std::optional<Type> type) {
  if (!value.is_value()) call.refuse_argument(1, "a number or a tensor");
  Tracer& tracer = call.tracer;
  const Tensor element =
      type ? tracer.cast(filling(tracer, value, *type), *type) : tracer.tensor(value);
  return stretched(element, shape);
}

Object of_shape(const Call& call, const Object& value, std::size_t dtype) {
  return filled(call, value, call.shape(0), call.optional_type(dtype));
}

Object like(const Call& call, const Object& value, std::size_t dtype) {
  const Tensor x = call.tensor(0);
  return filled(call, value, x.shape(), call.optional_type(dtype).value_or(x.type()));
}

}  // namespace

Tensor filling(Tracer& tracer, const Object& value, Type type) {
  // An integer must fit, as it must anywhere; a fraction is cut off, as NumPy does.
  const bool is_held = value.is_weak() && !is_16_bit_float(type) && type != Type::boolean &&
                       (is_float(type) || tracer.sort_of(value) != Number::Sort::real);
  return is_held ? tracer.tensor(value, type) : tracer.cast(value, type);
}

Object zeros(const Call& call) { return of_shape(call, Number::of_real(0), 1); }
Object ones(const Call& call) { return of_shape(call, Number::of_real(1), 1); }
Object full(const Call& call) { return of_shape(call, call[1], 2); }
Object zeros_like(const Call& call) { return like(call, Number::of_real(0), 1); }
Object ones_like(const Call& call) { return like(call, Number::of_real(1), 1); }
Object full_like(const Call& call) { return like(call, call[1], 2); }

Object arange(const Call& call) {
  using Wide = Number::Wide;
  Tracer& tracer = call.tracer;
  const bool has_start = call[1].is_given();
  if (!has_start && !call[2].is_given() && dynamic::extent_of(tracer, call[0])) {
    return tracer.tape().iota(call.extent(call[0]));
  }
  const Wide start = has_start ? call.integer(call[0], "the start of arange") : 0;
  const Wide stop = call.integer(call[has_start ? 1 : 0], "the end of arange");
  const Wide step = call[2].is_given() ? call.integer(call[2], "the step of arange") : 1;
  if (step == 0) refuse(Error::Kind::value, "the step of arange cannot be 0");
  const Wide count = std::max<Wide>((stop - start + step - (step > 0 ? 1 : -1)) / step, 0);
  for (const Wide end : {start, start + (std::max<Wide>(count - 1, 0) * step)}) {
    if (!Number::of_integer(end).fits(Type::i32)) {
      refuse(Error::Kind::limit, "arange counts in i32, so it cannot reach {}", end);
    }
  }
  const Object counter = tracer.tape().iota(static_cast<std::int64_t>(count));
  const Object scaled = tracer.apply(Op::multiply, {counter, Number::of_integer(step)});
  return tracer.apply(Op::add, {scaled, Number::of_integer(start)});
}

Object eye(const Call& call) {
  Tracer& tracer = call.tracer;
  const Tensor rows = counting(tracer.tape(), call.extent(call[0]), 0, 2);
  const Tensor columns =
      counting(tracer.tape(), call.extent(call[call[1].is_given() ? 1 : 0]), 1, 2);
  const Object k = call.value_or(2, Number());
  if (!is_integer(tracer.type_of(k))) call.refuse_argument(2, "an integer");
  const Tensor is_one = tracer.tensor(tracer.apply(Op::equal, {columns - rows, k}));
  const std::optional<Type> type = call.optional_type(3);
  return type ? cast(is_one, *type) : promote(is_one, Type::f32);
}

Object linspace(const Call& call) {
  Tracer& tracer = call.tracer;
  const Object one = Number::of_integer(1);
  const Object start = tracer.apply(Op::multiply, {call[0], Number::of_real(1)});
  const Object span = tracer.apply(Op::subtract, {call[1], start});
  const Extent count = call.extent(call.value_or(2, Number::of_integer(50)));
  const bool has_end = call[3].kind == Object::Kind::absent || call.flag(3);
  Object steps = count == 0 ? one : tracer.object_of(count);
  if (has_end) steps = tracer.apply(Op::maximum, {tracer.apply(Op::subtract, {steps, one}), one});

  const std::size_t rank = (span.is_weak() ? 0 : tracer.tensor(span).rank()) + 1;
  check_rank(rank);
  const Tensor counter = counting(tracer.tape(), count, 0, rank);
  const Object gone =
      tracer.apply(Op::multiply, {counter, tracer.apply(Op::divide, {span, steps})});
  Tensor points = tracer.tensor(tracer.apply(Op::add, {gone, start}));
  if (has_end) {
    const Tensor is_last = tracer.tensor(tracer.apply(Op::equal, {counter, steps}));
    points = lang::where(is_last, tracer.tensor(call[1], points.type()), points);
  }
  const std::optional<Type> type = call.optional_type(4);
  if (!type) return points;
  return cast(is_integer(*type) ? map(Op::floor, points) : points, *type);
}

}  // namespace kiln::ir::lang::define
