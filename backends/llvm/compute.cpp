#include <bit>
#include <stdexcept>

#include "backends/llvm/translate.hpp"

namespace kiln::llvm_target {
namespace {

using ir::Kind;
using ir::Opcode;

/// No instruction carries a fast-math flag, so LLVM keeps every rounding.
class Arithmetic {
 public:
  Arithmetic(const Writer& write, Kind kind) : write_(write), kind_(kind) {}

  // clang-format off
  [[nodiscard]] Value unary(Opcode opcode, Value a) const {
    switch (opcode) {
      case Opcode::sqrt:          return call("llvm.sqrt", {a});
      case Opcode::floor:         return call("llvm.floor", {a});
      case Opcode::ceil:          return call("llvm.ceil", {a});
      case Opcode::trunc:         return call("llvm.trunc", {a});
      case Opcode::round:         return call("llvm.nearbyint", {a});
      case Opcode::round_to_half: return through_half(a);
      default:                    not_offered();
    }
  }

  [[nodiscard]] Value binary(Opcode opcode, Value a, Value b) const {
    const bool floats = is_float(kind_);
    switch (opcode) {
      case Opcode::add:       return write_.binary(floats ? LLVMFAdd : LLVMAdd, a, b);
      case Opcode::sub:       return write_.binary(floats ? LLVMFSub : LLVMSub, a, b);
      case Opcode::mul:       return write_.binary(floats ? LLVMFMul : LLVMMul, a, b);
      case Opcode::div:       return floats ? write_.binary(LLVMFDiv, a, b) : quotient(a, b);
      case Opcode::min:       return write_.select(compare(LLVMRealOLT, LLVMIntSLT, a, b), a, b);
      case Opcode::max:       return write_.select(compare(LLVMRealOGT, LLVMIntSGT, a, b), a, b);
      case Opcode::umin:      return call("llvm.umin", {a, b});
      case Opcode::umax:      return call("llvm.umax", {a, b});
      case Opcode::mul_wide:  return write_.binary(LLVMMul, low_half(a), low_half(b));
      case Opcode::umul_high: return high_product(a, b);
      case Opcode::shl:       return shift(LLVMShl, a, b);
      case Opcode::shr:       return shift(LLVMLShr, a, b);
      case Opcode::sar:       return write_.binary(LLVMAShr, a, call("llvm.umin", {b, top_bit()}));
      case Opcode::bit_and:   return bitwise(LLVMAnd, a, b);
      case Opcode::bit_or:    return bitwise(LLVMOr, a, b);
      case Opcode::bit_xor:   return bitwise(LLVMXor, a, b);
      case Opcode::and_not:   return bitwise(LLVMAnd, a, bitwise(LLVMXor, b, constant(-1)));
      case Opcode::eq:        return compare(LLVMRealOEQ, LLVMIntEQ, a, b);
      case Opcode::lt:        return compare(LLVMRealOLT, LLVMIntSLT, a, b);
      case Opcode::le:        return compare(LLVMRealOLE, LLVMIntSLE, a, b);
      case Opcode::ne:        return compare(LLVMRealUNE, LLVMIntNE, a, b);
      case Opcode::nle:       return compare(LLVMRealUGT, LLVMIntSGT, a, b);
      case Opcode::ult:       return LLVMBuildICmp(write_, LLVMIntULT, a, b, "");
      case Opcode::unordered: return LLVMBuildFCmp(write_, LLVMRealUNO, a, b, "");
      default:                not_offered();
    }
  }

  [[nodiscard]] Value ternary(Opcode opcode, Value a, Value b, Value c) const {
    switch (opcode) {
      case Opcode::select: return write_.select(a, b, c);
      case Opcode::fma:    return call("llvm.fma", {a, b, c});
      case Opcode::fms:    return call("llvm.fma", {a, b, LLVMBuildFNeg(write_, c, "")});
      case Opcode::fnma:   return call("llvm.fma", {LLVMBuildFNeg(write_, a, ""), b, c});
      default:             not_offered();
    }
  }
  // clang-format on

  [[nodiscard]] Value fold(Opcode opcode, Value a) const {
    const int lanes = write_.lanes();
    if (!std::has_single_bit(static_cast<unsigned>(lanes))) not_offered();
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      a = binary(opcode, a, write_.shuffle(lanes, [=](int at) { return at ^ distance; }, a));
    }
    return write_.shuffle(lanes, [](int) { return 0; }, a);
  }

  [[nodiscard]] Value convert(Value a, Kind to, bool is_signed) const {
    Type type = write_.type_of(to);
    if (is_float(kind_) && is_float(to)) return LLVMBuildFPCast(write_, a, type, "");
    if (is_float(to)) return write_.cast(is_signed ? LLVMSIToFP : LLVMUIToFP, a, type);
    if (!is_float(kind_)) return LLVMBuildIntCast2(write_, a, type, is_signed ? 1 : 0, "");
    // A float out of range gives poison, which must become some value before it spreads.
    return LLVMBuildFreeze(write_, write_.cast(is_signed ? LLVMFPToSI : LLVMFPToUI, a, type), "");
  }

 private:
  [[noreturn]] static void not_offered() {
    throw std::runtime_error("the program asks for something that its machine does not offer");
  }

  [[nodiscard]] Value constant(std::int64_t bits) const { return write_.constant(kind_, bits); }
  [[nodiscard]] Value top_bit() const { return constant(is_wide(kind_) ? 63 : 31); }
  [[nodiscard]] Value call(std::string_view name, std::initializer_list<Value> operands) const {
    return write_.intrinsic(name, {write_.type_of(kind_)}, operands);
  }

  [[nodiscard]] Value compare(LLVMRealPredicate of_floats, LLVMIntPredicate of_integers, Value a,
                              Value b) const {
    return is_float(kind_) ? LLVMBuildFCmp(write_, of_floats, a, b, "")
                           : LLVMBuildICmp(write_, of_integers, a, b, "");
  }

  [[nodiscard]] Value bitwise(LLVMOpcode opcode, Value a, Value b) const {
    Type bits = write_.type_of(is_float(kind_) ? integer_for(kind_) : kind_);
    Value result =
        write_.binary(opcode, write_.cast(LLVMBitCast, a, bits), write_.cast(LLVMBitCast, b, bits));
    return write_.cast(LLVMBitCast, result, write_.type_of(kind_));
  }

  [[nodiscard]] Value shift(LLVMOpcode opcode, Value a, Value count) const {
    return write_.select(LLVMBuildICmp(write_, LLVMIntULE, count, top_bit(), ""),
                         write_.binary(opcode, a, count), constant(0));
  }

  /// A division may be hoisted out of a loop that an empty array never enters.
  [[nodiscard]] Value quotient(Value a, Value b) const {
    return write_.binary(LLVMUDiv, a, call("llvm.umax", {b, constant(1)}));
  }

  [[nodiscard]] Value low_half(Value a) const {
    return write_.binary(LLVMAnd, a, constant(0xFFFF'FFFF));
  }

  [[nodiscard]] Value high_product(Value a, Value b) const {
    Type wide = write_.type_of(Kind::i64);
    Value product =
        write_.binary(LLVMMul, write_.cast(LLVMZExt, a, wide), write_.cast(LLVMZExt, b, wide));
    return write_.cast(LLVMTrunc, write_.binary(LLVMLShr, product, write_.constant(Kind::i64, 32)),
                       write_.type_of(kind_));
  }

  [[nodiscard]] Value through_half(Value a) const {
    Type half = write_.vector(LLVMHalfTypeInContext(write_.context()));
    return write_.cast(LLVMFPExt, write_.cast(LLVMFPTrunc, a, half), write_.type_of(kind_));
  }

  const Writer& write_;
  Kind kind_;  ///< Of the first operand.
};

}  // namespace

Value compute(const Writer& write, const ir::Instruction& instruction, Kind operand,
              std::span<const Value> in) {
  const Arithmetic arithmetic(write, operand);
  const Opcode opcode = instruction.opcode;
  Type type = write.type_of(instruction.kind);
  switch (opcode) {
    case Opcode::splat:
      return write.splat(LLVMBuildIntCast2(write, in[0], LLVMGetElementType(type), 1, ""));
    case Opcode::first_lane:
      return LLVMBuildIntCast2(
          write, LLVMBuildExtractElement(write, in[0], write.constant(Kind::scalar, 0), ""), type,
          1, "");
    case Opcode::bitcast:
      if (!is_mask(operand) || is_mask(instruction.kind)) {
        return write.cast(LLVMBitCast, in[0], type);
      }
      return write.cast(LLVMBitCast,
                        write.cast(LLVMSExt, in[0], write.type_of(integer_for(operand))), type);
    case Opcode::convert:
    case Opcode::uconvert:
      return arithmetic.convert(in[0], instruction.kind, opcode == Opcode::convert);
    case Opcode::fold:
      return arithmetic.fold(static_cast<Opcode>(instruction.immediate), in[0]);
    default:
      if (in.size() == 1) return arithmetic.unary(opcode, in[0]);
      if (in.size() == 2) return arithmetic.binary(opcode, in[0], in[1]);
      return arithmetic.ternary(opcode, in[0], in[1], in[2]);
  }
}

}  // namespace kiln::llvm_target
