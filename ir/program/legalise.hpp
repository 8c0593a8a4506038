#pragma once

#include "ir/program/program.hpp"

namespace kiln::ir {

/// Splits each vector of a program into registers of so many bytes, and so leaves to a target only
/// the choice of instructions. In the result, which has no notes, data or subroutines of its own:
///
/// - A vector has the lanes of one register, or the program's if those are fewer. It then fills
///   half a register, and is neither tested, tiled nor streamed. Totals are plain integers.
/// - A conversion to wider lanes takes the first lanes of its operand. One to narrower lanes has an
///   operand for each register that it packs, two or four, and so has a gather for its offsets.
/// - A load may widen an integer to any kind, and a count that comes at run time may be 0.
/// - A `fold` has its number of lanes in `columns`.
Program legalise(const Program& program, int register_bytes);

}  // namespace kiln::ir
