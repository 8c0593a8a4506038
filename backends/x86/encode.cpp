#include "backends/x86/encode.hpp"

#include <asmjit/x86/x86assembler.h>

#include <algorithm>
#include <bit>
#include <new>

#include "ir/error.hpp"

namespace kiln::x86 {
namespace {

namespace jit = asmjit::x86;

void check(asmjit::Error error) {
  if (error == asmjit::kErrorOk) return;
  if (error == asmjit::kErrorOutOfMemory) throw std::bad_alloc();
  ir::internal_error(asmjit::DebugUtils::errorAsString(error));
}

asmjit::BaseReg encode_register(Reg reg, int width) {
  const unsigned number = number_of(reg);
  if (file_of(reg) == File::vector) {
    if (width <= 16) return jit::xmm(number);
    if (width == 32) return jit::ymm(number);
    return jit::zmm(number);
  }
  if (file_of(reg) == File::mask) return jit::k(number);
  if (width == 8) return jit::gpq(number);
  if (width == 4) return jit::gpd(number);
  if (width == 2) return jit::gpw(number);
  return jit::gpb(number);
}

class Encoder {
 public:
  Encoder() {
    check(holder_.init(asmjit::Environment::host()));
    check(holder_.attach(&assembler_));
    assembler_.addEncodingOptions(asmjit::EncodingOptions::kOptimizedAlign);
  }

  /// A stage's subroutines lie before it.
  Image::Function add_stage(const Routine& stage) {
    subroutines_.clear();
    for (const Routine& subroutine : stage.subroutines) subroutines_.push_back(add(subroutine));
    const asmjit::Label entry = add(stage);
    const auto start = static_cast<std::size_t>(holder_.labelOffset(entry));
    return {start, assembler_.offset() - start};
  }

  [[nodiscard]] std::vector<std::uint8_t> bytes() const {
    return {assembler_.bufferData(), assembler_.bufferPtr()};
  }

 private:
  /// Returns the entry.
  asmjit::Label add(const Routine& routine) {
    pool_ = new_label();
    check(assembler_.align(asmjit::AlignMode::kData, kPoolAlignment));
    check(assembler_.bind(pool_));
    check(assembler_.embed(routine.pool.bytes.data(), routine.pool.bytes.size()));
    check(assembler_.align(asmjit::AlignMode::kData, kPoolAlignment));
    labels_.resize(routine.labels.size());
    for (asmjit::Label& label : labels_) label = new_label();
    const asmjit::Label entry = new_label();
    check(assembler_.bind(entry));
    for (const Line& line : routine.lines) {
      if (line.mnemonic != kIdNone) {
        instruction(line);
        continue;
      }
      if (routine.labels[line.immediate].aligned) {
        check(assembler_.align(asmjit::AlignMode::kCode, kLoopAlignment));
      }
      check(assembler_.bind(labels_[line.immediate]));
    }
    return entry;
  }

  asmjit::Label new_label() {
    asmjit::Label label = assembler_.newLabel();
    if (!label.isValid()) throw std::bad_alloc();
    return label;
  }

  [[nodiscard]] jit::Mem encode_memory(const Memory& memory, unsigned width) const {
    const unsigned size = memory.broadcast != 0 ? memory.broadcast : width;
    jit::Mem encoded = memory.space == Memory::Space::pool
                           ? jit::ptr(pool_, memory.displacement, size)
                           : jit::ptr(jit::gpq(memory.base), memory.displacement, size);
    if (memory.index != kNoReg) {
      encoded.setIndex(encode_register(memory.index, memory.index_width),
                       std::countr_zero(memory.scale));
    }
    if (memory.broadcast != 0) {
      encoded.setBroadcast(static_cast<jit::Mem::Broadcast>(std::countr_zero(width / size)));
    }
    return encoded;
  }

  void instruction(const Line& line) {
    std::array<asmjit::Operand, asmjit::Globals::kMaxOpCount> operands;
    for (int at = 0; at < line.count; ++at) {
      const Operand& operand = line.operands[at];
      switch (operand.kind) {
        case Operand::Kind::reg:
          operands[at] = encode_register(operand.reg, operand.width);
          break;
        case Operand::Kind::memory:
          operands[at] = encode_memory(line.memory, operand.width);
          break;
        case Operand::Kind::immediate:
          operands[at] = asmjit::Imm(line.immediate);
          break;
        case Operand::Kind::label:
          operands[at] = labels_[line.immediate];
          break;
        case Operand::Kind::subroutine:
          operands[at] = subroutines_[line.immediate];
          break;
      }
    }
    if (line.mask != kNoReg) assembler_.k(jit::k(number_of(line.mask)));
    if (line.needs_vex_prefix()) assembler_.vex();
    if (line.zeroing) assembler_.z();
    check(assembler_._emit(line.mnemonic, operands[0], operands[1], operands[2], &operands[3]));
  }

  asmjit::CodeHolder holder_;
  jit::Assembler assembler_;
  asmjit::Label pool_;
  std::vector<asmjit::Label> labels_;
  std::vector<asmjit::Label> subroutines_;
};

}  // namespace

Image encode(std::span<const Routine> routines) {
  Encoder encoder;
  Image image;
  for (const Routine& routine : routines) image.functions.push_back(encoder.add_stage(routine));
  image.bytes = encoder.bytes();
  return image;
}

}  // namespace kiln::x86
