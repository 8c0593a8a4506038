#include "ir/program/prune.hpp"

#include <utility>
#include <vector>

namespace kiln::ir {
namespace {

bool has_effect(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode,
                   {store, stream, store_tile, add_at, prefetch, fail_if, stop_if, call, sync});
}

/// What an instruction needs besides its operands.
struct Ties {
  ValueId opener = -1;  ///< Of the block around it.
  ValueId next = -1;    ///< For a carry, the value that `end` gives it.
};

std::vector<Ties> find_ties(const Program& draft, std::span<const ValueId> order) {
  std::vector<Ties> ties(draft.instructions.size());
  ValueId opener = -1;
  for (const ValueId id : order) {
    const Instruction& instruction = draft[id];
    ties[id].opener = opener;
    if (opens_block(instruction.opcode)) opener = id;
    if (instruction.opcode != Opcode::end) continue;
    ValueId carry = opener;
    for (const ValueId next : draft.operands_of(instruction)) ties[++carry].next = next;
    opener = ties[opener].opener;
  }
  return ties;
}

std::vector<char> find_needed(const Program& draft, const std::vector<Ties>& ties) {
  std::vector<char> needed(draft.instructions.size());
  std::vector<ValueId> pending;
  const auto need = [&](ValueId id) {
    if (id >= 0 && std::exchange(needed[id], 1) == 0) pending.push_back(id);
  };
  for (ValueId id = 0; id < std::ssize(needed); ++id) {
    if (has_effect(draft[id].opcode)) need(id);
  }
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    need(ties[id].opener);
    need(ties[id].next);
    for (const ValueId operand : draft.operands_of(draft[id])) need(operand);
  }
  return needed;
}

}  // namespace

Program prune(Program draft, std::span<const ValueId> order) {
  const std::vector<Ties> ties = find_ties(draft, order);
  const std::vector<char> needed = find_needed(draft, ties);
  Program program{.lanes = draft.lanes,
                  .slow_gathers = draft.slow_gathers,
                  .instructions = {},
                  .operands = {},
                  .data = std::move(draft.data),
                  .notes = std::move(draft.notes),
                  .subroutines = std::move(draft.subroutines)};
  program.instructions.reserve(order.size());
  program.operands.reserve(draft.operands.size());
  std::vector<ValueId> renamed(needed.size());
  for (const ValueId id : order) {
    Instruction instruction = draft[id];
    const std::span<const ValueId> operands = draft.operands_of(instruction);
    // The parts of a block or a tile stand or fall with what they belong to.
    const bool is_end = instruction.opcode == Opcode::end;
    const bool is_part =
        instruction.opcode == Opcode::result || instruction.opcode == Opcode::column;
    ValueId owner = is_part ? operands[0] : id;
    if (is_end) owner = ties[id].opener;
    if (needed[owner] == 0) continue;

    instruction.first_operand = static_cast<std::int32_t>(program.operands.size());
    for (const ValueId operand : operands) {
      if (!is_end || needed[++owner] != 0) program.operands.push_back(renamed[operand]);
    }
    instruction.operand_count =
        static_cast<std::uint16_t>(std::ssize(program.operands) - instruction.first_operand);
    renamed[id] = static_cast<ValueId>(program.instructions.size());
    program.instructions.push_back(instruction);
  }
  return program;
}

}  // namespace kiln::ir
