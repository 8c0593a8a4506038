#include "backends/cuda/ptx/residues.hpp"

#include <algorithm>

#include "ir/plan/alignment.hpp"

namespace kiln::cuda {
namespace {

using ir::Opcode;

int reduced(std::int64_t number) {
  return static_cast<int>(static_cast<std::uint64_t>(number) % ir::kWidestAccess);
}

Residue multiple_of(std::int64_t factor, ir::ValueId unknown) {
  return Residue{}.add({0, {{unknown, 1}}}, factor);
}

}  // namespace

Residue& Residue::add(const Residue& other, std::int64_t factor) {
  const int times = reduced(factor);
  constant = reduced(constant + (other.constant * times));
  for (const auto& [unknown, coefficient] : other.multiples) {
    auto own = std::ranges::find(multiples, unknown, &std::pair<ir::ValueId, int>::first);
    if (own == multiples.end()) own = multiples.emplace(own, unknown, 0);
    own->second = reduced(own->second + (coefficient * times));
    if (own->second == 0) multiples.erase(own);
  }
  return *this;
}

int Residue::alignment() const {
  int bits = constant;
  for (const auto& [unknown, coefficient] : multiples) bits |= coefficient;
  return ir::alignment_of(bits);
}

Residues::Residues(const ir::Program& program)
    : program_(program), residues_(program.instructions.size()) {
  for (ir::ValueId id = 0; id < std::ssize(residues_); ++id) {
    const ir::Kind kind = program[id].kind;
    if (kind == ir::Kind::scalar || kind == integer_for(kind)) residues_[id] = find(id);
  }
}

Residue Residues::of_address(const ir::Instruction& access) const {
  const auto operands = program_.operands_of(access);
  return Residue{reduced(access.immediate)}
      .add(of(operands[0]), 1)
      .add(of(operands[1]), access.scale);
}

Residue Residues::find(ir::ValueId id) const {
  const ir::Instruction& instruction = program_[id];
  const auto operand = [&](int at) { return of(program_.operands_of(instruction)[at]); };
  switch (instruction.opcode) {
    case Opcode::constant:
      return {reduced(instruction.immediate)};
    case Opcode::argument:
      return multiple_of(program_.grid.alignments[instruction.immediate], id);
    case Opcode::scratch:
      return {};
    case Opcode::splat:
      return operand(0);
    case Opcode::convert:
      return is_float(program_[program_.operands_of(instruction)[0]].kind) ? multiple_of(1, id)
                                                                           : operand(0);
    case Opcode::select:
      return multiple_of(std::min(operand(1).alignment(), operand(2).alignment()), id);
    case Opcode::add:
      return operand(0).add(operand(1), 1);
    case Opcode::sub:
      return operand(0).add(operand(1), -1);
    case Opcode::mul:
      if (operand(1).multiples.empty()) return Residue{}.add(operand(0), operand(1).constant);
      return multiple_of(std::int64_t{operand(0).alignment()} * operand(1).alignment(), id);
    case Opcode::min:
    case Opcode::max:
      return multiple_of(std::min(operand(0).alignment(), operand(1).alignment()), id);
    case Opcode::loop:
      return operand(0).add(multiple_of(instruction.immediate, id), 1);
    default:
      return multiple_of(1, id);
  }
}

}  // namespace kiln::cuda
