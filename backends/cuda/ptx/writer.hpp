#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace kiln::cuda {

/// The kinds of register. Floats and integers share them, so a `bitcast` is free.
enum class Bits : std::uint8_t { pred, b16, b32, b64 };

/// What one thread holds: a register or a constant.
struct Operand {
  Bits bits = Bits::b32;
  int id = -1;            ///< Of the register, or -1.
  bool is_float = false;  ///< PTX spells a float constant in its own way.
  /// Bounds on it as a signed integer. A constant's are its bits, and a predicate's 0 or 1.
  std::int64_t low = 0;
  std::int64_t high = 0;

  [[nodiscard]] bool is_constant() const { return id < 0; }
  [[nodiscard]] bool is(std::int64_t value) const { return is_constant() && low == value; }
};

inline Operand constant(Bits bits, std::int64_t value) { return {bits, -1, false, value, value}; }
inline Operand truth(bool value) { return constant(Bits::pred, value ? 1 : 0); }
/// Any integer, as the narrowest that holds it.
inline Operand number(std::int64_t value) {
  return constant(value == static_cast<std::int32_t>(value) ? Bits::b32 : Bits::b64, value);
}

/// "32" or "64", with which the names of PTX's types end.
inline const char* width_of(Bits bits) { return bits == Bits::b64 ? "64" : "32"; }

/// The operand as PTX spells it.
std::string text_of(const Operand& operand);
std::string with_commas(std::span<const Operand> operands);

/// Writes the body of a kernel. An instruction that it has written before is not written again.
class Writer {
 public:
  using Operands = std::initializer_list<Operand>;

  /// An instruction whose result depends on its operands alone.
  Operand compute(std::string_view opcode, Bits result, Operands operands);
  Operand compute(std::string_view opcode, Bits result, std::string_view operands);

  /// A register that may be assigned to. Nothing is known of its value.
  Operand variable(Bits bits);
  Operand variable(const Operand& initial);
  void assign(const Operand& variable, const Operand& value);

  /// Any other instruction, for the threads in which `guard` holds.
  void write(std::string_view instruction, const Operand& guard = truth(true));
  void comment(std::string_view text);

  int new_label() { return labels_++; }
  void place(int label);
  void jump(int label, const Operand& guard);
  /// Around code that may be skipped or repeated, whose results must not be used after it.
  void open_scope() { scopes_.push_back(learnt_.size()); }
  void close_scope();

  /// With the declarations of its registers.
  [[nodiscard]] std::string finish() &&;

 private:
  std::string text_;
  std::array<int, 4> registers_{};  ///< How many of each kind.
  int labels_ = 0;
  std::unordered_map<std::string, Operand> known_;  ///< Results, by their instruction's text.
  std::vector<std::string> learnt_;                 ///< The keys of `known_`, oldest first.
  std::vector<std::size_t> scopes_;  ///< The size of `learnt_` as each open scope began.
};

}  // namespace kiln::cuda
