#include "backends/cuda/ptx/uniformity.hpp"

#include <algorithm>

namespace kiln::cuda {

std::vector<bool> find_varying(const ir::Program& program) {
  using ir::Opcode;
  std::vector<bool> varies(program.instructions.size());
  const auto follows = [&](const ir::Instruction& instruction) {
    const auto operands = program.operands_of(instruction);
    if (instruction.kind == ir::Kind::scalar) return false;
    if (is_one_of(instruction.opcode, {Opcode::lane, Opcode::lane_data, Opcode::column}))
      return true;
    if (instruction.opcode == Opcode::load) {
      const ir::Instruction& stride = program[operands[2]];
      return stride.opcode != Opcode::constant || stride.immediate != 0;
    }
    if (instruction.opcode == Opcode::fold &&
        ir::Across{instruction.columns} == ir::Across::own_lanes)
      return false;
    return std::ranges::any_of(operands, [&](ir::ValueId in) { return varies[in]; });
  };

  // A carry varies if its next value does, which shows only at the end of its block.
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    std::vector<ir::ValueId> openers;
    for (ir::ValueId id = 0; id < std::ssize(varies); ++id) {
      const ir::Instruction& instruction = program[id];
      varies[id] = varies[id] || follows(instruction);
      if (is_one_of(instruction.opcode, {Opcode::loop, Opcode::branch})) openers.push_back(id);
      if (instruction.opcode != Opcode::end) continue;
      ir::ValueId carry = openers.back();
      openers.pop_back();
      for (const ir::ValueId next : program.operands_of(instruction)) {
        if (varies[++carry] || !varies[next]) continue;
        varies[carry] = true;
        is_settled = false;
      }
    }
  }
  return varies;
}

}  // namespace kiln::cuda
