#pragma once

#include <span>

#include "ir/program/program.hpp"

namespace kiln::ir {

/// The instructions of `draft` that some effect needs, renumbered to stand in the given order.
Program prune(Program draft, std::span<const ValueId> order);

}  // namespace kiln::ir
