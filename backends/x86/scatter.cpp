#include "backends/x86/scatter.hpp"

#include <algorithm>

#include "backends/x86/fragments.hpp"

namespace kiln::x86 {

void add_at(CodeBuilder& code, const ir::Instruction& instruction, const Address& table,
            const Address& index, const Address& update) {
  const int size = size_of(instruction.element);
  const int index_size = instruction.columns;
  const bool is_given = instruction.immediate == 1;
  const Value place = code.general(index_size < 4 ? kIdMovzx : kIdMov, {{index, index_size}},
                                   std::max(index_size, 4));
  const Source element{Address{table.base, place, size, table.displacement}, size};
  if (is_float(instruction.element)) {
    const Mnemonic move = size == 4 ? kIdVmovss : kIdVmovsd;
    const Value added = is_given ? update.base : code.vector(move, kBlock, {{update, size}});
    const Value sum = code.vector(size == 4 ? kIdVaddss : kIdVaddsd, kBlock, {added, element});
    code.store(move, {element, {sum, kBlock}});
  } else {
    const Value added = is_given ? update.base : code.general(kIdMov, {{update, size}}, size);
    code.store(kIdAdd, {element, {added, size}});
  }
}

}  // namespace kiln::x86
