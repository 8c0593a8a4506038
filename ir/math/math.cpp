#include "ir/math/math.hpp"

#include <array>
#include <cstddef>

#include "ir/math/arithmetic.hpp"
#include "ir/math/exact.hpp"
#include "ir/math/function.hpp"

namespace kiln::ir::math {
namespace {

Accuracy accuracy_of(const Call& call) {
  return call.operand == Type::f64 ? Accuracy::precise : call.accuracy;
}

template <Op kOp>
Value on_floats(const Call& call, std::span<const Value> operands) {
  if constexpr (is_approximated(kOp)) {
    return define(Function<kOp>{operands.front(), operands.back(), call.ranges[0],
                                accuracy_of(call), call.last_is_number});
  } else {
    return apply_to_floats(call, operands);
  }
}

/// Bools and integers, which need no rounding and are always finite.
Value on_whole_numbers(const Call& call, std::span<const Value> operands) {
  const Value& x = operands.front();
  if (is_rounding(call.op)) return x;
  if (is_float_test(call.op))
    return constant(x, mask_for(x.kind()), call.op == Op::isfinite ? -1 : 0);
  if (call.operand == Type::boolean) return apply_to_bools(call, operands);
  return apply_to_integers(call, operands);
}

Value where(const Value& condition, const Value& a, const Value& b) {
  return select(condition, a, convert(b, a.kind()));  // Two bools may differ in width.
}

}  // namespace

Value apply(const Call& call, std::span<const Value> operands) {
  switch (call.op) {
    case Op::where:
      return where(operands[0], operands[1], operands[2]);
    case Op::promote:
    case Op::cast:
      return change_type(call, operands[0]);
    case Op::bitcast:
      return bitcast(call, operands[0]);
    case Op::saturate:
      return saturate(operands[0], is_signed(call.result), kind_for(operands[0], call.result));
    case Op::stop_gradient:
      return operands[0];
    default:
      break;
  }
  if (!is_float(call.operand)) return on_whole_numbers(call, operands);
#define KILN_FLOAT_OPERATION(name, ...) &on_floats<Op::name>,
  static constexpr std::array kOnFloats = {KILN_OPS(KILN_FLOAT_OPERATION)};
#undef KILN_FLOAT_OPERATION
  return kOnFloats[static_cast<std::size_t>(call.op)](call, operands);
}

bool may_be_long(Op op, Type operand) {
  return is_float(operand) &&
         (is_approximated(op) || op == Op::floor_divide || op == Op::remainder);
}

bool is_long(const Call& call, std::span<const Value> operands) {
  if (!may_be_long(call.op, call.operand)) return false;
  return call.op != Op::power ||
         !multiplies_out(known_number(operands.back()).value_or(0), accuracy_of(call));
}

}  // namespace kiln::ir::math
