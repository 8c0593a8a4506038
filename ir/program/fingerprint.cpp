#include "ir/program/fingerprint.hpp"

#include <algorithm>
#include <vector>

#include "ir/interner.hpp"

namespace kiln::ir {

std::uint64_t arithmetic_fingerprint(const Program& program) {
  // Strides of this many bytes or more all give the same code, so they hash alike.
  constexpr std::int64_t kLongStride = 65;
  std::vector<std::uint64_t> hashes(program.instructions.size());
  auto total = static_cast<std::uint64_t>(program.lanes);
  for (ValueId id = 0; id < std::ssize(hashes); ++id) {
    const Instruction& instruction = program[id];
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::call) total = mix(total, instruction.immediate);
    const bool is_loop = opcode == Opcode::loop;
    const bool matters = is_float(instruction.kind) || is_loop || opcode == Opcode::end ||
                         opcode == Opcode::store || opcode == Opcode::store_tile;
    if (!matters) continue;

    // The running total makes two loads differ, though their addresses are left out.
    total = mix(mix(total, static_cast<std::uint64_t>(opcode)), instruction.scale);
    if (is_loop || opcode == Opcode::column) total = mix(total, instruction.immediate);
    for (const ValueId operand : program.operands_of(instruction)) {
      const Instruction& source = program[operand];
      const bool is_number = source.opcode == Opcode::constant && source.kind == Kind::scalar;
      const std::int64_t number =
          is_loop ? source.immediate : std::clamp(source.immediate, -kLongStride, kLongStride);
      total = mix(total, is_number ? number : hashes[operand]);
    }
    hashes[id] = total;
  }
  for (const Program& subroutine : program.subroutines) {
    total = mix(total, arithmetic_fingerprint(subroutine));
  }
  return total;
}

}  // namespace kiln::ir
