#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "backends/x86/code.hpp"

namespace kiln::x86 {

/// The registers of all files in one numbering, so that a set of them is one word.
using Reg = std::uint8_t;
inline constexpr Reg kRax = 0;
inline constexpr Reg kRcx = 1;
inline constexpr Reg kRdx = 2;
inline constexpr Reg kRsi = 6;
inline constexpr Reg kRdi = 7;
inline constexpr Reg kFirstMask = 16;
inline constexpr Reg kFirstVector = 32;
inline constexpr std::size_t kRegs = 64;
inline constexpr Reg kNoReg = 0xFF;

constexpr File file_of(Reg reg) {
  return reg >= kFirstVector ? File::vector : reg >= kFirstMask ? File::mask : File::general;
}
/// The number that the instruction set gives the register.
constexpr unsigned number_of(Reg reg) { return reg >= kFirstVector ? reg % 32U : reg % 16U; }

using RegSet = std::uint64_t;
constexpr RegSet only(Reg reg) { return RegSet{1} << reg; }
constexpr Reg first_of(RegSet set) { return static_cast<Reg>(std::countr_zero(set)); }

/// The registers of a set, lowest first, for a range-for. It is its own iterator.
struct EachOf {
  RegSet rest;

  [[nodiscard]] EachOf begin() const { return *this; }
  [[nodiscard]] static EachOf end() { return {0}; }
  Reg operator*() const { return first_of(rest); }
  void operator++() { rest &= rest - 1; }
  friend bool operator==(EachOf, EachOf) = default;
};

struct Memory {
  /// What the displacement is: an offset from `base` or into the pool, or the number of a spill
  /// slot. A finished routine has no slots.
  enum class Space : std::uint8_t { registers, pool, slot };

  Space space = Space::registers;
  Reg base = kNoReg;
  Reg index = kNoReg;
  std::uint8_t scale = 1;
  std::uint8_t index_width = 8;
  std::uint8_t broadcast = 0;  ///< The size of the one element that fills the operand, or 0.
  std::int32_t displacement = 0;
};

struct Operand {
  enum class Kind : std::uint8_t { reg, memory, immediate, label, subroutine };

  Kind kind = Kind::reg;
  Reg reg = kNoReg;
  std::uint8_t width = 0;
};

/// An instruction over real registers, or, without a mnemonic, the label numbered `immediate`.
struct Line {
  Mnemonic mnemonic = kIdNone;
  std::uint8_t rarity = 0;  ///< How many rare branches are around it.
  std::uint8_t count = 0;
  Reg mask = kNoReg;
  bool zeroing = false;
  std::array<Operand, 4> operands{};
  Memory memory{};
  std::int32_t immediate = 0;
  std::int32_t note = -1;

  /// VNNI came to AVX-512 first, so assemblers must be asked for the form that AVX2 has.
  [[nodiscard]] bool needs_vex_prefix() const {
    return (mnemonic == kIdVpdpbusd || mnemonic == kIdVpdpwssd) && operands[0].width < 64;
  }

  Line& reg(Reg which, int width) { return push(Operand::Kind::reg, which, width); }
  Line& at(const Memory& where, int width) {
    memory = where;
    return push(Operand::Kind::memory, kNoReg, width);
  }
  Line& with(std::int32_t number) {
    immediate = number;
    return push(Operand::Kind::immediate, kNoReg, 0);
  }
  Line& to(std::int32_t label) {
    immediate = label;
    return push(Operand::Kind::label, kNoReg, 0);
  }
  Line& to_subroutine(std::int32_t number) {
    immediate = number;
    return push(Operand::Kind::subroutine, kNoReg, 0);
  }
  Line& push(Operand::Kind kind, Reg which, int width) {
    operands[count++] = {kind, which, static_cast<std::uint8_t>(width)};
    return *this;
  }
};

struct Label {
  std::string_view role;
  bool aligned = false;
};

inline constexpr int kLoopAlignment = 32;
inline constexpr int kPoolAlignment = 64;

/// A whole `ir::StageFunction`, ready to be encoded or printed.
struct Routine {
  std::vector<Line> lines;
  std::vector<Label> labels;
  Pool pool;
  std::size_t frame_bytes = 0;  ///< With the frames of the subroutines, which are its top.
  std::vector<Routine> subroutines;
};

}  // namespace kiln::x86
