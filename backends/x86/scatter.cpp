#include "backends/x86/scatter.hpp"

#include "backends/x86/fragments.hpp"

namespace kiln::x86 {

void add_each(CodeBuilder& code, const ir::Instruction& instruction, Value table, Value indices,
              Value updates) {
  const int size = size_of(instruction.element);
  const int index_size = instruction.columns;
  for (int at = 0; at < instruction.immediate; ++at) {
    const Address wanted{.base = indices, .displacement = at * index_size};
    const Value index = code.general(kIdMov, {{wanted, index_size}}, index_size);
    const Source element{Address{table, index, size}, size};
    const Source update{Address{.base = updates, .displacement = at * size}, size};
    if (!is_float(instruction.element)) {
      code.store(kIdAdd, {element, {code.general(kIdMov, {update}, size), size}});
      continue;
    }
    const Mnemonic move = size == 4 ? kIdVmovss : kIdVmovsd;
    const Value term = code.vector(move, kBlock, {update});
    const Value sum = code.vector(size == 4 ? kIdVaddss : kIdVaddsd, kBlock, {term, element});
    code.store(move, {element, {sum, kBlock}});
  }
}

}  // namespace kiln::x86
