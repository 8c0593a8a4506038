#include "backends/llvm/writer.hpp"

#include <numeric>

namespace kiln::llvm_target {

using ir::Kind;

Type Writer::type_of(Kind kind) const {
  if (kind == Kind::scalar) return integer(64);
  if (kind == Kind::f32) return vector(LLVMFloatTypeInContext(context()));
  if (kind == Kind::f64) return vector(LLVMDoubleTypeInContext(context()));
  if (is_mask(kind)) return vector(integer(1));
  return vector(integer(is_wide(kind) ? 64 : 32));
}

Value Writer::constant(Kind kind, std::span<const std::int64_t> bits) const {
  if (kind == Kind::scalar) return LLVMConstInt(integer(64), bits[0], 1);
  Type lane = LLVMGetElementType(type_of(is_float(kind) ? integer_for(kind) : kind));
  std::vector<Value> lanes(lanes_);
  for (int at = 0; at < lanes_; ++at) lanes[at] = LLVMConstInt(lane, bits[at % bits.size()], 1);
  return LLVMConstBitCast(LLVMConstVector(lanes.data(), lanes_), type_of(kind));
}

Value Writer::ramp(Value step) const {
  std::vector<std::int64_t> indices(lanes_);
  std::iota(indices.begin(), indices.end(), 0);
  return binary(LLVMMul, constant(Kind::i64, indices), splat(step));
}

Value Writer::splat(Value scalar) const {
  Value first = LLVMBuildInsertElement(*this, LLVMGetPoison(vector(LLVMTypeOf(scalar))), scalar,
                                       constant(Kind::scalar, 0), "");
  return shuffle(lanes_, [](int) { return 0; }, first);
}

Value Writer::intrinsic(std::string_view name, std::initializer_list<Type> overloads,
                        std::initializer_list<Value> operands) const {
  std::vector<Type> types(overloads);
  std::vector<Value> arguments(operands);
  Value function = LLVMGetIntrinsicDeclaration(
      module_, LLVMLookupIntrinsicID(name.data(), name.size()), types.data(), types.size());
  return LLVMBuildCall2(*this, LLVMGlobalGetValueType(function), function, arguments.data(),
                        arguments.size(), "");
}

}  // namespace kiln::llvm_target
