#include "backends/x86/scatter.hpp"

#include <algorithm>

#include "backends/x86/fragments.hpp"

namespace kiln::x86 {

void add_each(CodeBuilder& code, const ir::Instruction& instruction, Value table, Value indices,
              Value updates, int stride) {
  const int size = size_of(instruction.element);
  const int index_size = instruction.columns;
  const Mnemonic move = size == 4 ? kIdVmovss : kIdVmovsd;
  Value update = kNone;
  for (int at = 0; at < instruction.immediate; ++at) {
    const Address wanted{.base = indices, .displacement = at * index_size};
    const Value index = code.general(index_size < 4 ? kIdMovzx : kIdMov, {{wanted, index_size}},
                                     std::max(index_size, 4));
    if (at == 0 || stride != 0) {
      const Source given{Address{.base = updates, .displacement = at * stride}, size};
      update = is_float(instruction.element) ? code.vector(move, kBlock, {given})
                                             : code.general(kIdMov, {given}, size);
    }
    const Source element{Address{table, index, size}, size};
    if (is_float(instruction.element)) {
      const Value sum = code.vector(size == 4 ? kIdVaddss : kIdVaddsd, kBlock, {update, element});
      code.store(move, {element, {sum, kBlock}});
    } else {
      code.store(kIdAdd, {element, {update, size}});
    }
  }
}

}  // namespace kiln::x86
