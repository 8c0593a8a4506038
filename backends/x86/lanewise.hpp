#pragma once

#include <cstdint>
#include <optional>

#include "backends/x86/code_builder.hpp"
#include "backends/x86/fragments.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// One register of an operand, with what the program knows of it.
struct Input {
  Value value = kNone;  ///< `kNone` for a constant, which is put in the pool only if it is needed.
  std::int64_t bits = 0;
  bool single_use = false;

  [[nodiscard]] bool is_constant() const { return value == kNone; }
  [[nodiscard]] bool is(std::int64_t number) const { return is_constant() && bits == number; }
};

/// Selects the instructions that work lane by lane, on one register of one kind.
class Lanewise {
 public:
  /// `kind` is that of the operands, apart from the mask of a `select`.
  Lanewise(CodeBuilder& code, ir::Kind kind) : code_(code), kind_(kind) {}

  Value apply(ir::Opcode opcode, const Input& a, const Input& b = {}, const Input& c = {});
  Value value_of(const Input& input);

  /// `dot_bytes` or `dot_halves`; by VNNI's one instruction if `at_once`.
  Value dot(ir::Opcode opcode, const Input& a, const Input& b, bool at_once);

 private:
  [[nodiscard]] bool wide() const { return is_wide(kind_); }
  [[nodiscard]] int size() const { return size_of(kind_); }
  [[nodiscard]] bool in_mask_register() const { return code_.avx512() && is_mask(kind_); }
  [[nodiscard]] Mnemonic sized(Mnemonic for_32, Mnemonic for_64) const {
    return wide() ? for_64 : for_32;
  }
  [[nodiscard]] Mnemonic sized(Mnemonic for_8, Mnemonic for_16, Mnemonic for_32,
                               Mnemonic for_64) const {
    return by_size(size(), for_8, for_16, for_32, for_64);
  }
  [[nodiscard]] Mnemonic logic_mnemonic(ir::Opcode opcode) const;
  [[nodiscard]] bool can_merge(const Input& input) const;

  Value arithmetic(ir::Opcode opcode, const Input& a, const Input& b);
  Value multiply_8(const Input& a, const Input& b);
  Value multiply_64(const Input& a, const Input& b);
  Value multiply_high(const Input& a, const Input& b);
  Value shift(ir::Opcode opcode, Value a, const Input& count);
  Value shift_8(ir::Opcode opcode, Value a, std::int64_t count);
  std::optional<Value> merge_dot(const Input& total, const Input& products);
  std::optional<Value> shifted_byte(Value shifted);
  Value bits_of_nibbles();
  Value count_bits(Value a);
  Value logic(ir::Opcode opcode, const Input& a, const Input& b);
  Value bitwise(ir::Opcode opcode, Value a, Value b);
  std::optional<Value> merge_logic(ir::Opcode opcode, const Input& a, const Input& b);
  Value negate(const Input& mask);
  [[nodiscard]] std::optional<Value> negated(const Input& mask) const;
  Value compare(ir::Opcode opcode, const Input& a, const Input& b);
  Value compare_on_avx2(ir::Opcode opcode, const Input& a, const Input& b);
  Value flip_sign(const Input& input);
  Value select(const Input& mask, const Input& a, const Input& b);
  Value select_on_avx512(Value mask, const Input& a, const Input& b);

  CodeBuilder& code_;
  ir::Kind kind_;
};

/// If `value` is an `f32` rounded to the nearest integer: what it was before.
std::optional<Value> before_rounding(const CodeBuilder& code, Value value);

}  // namespace kiln::x86
