#pragma once

#include <kiln/prepared.hpp>
#include <span>

#include "jit/compile/driver.hpp"

namespace kiln::detail {

/// As `Kernel::prepare`.
Prepared prepare(const KernelState& kernel, std::span<const Argument> arguments);

}  // namespace kiln::detail
