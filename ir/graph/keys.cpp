#include "ir/graph/keys.hpp"

#include <cstdint>

namespace kiln::ir {
namespace {

Type key_type(Type type) { return size_of(type) == 8 ? Type::i64 : Type::i32; }

std::int64_t greatest_key(Type type) { return size_of(type) == 8 ? INT64_MAX : INT32_MAX; }

/// Subtracting this wraps the NaNs that have a sign round to the top.
std::int64_t count_of_negative_nans(Type type) {
  return (std::int64_t{1} << (size_of(type) == 8 ? 52 : 23)) - 1;
}

/// The bits of negative floats run the wrong way. This is its own inverse.
NodeId with_negatives_turned(GraphBuilder& builder, NodeId bits) {
  const Type type = builder[bits].type;
  const NodeId sign = builder.map_with(Op::right_shift, bits, 8 * size_of(type) - 1);
  return builder.map(Op::bitwise_xor,
                     {bits, builder.map_with(Op::bitwise_and, sign, greatest_key(type))});
}

/// Also its own inverse, for the keys of integers of that type.
NodeId with_unsigned_lowered(GraphBuilder& builder, NodeId keys, Type type) {
  const bool flips = is_unsigned(type) && size_of(type) >= 4;
  return flips ? builder.map_with(Op::bitwise_xor, keys, -greatest_key(type) - 1) : keys;
}

}  // namespace

NodeId keys_of(GraphBuilder& builder, NodeId elements) {
  const Type type = builder[elements].type;
  if (!is_float(type))
    return with_unsigned_lowered(builder, builder.convert(Op::cast, elements, key_type(type)),
                                 type);
  const NodeId wide = builder.convert(Op::promote, elements, compute_type(type));
  const NodeId turned =
      with_negatives_turned(builder, builder.convert(Op::bitcast, wide, key_type(type)));
  return builder.map_with(Op::subtract, turned, count_of_negative_nans(type));
}

NodeId elements_of(GraphBuilder& builder, NodeId keys, Type type) {
  if (!is_float(type))
    return builder.convert(Op::cast, with_unsigned_lowered(builder, keys, type), type);
  const NodeId bits =
      with_negatives_turned(builder, builder.map_with(Op::add, keys, count_of_negative_nans(type)));
  return builder.convert(Op::promote, builder.convert(Op::bitcast, bits, compute_type(type)), type);
}

NodeId tied_keys_of(GraphBuilder& builder, NodeId elements) {
  const Type type = builder[elements].type;
  if (!is_float(type)) return keys_of(builder, elements);
  const NodeId wide = builder.convert(Op::promote, elements, compute_type(type));
  const NodeId bits =
      builder.convert(Op::bitcast, builder.map_with(Op::add, wide, 0), key_type(type));
  const NodeId is_nan = builder.map(Op::isnan, {elements});
  const NodeId last = builder.constant_like(bits, Number::of_integer(greatest_key(type)));
  return builder.map(Op::where, {is_nan, last, with_negatives_turned(builder, bits)});
}

}  // namespace kiln::ir
