#pragma once

#include <span>

#include "backends/cuda/ptx/writer.hpp"
#include "ir/program/program.hpp"

namespace kiln::cuda {

Bits bits_for(ir::Kind kind);

/// A constant as `ir::Program` holds it.
Operand constant_of(ir::Kind kind, std::int64_t bits);

/// One lane of an instruction that computes each lane by itself. `from` is the kind of its last
/// operand.
Operand compute_lane(Writer& out, ir::Opcode opcode, ir::Kind kind, ir::Kind from,
                     std::span<const Operand> operands);

}  // namespace kiln::cuda
