#include "ir/math/math.hpp"

#include <array>
#include <cstddef>

#include "ir/math/arithmetic.hpp"
#include "ir/math/exact.hpp"
#include "ir/math/function.hpp"

namespace kiln::ir::math {
namespace {

template <Op kOp>
Value on_floats(const Call& call, std::span<const Value> operands) {
  if constexpr (is_approximated(kOp)) {
    const Accuracy accuracy = call.operand == Type::f64 ? Accuracy::precise : call.accuracy;
    return define(Function<kOp>{operands.front(), operands.back(), call.ranges[0], accuracy,
                                call.last_is_number});
  } else {
    return apply_to_floats(call, operands);
  }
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
    case Op::stop_gradient:
      return operands[0];
    default:
      break;
  }
  if (call.operand == Type::boolean) return apply_to_bools(call, operands);
  if (is_integer(call.operand)) return apply_to_integers(call, operands);
#define KILN_FLOAT_OPERATION(name, ...) &on_floats<Op::name>,
  static constexpr std::array kOnFloats = {KILN_OPS(KILN_FLOAT_OPERATION)};
#undef KILN_FLOAT_OPERATION
  return kOnFloats[static_cast<std::size_t>(call.op)](call, operands);
}

}  // namespace kiln::ir::math
