#include "backends/cuda/ptx/writer.hpp"

#include <fmt/core.h>

#include <utility>

namespace kiln::cuda {
namespace {

struct RegisterFile {
  const char* type;
  const char* prefix;
  std::int64_t low, high;
};

constexpr std::array<RegisterFile, 4> kFiles = {{{"pred", "%p", 0, 1},
                                                 {"b16", "%h", INT16_MIN, INT16_MAX},
                                                 {"b32", "%r", INT32_MIN, INT32_MAX},
                                                 {"b64", "%d", INT64_MIN, INT64_MAX}}};

const RegisterFile& file_of(Bits bits) { return kFiles[static_cast<std::size_t>(bits)]; }

}  // namespace

std::string text_of(const Operand& operand) {
  if (!operand.is_constant()) return fmt::format("{}{}", file_of(operand.bits).prefix, operand.id);
  const auto bits = static_cast<std::uint64_t>(operand.low);
  if (!operand.is_float)
    return operand.low == INT64_MIN ? fmt::format("{:#x}", bits) : fmt::format("{}", operand.low);
  if (operand.bits == Bits::b64) return fmt::format("0d{:016X}", bits);
  return fmt::format("0f{:08X}", static_cast<std::uint32_t>(bits));
}

std::string with_commas(std::span<const Operand> operands) {
  std::string list;
  for (const Operand& operand : operands) list.append(list.empty() ? "" : ", ") += text_of(operand);
  return list;
}

Operand Writer::compute(std::string_view opcode, Bits result, Operands operands) {
  return compute(opcode, result, with_commas(operands));
}

Operand Writer::compute(std::string_view opcode, Bits result, std::string_view operands) {
  const auto [entry, is_new] = known_.try_emplace(fmt::format("{} {}", opcode, operands));
  if (is_new) {
    entry->second = variable(result);
    learnt_.push_back(entry->first);
    write(fmt::format("{} {}, {}", opcode, text_of(entry->second), operands));
  }
  return entry->second;
}

Operand Writer::variable(Bits bits) {
  return {bits, registers_[static_cast<std::size_t>(bits)]++, false, file_of(bits).low,
          file_of(bits).high};
}

Operand Writer::variable(const Operand& initial) {
  const Operand made = variable(initial.bits);
  assign(made, initial);
  return made;
}

void Writer::assign(const Operand& variable, const Operand& value) {
  if (variable.id == value.id) return;
  Operand bits = value;
  bits.is_float = false;
  write(
      fmt::format("mov.{} {}, {}", file_of(variable.bits).type, text_of(variable), text_of(bits)));
}

void Writer::write(std::string_view instruction, const Operand& guard) {
  if (guard.is(0)) return;
  text_ += guard.is(1) ? "  " : fmt::format("  @{} ", text_of(guard));
  text_.append(instruction) += ";\n";
}

void Writer::comment(std::string_view text) { text_ += fmt::format("  // {}\n", text); }

void Writer::place(int label) { text_ += fmt::format("L{}:\n", label); }

void Writer::jump(int label, const Operand& guard) { write(fmt::format("bra L{}", label), guard); }

void Writer::close_scope() {
  for (; learnt_.size() > scopes_.back(); learnt_.pop_back()) known_.erase(learnt_.back());
  scopes_.pop_back();
}

std::string Writer::finish() && {
  std::string declarations;
  for (std::size_t at = 0; at < kFiles.size(); ++at) {
    if (registers_[at] == 0) continue;
    declarations +=
        fmt::format("  .reg .{} {}<{}>;\n", kFiles[at].type, kFiles[at].prefix, registers_[at]);
  }
  return declarations + std::move(text_);
}

}  // namespace kiln::cuda
