#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/program/program.hpp"

// The module uses LLVM's C interface, which compiles in a tenth of the time of the C++ one.
namespace kiln::llvm_target {

using Value = LLVMValueRef;
using Type = LLVMTypeRef;

template <auto kDispose>
struct Disposer {
  void operator()(auto* object) const { kDispose(object); }
};
template <class Reference, auto kDispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Reference>, Disposer<kDispose>>;

/// Appends LLVM instructions on vectors of one lane count. It stands for its `LLVMBuilderRef`.
class Writer {
 public:
  Writer(LLVMModuleRef module, int lanes)
      : module_(module), builder_(LLVMCreateBuilderInContext(context())), lanes_(lanes) {}

  operator LLVMBuilderRef() const { return builder_.get(); }  // NOLINT(*-explicit-*)
  [[nodiscard]] LLVMContextRef context() const { return LLVMGetModuleContext(module_); }
  [[nodiscard]] int lanes() const { return lanes_; }

  [[nodiscard]] Type integer(unsigned bits) const { return LLVMIntTypeInContext(context(), bits); }
  [[nodiscard]] Type pointer() const { return LLVMPointerTypeInContext(context(), 0); }
  [[nodiscard]] Type vector(Type lane) const { return LLVMVectorType(lane, lanes_); }
  /// Masks of both widths are vectors of `i1`.
  [[nodiscard]] Type type_of(ir::Kind kind) const;

  /// With the bits of `Instruction::immediate`, in one entry for all lanes or one for each.
  [[nodiscard]] Value constant(ir::Kind kind, std::span<const std::int64_t> bits) const;
  [[nodiscard]] Value constant(ir::Kind kind, std::int64_t bits) const {
    return constant(kind, {&bits, 1});
  }
  /// The `i64` lanes 0, `step`, 2 * `step` and so on.
  [[nodiscard]] Value ramp(Value step) const;
  [[nodiscard]] Value splat(Value scalar) const;

  [[nodiscard]] Value binary(LLVMOpcode opcode, Value a, Value b) const {
    return LLVMBuildBinOp(*this, opcode, a, b, "");
  }
  [[nodiscard]] Value cast(LLVMOpcode opcode, Value a, Type to) const {
    return LLVMBuildCast(*this, opcode, a, to, "");
  }
  [[nodiscard]] Value select(Value mask, Value a, Value b) const {
    return LLVMBuildSelect(*this, mask, a, b, "");
  }
  /// `overloads` are the types that complete the intrinsic's name.
  Value intrinsic(std::string_view name, std::initializer_list<Type> overloads,
                  std::initializer_list<Value> operands) const;

  /// The lanes `pick(0)` to `pick(count - 1)` of `a`, followed by `b` if there is one.
  template <class Pick>
  [[nodiscard]] Value shuffle(int count, Pick pick, Value a, Value b = nullptr) const {
    std::vector<Value> picks(count);
    for (int at = 0; at < count; ++at) picks[at] = LLVMConstInt(integer(32), pick(at), 0);
    return LLVMBuildShuffleVector(*this, a, b != nullptr ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  LLVMConstVector(picks.data(), count), "");
  }

 private:
  LLVMModuleRef module_;
  Owned<LLVMBuilderRef, LLVMDisposeBuilder> builder_;
  int lanes_;
};

}  // namespace kiln::llvm_target
