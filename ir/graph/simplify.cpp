// How the builder rewrites maps. A rewrite gives the very bits of the operation for every input,
// but for powers and folded functions, which stay within the error that the language allows.

#include <cmath>
#include <utility>

#include "ir/graph/arithmetic.hpp"
#include "ir/graph/builder.hpp"
#include "ir/squaring.hpp"

namespace kiln::ir {
namespace {

bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::equal || op == Op::not_equal ||
         op == Op::bitwise_and || op == Op::bitwise_or || op == Op::bitwise_xor ||
         op == Op::minimum || op == Op::maximum;
}

/// Whether `1 / value` is exact in the type, so that dividing and multiplying round alike.
bool has_exact_reciprocal(double value, Type type) {
  int exponent = 0;
  const int reach = type == Type::f64 ? 1020 : 124;
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) <= reach;
}

/// The value that `astype` or `promote` gives, where that takes no wrapping or saturation.
std::optional<Number> converted(Number value, Type type) {
  if (type == Type::boolean) return Number::of_bool(value.real() != 0);
  if (value.is_real() && !is_float(type) && std::abs(value.real()) < 0x1p62) {
    value = Number::of_integer(static_cast<std::int64_t>(value.real()));
  }
  return value.fits(type) ? std::optional(value) : std::nullopt;
}

}  // namespace

NodeId GraphBuilder::map(Op op, Operands operands) {
  const Type operand_type = graph_[operands.back()].type;
  Node node{.kind = NodeKind::map,
            .op = op,
            .type = gives_bool(op) ? Type::boolean : operand_type,
            .operands = operands,
            .shape = graph_[operands[0]].shape};
  if (is_empty(node.shape)) return constant({}, node.type, node.shape);
  if (operand_type == Type::boolean && op == Op::add) node.op = Op::bitwise_or;
  if (operand_type == Type::boolean && op == Op::multiply) node.op = Op::bitwise_and;

  // One order for `a * b` and `b * a`, with a constant last.
  const auto rank = [&](NodeId id) { return std::pair(constant_value(id).has_value(), id); };
  if (commutes(op) && rank(operands[1]) < rank(operands[0])) {
    node.operands = {operands[1], operands[0]};
  }
  if (const auto folded = fold(node.op, node.operands, node.type)) return *folded;
  if (const auto simpler = simplify(node.op, node.operands)) return *simpler;
  return add(node);
}

NodeId GraphBuilder::convert(Op op, NodeId operand, Type type) {
  const Node from = graph_[operand];
  if (is_empty(from.shape)) return constant({}, type, from.shape);
  if (op == Op::bitcast &&
      (type == from.type || type == Type::boolean || from.type == Type::boolean)) {
    op = Op::cast;
  }
  const bool rounds_to_16_bits = op == Op::cast && is_16_bit_float(type);
  const bool already_rounded = from.kind == NodeKind::input || from.op == Op::cast;
  if (type == from.type && (!rounds_to_16_bits || already_rounded)) return operand;
  // An integer that was only widened converts as it would have before.
  if (op != Op::bitcast && from.op == Op::promote && is_integer(from.type)) {
    return convert(op, from.operands[0], type);
  }
  if (const auto value = constant_value(operand);
      value && op != Op::bitcast && !rounds_to_16_bits) {
    if (const auto result = converted(*value, type)) return constant(*result, type, from.shape);
  }
  return add(
      {.kind = NodeKind::map, .op = op, .type = type, .operands = {operand}, .shape = from.shape});
}

std::optional<NodeId> GraphBuilder::fold(Op op, const Operands& operands, Type type) {
  // Computed in `double` and rounded, these three would differ from their `f32` results.
  const bool rounds_twice = op == Op::fma || op == Op::floor_divide || op == Op::remainder;
  if (op == Op::where || (rounds_twice && is_float(type))) return std::nullopt;
  InlineVector<Number, 3> values;
  for (const NodeId operand : operands) {
    const std::optional<Number> value = constant_value(operand);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  Number result;
  if (compute(op, values, result) != Fault::none || !result.fits(type)) return std::nullopt;
  return constant(result, type, graph_[operands[0]].shape);
}

std::optional<NodeId> GraphBuilder::simplify(Op op, const Operands& operands) {
  const NodeId first = operands[0];
  const Type type = graph_[first].type;
  if (op == Op::where) {
    if (const auto condition = constant_value(first))
      return operands[condition->real() != 0 ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  } else if (operands.size() == 1) {
    if (!is_float(type) && (is_rounding(op) || (op == Op::abs && !is_signed(type)))) return first;
    if (!is_float(type) && is_float_test(op)) {
      return constant(Number::of_bool(op == Op::isfinite), Type::boolean, graph_[first].shape);
    }
    const bool undoes_itself = op == Op::negative || op == Op::invert;
    if (undoes_itself && graph_[first].op == op) return graph_[first].operands[0];
  } else if (operands.size() == 2) {
    if (const auto second = constant_value(operands[1])) {
      return simplify_with_constant(op, first, *second);
    }
    if (op == Op::power && constant_value(first) == Number::of_real(2)) {
      return map(Op::exp2, {operands[1]});
    }
  }
  return std::nullopt;
}

std::optional<NodeId> GraphBuilder::simplify_with_constant(Op op, NodeId x, Number constant) {
  const Type type = graph_[x].type;
  const double value = constant.real();
  switch (op) {
    case Op::add:  // -0 + +0 is +0, so for floats only -0 changes nothing.
      if (value == 0 && (!is_float(type) || std::signbit(value))) return x;
      break;
    case Op::subtract:
      if (value == 0 && !std::signbit(value)) return x;
      break;
    case Op::multiply:
      if (value == 1) return x;
      if (value == -1) return map(Op::negative, {x});
      break;
    case Op::divide:
      if (has_exact_reciprocal(value, type)) {
        return map(Op::multiply, {x, constant_like(x, Number::of_real(1 / value))});
      }
      break;
    case Op::power:
      if (is_float(type)) return expand_power(x, value);
      if (value >= 0) return repeated_product(x, static_cast<std::uint64_t>(constant.integer()));
      break;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<NodeId> GraphBuilder::expand_power(NodeId base, double exponent) {
  const auto number = [&](double value) { return constant_like(base, Number::of_real(value)); };
  // Each product adds at most one unit in the last place to the error, and the reciprocal comes
  // first so that nothing overflows on the way to a subnormal.
  if (exponent >= -2 && exponent <= 4 && exponent == std::floor(exponent)) {
    return repeated_product(exponent < 0 ? map(Op::divide, {number(1), base}) : base,
                            static_cast<std::uint64_t>(std::abs(exponent)));
  }
  if (std::abs(exponent) != 0.5) return std::nullopt;
  // Unlike a root, C's power treats -0 as +0 and -inf as +inf.
  const NodeId lowest = map(Op::equal, {base, number(-kInfinity)});
  const NodeId radicand =
      map(Op::where, {lowest, number(kInfinity), map(Op::add, {base, number(0)})});
  return map(exponent > 0 ? Op::sqrt : Op::rsqrt, {radicand});
}

NodeId GraphBuilder::repeated_product(NodeId base, std::uint64_t count) {
  if (count == 0) return constant_like(base, Number::of_integer(1));
  return raise_by_squaring(base, count,
                           [&](NodeId a, NodeId b) { return map(Op::multiply, {a, b}); });
}

}  // namespace kiln::ir
