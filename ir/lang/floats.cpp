// Elementwise functions made of a few exact operations: most are about signs, NaN and last places.

#include <array>
#include <limits>
#include <numbers>

#include "ir/lang/definitions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// The first two arguments, in one type.
std::array<Tensor, 2> operands(const Call& call, Type type) {
  return {call.tracer.tensor(call[0], type), call.tracer.tensor(call[1], type)};
}

Type common_type(const Call& call) {
  return call.tracer.common_type(std::span(call.arguments).first(2));
}

/// Bools count as `i8`, as they do for `%`.
Type as_number(Type type) { return type == Type::boolean ? Type::i8 : type; }

double largest(Type type) {
  if (type == Type::f64) return std::numeric_limits<double>::max();
  if (type == Type::f32) return std::numeric_limits<float>::max();
  return type == Type::f16 ? 0x1.ffcp15 : 0x1.fep127;
}

/// Rounded if it is a 16-bit float, and no longer untyped.
Tensor as_stored(Tensor x) { return cast(x, x.type()); }

}  // namespace

Object fmod(const Call& call) {
  const auto [a, b] = operands(call, as_number(common_type(call)));
  if (is_float(a.type())) {
    const Tensor sign = map(Op::copysign, 1, a);
    return sign * map(Op::remainder, sign * a, map(Op::abs, b));
  }
  const Tensor floored = map(Op::remainder, a, b);
  if (is_unsigned(a.type())) return floored;
  const Tensor differ = map(Op::not_equal, less(a, 0.0), less(b, 0.0));
  return lang::where(differ * map(Op::not_equal, floored, 0.0), floored - b, floored);
}

Object extreme_number(const Call& call) {
  const Type type = common_type(call);
  if (!is_float(type)) return operation(call);
  const auto [a, b] = operands(call, type);
  const Tensor first = lang::where(map(Op::isnan, a), b, a);
  return map(call.function.op, first, lang::where(map(Op::isnan, b), a, b));
}

/// The floats of one sign have the order of their bits.
Object nextafter(const Call& call) {
  const auto [given, goal] = operands(call, float_type(common_type(call)));
  const Tensor a = as_stored(given);
  const Tensor b = as_stored(goal);
  const Type integers = integer_type(Family::signed_integer, size_of(a.type()));
  const Tensor is_zero = equal(a, 0.0);
  const Tensor from = lang::where(is_zero, map(Op::copysign, 0.0, b), a);
  const Tensor grows = is_zero + map(Op::not_equal, less(a, b), less(a, 0.0));
  const Tensor bits = bitcast(from, integers);
  const Tensor next = bitcast(lang::where(grows, bits + 1, bits - 1), a.type());
  const Tensor unmoved = lang::where(map(Op::isnan, a), a, b);
  const Tensor result = lang::where(less(a, b) + less(b, a), next, unmoved);
  return a.tape->with_rule(result, Tape::Rule::alike, {broadcast(a, result.shape())});
}

Object signbit(const Call& call) {
  Tracer& tracer = call.tracer;
  const bool has_two_zeros = is_float(tracer.type_of(call[0]));
  const Object sign =
      has_two_zeros ? tracer.apply(Op::copysign, {Number::of_integer(1), call[0]}) : call[0];
  return tracer.apply(Op::less, {sign, Number()});
}

Object reciprocal(const Call& call) {
  if (call[0].is_weak() || is_float(call.tensor(0).type())) {
    return call.tracer.apply(Op::divide, {Number::of_integer(1), call[0]});
  }
  const Tensor x = promote(call.tensor(0), as_number(call.tensor(0).type()));
  return lang::where(equal(map(Op::abs, x), 1), x, 0.0);
}

Object deg2rad(const Call& call) {
  return call.tracer.apply(Op::multiply, {call[0], Number::of_real(std::numbers::pi / 180)});
}

Object rad2deg(const Call& call) {
  return call.tracer.apply(Op::multiply, {call[0], Number::of_real(180 / std::numbers::pi)});
}

Tensor is_within_tolerance(const Call& call, Tensor distance, Tensor size) {
  Tracer& tracer = call.tracer;
  const Object share = tracer.apply(Op::multiply, {call.value_or(2, Number::of_real(1e-5)), size});
  const Object room = tracer.apply(Op::add, {call.value_or(3, Number::of_real(1e-8)), share});
  return tracer.tensor(tracer.apply(Op::less_equal, {distance, room})) * map(Op::isfinite, size);
}

Object isclose(const Call& call) {
  Tracer& tracer = call.tracer;
  // Like a comparison, it does not round 32-bit integers.
  const auto is_wide_integer = [&](const Object& x) {
    const Type own = tracer.type_of(x);
    return !x.is_weak() && is_integer(own) && size_of(own) >= 4;
  };
  const bool is_wide =
      is_wide_integer(call[0]) || is_wide_integer(call[1]) || !is_float(common_type(call));
  const auto [a, b] = operands(call, is_wide ? Type::f64 : common_type(call));
  const Tensor is_close =
      is_within_tolerance(call, map(Op::abs, a - b), map(Op::abs, b)) + equal(a, b);
  return call.flag(4) ? is_close + (map(Op::isnan, a) * map(Op::isnan, b)) : is_close;
}

Object nan_to_num(const Call& call) {
  if (call[1].is_given() && call[1].number != Number::of_bool(true)) {
    refuse(
        Error::Kind::type,
        "nan_to_num cannot work in place, so its second argument, 'copy', must be True; name the "
        "others, as in nan=0");
  }
  if (!is_float(call.tensor(0).type())) return call[0];
  const Tensor given = call.tensor(0);
  const Tensor x = size_of(given.type()) == 2 ? as_stored(given) : given;
  const auto replacement = [&](std::size_t at, double otherwise) {
    return filling(call.tracer, call[at].is_given() ? call[at] : Number::of_real(otherwise),
                   x.type());
  };
  Tensor result = lang::where(map(Op::isnan, x), replacement(2, 0), x);
  result = lang::where(equal(x, kInfinity), replacement(3, largest(x.type())), result);
  return lang::where(equal(x, -kInfinity), replacement(4, -largest(x.type())), result);
}

}  // namespace kiln::ir::lang::define
