#pragma once

#include <memory>
#include <span>

#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

namespace kiln::fallback {

/// What is fast here. `compile` also takes the opcodes that this does not offer.
ir::Machine machine();

/// Translates programs of up to `machine().lanes` lanes into steps, each a precompiled loop over
/// the lanes. It needs no executable memory and no CPU feature. Throws `ir::Error`.
std::unique_ptr<ir::Executable> compile(std::span<const ir::Program> programs);

}  // namespace kiln::fallback
