#pragma once

#include <cstdint>

#include "ir/program/program.hpp"

namespace kiln::ir {

/// A hash of a program's loops and float arithmetic, which leaves out its addresses. Two plans of
/// one graph that agree in it round alike.
std::uint64_t arithmetic_fingerprint(const Program& program);

}  // namespace kiln::ir
