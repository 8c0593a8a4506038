#pragma once

#include <vector>

#include "ir/program/program.hpp"

namespace kiln::cuda {

/// For each value, whether the lanes of one thread may differ. A thread computes any other just
/// once.
std::vector<bool> find_varying(const ir::Program& program);

}  // namespace kiln::cuda
