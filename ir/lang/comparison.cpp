#include "ir/lang/comparison.hpp"

#include <array>

#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// A comparison as one of its operands sees it.
struct Sided {
  Tracer& tracer;
  Op op;
  bool own_is_first;

  Tensor operator()(Tensor own, Tensor other) const {
    return own_is_first ? map(op, own, other) : map(op, other, own);
  }
  /// The same comparison of two weak numbers.
  [[nodiscard]] Tensor answer(const Object& own, const Object& other) const {
    return tracer.tensor(own_is_first ? tracer.apply(op, {own, other})
                                      : tracer.apply(op, {other, own}));
  }
};

/// The number is brought to the integers' type, so that the elements need no converting.
Tensor integers_with_number(const Sided& compare, Tensor x, const Object& number) {
  Tracer& tracer = compare.tracer;
  const Op op = compare.op;
  const auto at_most = [&](const Object& a, const Object& b) {
    return tracer.apply(Op::less_equal, {a, b});
  };
  const auto both = [&](const Object& a, const Object& b) {
    return tracer.apply(Op::bitwise_and, {a, b});
  };

  const bool is_real = tracer.sort_of(number) == Number::Sort::real;
  const bool rounds_up = (op == Op::less) == compare.own_is_first;  // x < 2.5 where x < 3.
  const Object bound = is_real ? tracer.apply(rounds_up ? Op::ceil : Op::floor, {number}) : number;
  Object is_in_type =
      both(at_most(Number::lowest(x.type()), bound), at_most(bound, Number::highest(x.type())));
  if (is_real && (op == Op::equal || op == Op::not_equal)) {
    is_in_type = both(is_in_type, tracer.apply(Op::equal, {bound, number}));
  }
  // With a number that the type does not hold, every element compares as 0 does.
  const Tensor by_element = compare(x, tracer.nearest(bound, x.type()));
  return where(tracer.tensor(is_in_type), by_element, compare.answer(Number(), number));
}

Tensor with_number(const Sided& compare, Tensor x, const Object& number) {
  const Number::Sort sort = compare.tracer.sort_of(number);
  if (x.type() == Type::boolean && sort != Number::Sort::boolean) x = promote(x, Type::i32);
  if (size_of(x.type()) == 8 && sort == Number::Sort::real) x = promote(x, Type::f64);
  if (is_integer(x.type())) return integers_with_number(compare, x, number);
  return compare(x, compare.tracer.nearest(number, x.type()));
}

Tensor signed_with_u64(const Sided& compare, Tensor x, Tensor other) {
  const Tensor if_not_negative = compare(cast(x, Type::u64), other);
  return where(less(x, 0.0), compare.answer(Number::of_integer(-1), Number()), if_not_negative);
}

/// Whether they are integers that `f32` would round.
bool outgrows_f32(Tensor x) {
  if (!is_integer(x.type()) || size_of(x.type()) < 4) return false;
  const std::optional<math::Range> range = x.tape->exact_range(x);
  return !range || range->low < -0x1p24 || range->high > 0x1p24;
}

/// An untyped tensor has 64 bits here, unless it is a float and meets one that has a type.
Tensor operand(Tracer& tracer, const Object& own, const Object& other) {
  const Tensor x = tracer.tensor(own);
  if (!x.tape->is_untyped(x) || x.tape->exact_range(x)) return x;
  if (is_integer(x.type())) return promote(x, Type::i64);
  if (other.is_weak()) return promote(x, Type::f64);
  const Tensor y = tracer.tensor(other);
  return is_float(y.type()) && !y.tape->is_untyped(y) ? x : promote(x, Type::f64);
}

}  // namespace

Tensor compare(Tracer& tracer, Op op, const Object& a, const Object& b) {
  if (a.is_weak()) return with_number({tracer, op, false}, operand(tracer, b, a), a);
  if (b.is_weak()) return with_number({tracer, op, true}, operand(tracer, a, b), b);
  const Tensor x = operand(tracer, a, b);
  const Tensor y = operand(tracer, b, a);
  if (is_signed(x.type()) && y.type() == Type::u64)
    return signed_with_u64({tracer, op, true}, x, y);
  if (is_signed(y.type()) && x.type() == Type::u64)
    return signed_with_u64({tracer, op, false}, y, x);

  Type type = tracer.common_type(std::array<Object, 2>{x, y});
  if (is_float(type) && (outgrows_f32(x) || outgrows_f32(y))) type = Type::f64;
  const Tensor first = promote(x, type);
  return map(op, first, promote(y, type));
}

}  // namespace kiln::ir::lang
