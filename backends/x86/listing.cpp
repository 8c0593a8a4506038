#include "backends/x86/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <new>
#include <set>
#include <utility>

#include "backends/x86/fragments.hpp"

namespace kiln::x86 {
namespace {

std::string register_name(Reg reg, int width) {
  const unsigned number = number_of(reg);
  if (file_of(reg) == File::mask) return fmt::format("k{}", number);
  if (file_of(reg) == File::vector) {
    return fmt::format("{}mm{}", width <= 16 ? 'x' : width == 32 ? 'y' : 'z', number);
  }
  if (number >= 8) return fmt::format("r{}{}", number, by_size(width, "b", "w", "d", ""));
  constexpr std::array<std::string_view, 8> kWords = {"ax", "cx", "dx", "bx",
                                                      "sp", "bp", "si", "di"};
  const std::string_view word = kWords[number];
  if (width == 1) return fmt::format("{}l", number < 4 ? word.substr(0, 1) : word);
  return fmt::format("{}{}", width == 8 ? "r" : width == 4 ? "e" : "", word);
}

std::string mnemonic_name(Mnemonic mnemonic) {
  asmjit::String name;
  if (asmjit::InstAPI::instIdToString(asmjit::Arch::kX64, mnemonic, name) != asmjit::kErrorOk) {
    throw std::bad_alloc();
  }
  return name.data();
}

/// Shows bits as the number that they most likely stand for.
std::string number_text(std::uint64_t bits, int size) {
  const int unused = 64 - 8 * size;
  const std::int64_t integer = static_cast<std::int64_t>(bits << unused) >> unused;
  const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const double real = size == 8 ? std::bit_cast<double>(bits) : single;
  if (size >= 4 && (size == 8 ? std::isnormal(real) : std::isnormal(single) || std::isinf(real))) {
    return size == 8 ? fmt::format("{:#}", real) : fmt::format("{:#}", single);
  }
  constexpr std::int64_t kSmall = 1 << 16;
  return integer > -kSmall && integer < kSmall ? fmt::format("{}", integer)
                                               : fmt::format("{:#x}", bits);
}

class Printer {
 public:
  /// `name` is the stage's number, and for a subroutine also its own.
  Printer(const Routine& routine, std::string name) : routine_(routine), name_(std::move(name)) {}

  std::string print(std::span<const std::string> notes) && {
    text_ = fmt::format("\n  .globl kiln_stage_{0}\n  .balign {1}\nkiln_stage_{0}:\n", name_,
                        kPoolAlignment);
    std::int32_t note = -1;
    for (const Line& line : routine_.lines) {
      if (line.mnemonic == kIdNone) {
        if (routine_.labels[line.immediate].aligned) {
          text_ += fmt::format("  .balign {}\n", kLoopAlignment);
        }
        text_ += label(line.immediate) + ":\n";
        continue;
      }
      if (line.note >= 0 && line.note != note) {
        note = line.note;
        text_ += fmt::format("  # {}\n", notes[note]);
      }
      instruction(line);
    }
    for (const Pool::Entry& entry : routine_.pool.entries) {
      if (used_constants_.contains(entry.offset)) constant(entry);
    }
    for (std::int32_t at = 0; at < std::ssize(routine_.subroutines); ++at) {
      text_ += Printer(routine_.subroutines[at], subroutine_name(at)).print({});
    }
    return std::move(text_);
  }

 private:
  [[nodiscard]] std::string subroutine_name(std::int32_t number) const {
    return fmt::format("{}_subroutine{}", name_, number);
  }

  [[nodiscard]] std::string label(std::int32_t number) const {
    return fmt::format(".L{}_{}{}", name_, routine_.labels[number].role, number);
  }

  [[nodiscard]] std::vector<std::uint64_t> elements_of(const Pool::Entry& entry) const {
    std::vector<std::uint64_t> elements(entry.size / entry.element_size);
    const std::uint8_t* bytes = &routine_.pool.bytes[entry.offset];
    for (std::uint64_t& element : elements) {
      std::memcpy(&element, bytes, entry.element_size);
      bytes += entry.element_size;
    }
    return elements;
  }

  std::string memory(const Memory& where, unsigned width) {
    constexpr std::array kSizes = {"byte",    "word",    "dword",  "qword",
                                   "xmmword", "ymmword", "zmmword"};
    const unsigned size = where.broadcast != 0 ? where.broadcast : width;
    std::string text = size == 0 ? "[" : fmt::format("{} ptr [", kSizes[std::countr_zero(size)]);
    if (where.space == Memory::Space::pool) {
      used_constants_.insert(where.displacement);
      text += fmt::format("rip+.L{}_constant{}", name_, where.displacement);
    } else {
      text += register_name(where.base, 8);
      if (where.index != kNoReg)
        text += fmt::format("+{}", register_name(where.index, where.index_width));
      if (where.index != kNoReg && where.scale != 1) text += fmt::format("*{}", where.scale);
      if (where.displacement != 0) text += fmt::format("{:+}", where.displacement);
    }
    return text + (where.broadcast != 0 ? fmt::format("]{{1to{}}}", width / size) : "]");
  }

  std::string operand_text(const Line& line, const Operand& operand) {
    switch (operand.kind) {
      case Operand::Kind::reg:
        return register_name(operand.reg, operand.width);
      case Operand::Kind::memory:
        return memory(line.memory, operand.width);
      case Operand::Kind::label:
        return label(line.immediate);
      case Operand::Kind::subroutine:
        return "kiln_stage_" + subroutine_name(line.immediate);
      default:
        return fmt::format("{}", line.immediate);
    }
  }

  void instruction(const Line& line) {
    text_ += (line.needs_vex_prefix() ? "  {vex} " : "  ") + mnemonic_name(line.mnemonic);
    for (int at = 0; at < line.count; ++at) {
      const Operand& operand = line.operands[at];
      text_ += at == 0 ? " " : ", ";
      text_ += operand_text(line, operand);
      if (at == 0 && line.mask != kNoReg) {
        text_ += fmt::format(" {{{}}}{}", register_name(line.mask, 2), line.zeroing ? "{z}" : "");
      }
    }
    if (line.memory.space == Memory::Space::pool) {
      const Pool::Entry& entry = *std::ranges::lower_bound(
          routine_.pool.entries, line.memory.displacement, {}, &Pool::Entry::offset);
      const std::vector<std::uint64_t> elements = elements_of(entry);
      if (is_repeated(elements)) text_ += "  # " + number_text(elements[0], entry.element_size);
    }
    text_ += '\n';
  }

  static bool is_repeated(const std::vector<std::uint64_t>& elements) {
    return std::ranges::count(elements, elements[0]) == std::ssize(elements);
  }

  void constant(const Pool::Entry& entry) {
    constexpr std::array kDirectives = {".byte", ".short", ".long", ".quad"};
    const auto size = static_cast<unsigned>(entry.size);
    const char* directive = kDirectives[std::countr_zero<unsigned>(entry.element_size)];
    const std::vector<std::uint64_t> elements = elements_of(entry);
    text_ +=
        fmt::format("  .balign {}\n.L{}_constant{}:\n",
                    std::min<unsigned>(std::bit_ceil(size), kPoolAlignment), name_, entry.offset);
    // .fill takes only 32 bits of its value.
    if (elements.size() > 1 && entry.element_size == 4 && is_repeated(elements)) {
      text_ += fmt::format("  .fill {}, 4, {:#x}\n", elements.size(), elements[0]);
      return;
    }
    const std::size_t per_line = entry.element_size == 8 ? 4 : 8;
    for (std::size_t at = 0; at < elements.size(); ++at) {
      text_ += at % per_line == 0 ? fmt::format("  {} ", directive) : ", ";
      text_ += fmt::format("{:#x}", elements[at]);
      if ((at + 1) % per_line == 0 || at + 1 == elements.size()) text_ += '\n';
    }
  }

  const Routine& routine_;
  std::string name_;
  std::string text_;
  std::set<std::int32_t> used_constants_;
};

}  // namespace

std::string listing(const Routine& routine, std::size_t stage, std::span<const std::string> notes) {
  return Printer(routine, std::to_string(stage)).print(notes);
}

}  // namespace kiln::x86
