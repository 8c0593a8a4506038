#include <fmt/core.h>

#include <array>
#include <bit>
#include <string_view>

#include "ir/op.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {
namespace {

std::string_view name_of(Opcode opcode) {
  constexpr std::array kNames = {
#define KILN_OPCODE_TEXT(name) #name,
      KILN_OPCODES(KILN_OPCODE_TEXT)
#undef KILN_OPCODE_TEXT
  };
  return kNames[static_cast<std::size_t>(opcode)];
}

std::string literal(Kind kind, std::int64_t bits) {
  if (kind == Kind::f32) {
    return fmt::format("{}", std::bit_cast<float>(static_cast<std::int32_t>(bits)));
  }
  if (kind == Kind::f64) return fmt::format("{}", std::bit_cast<double>(bits));
  return fmt::format("{}", bits);
}

/// Constants are written where they are used.
std::string operand_text(const Program& program, ValueId id) {
  if (const auto bits = program.known(id)) return literal(program[id].kind, *bits);
  return fmt::format("v{}", id);
}

std::string address_text(const Program& program, const Instruction& instruction) {
  const std::span<const ValueId> operands = program.operands_of(instruction);
  std::string text = operand_text(program, operands[0]);
  if (program[operands[1]].opcode != Opcode::constant) {
    text += fmt::format(" + v{} * {}", operands[1], instruction.scale);
  }
  if (instruction.immediate != 0) text += fmt::format(" + {}", instruction.immediate);
  const bool typed = instruction.opcode != Opcode::prefetch;
  return fmt::format("{}[{}]", typed ? name_of(instruction.element) : "", text);
}

std::string attribute_text(const Program& program, const Instruction& instruction) {
  const std::int64_t immediate = instruction.immediate;
  switch (instruction.opcode) {
    case Opcode::lane_data: {
      constexpr int kShown = 16;
      std::string text;
      for (int lane = 0; lane < std::min(program.lanes, kShown); ++lane) {
        text += fmt::format(" {}", literal(instruction.kind, program.data[immediate + lane]));
      }
      return program.lanes > kShown ? text + " ..." : text;
    }
    case Opcode::argument:
    case Opcode::column:
    case Opcode::upper:
    case Opcode::call:
      return fmt::format(" #{}", immediate);
    case Opcode::table:
      return fmt::format(" in data + {}", immediate);
    case Opcode::library:
      return fmt::format(" as {}", info(static_cast<Op>(immediate)).name);
    case Opcode::fold: {
      constexpr std::array kAcross = {"", " in each thread", " across threads", " across teams",
                                      " across threads and teams"};
      return fmt::format(" by {}{}", name_of(static_cast<Opcode>(immediate)),
                         kAcross[instruction.columns]);
    }
    case Opcode::gather:
      return fmt::format(" times {}", instruction.columns);
    case Opcode::loop:
      return fmt::format(" step {}", immediate);
    default:
      return {};
  }
}

std::string instruction_text(const Program& program, ValueId id) {
  const Instruction& instruction = program[id];
  std::string text;
  if (instruction.kind != Kind::none) {
    text = fmt::format("v{}: {} = ", id, info(instruction.kind).name);
  } else if (instruction.opcode == Opcode::load_tile) {
    text = fmt::format("v{} = ", id);
  }
  text += name_of(instruction.opcode);
  std::span<const ValueId> operands = program.operands_of(instruction);
  const char* separator = " ";
  if (has_address(instruction.opcode)) {
    text += fmt::format(" {}", address_text(program, instruction));
    operands = operands.subspan(2);
    separator = ", ";
  }
  for (const ValueId operand : operands) {
    text.append(separator).append(operand_text(program, operand));
    separator = ", ";
  }
  return text.append(attribute_text(program, instruction));
}

}  // namespace

std::string to_string(const Program& program) {
  std::string text = fmt::format("program of {} lanes\n", program.lanes);
  std::size_t indent = 2;
  std::int32_t note = -1;
  for (ValueId id = 0; id < std::ssize(program.instructions); ++id) {
    const Instruction& instruction = program[id];
    if (instruction.opcode == Opcode::constant) continue;
    if (instruction.opcode == Opcode::end) indent -= 2;
    text += std::string(indent, ' ') + instruction_text(program, id);
    if (instruction.note >= 0 && instruction.note != note) {
      note = instruction.note;
      text += "  # " + program.notes[note];
    }
    text += '\n';
    if (opens_block(instruction.opcode)) indent += 2;
  }
  for (std::size_t at = 0; at < program.subroutines.size(); ++at) {
    text += fmt::format("subroutine #{}: {}", at, to_string(program.subroutines[at]));
  }
  return text;
}

}  // namespace kiln::ir
