#pragma once

#include <vector>

#include "ir/program/program.hpp"

namespace kiln::cuda {

/// For each value, whether one thread's lanes may differ. If not, the thread computes only one.
std::vector<bool> find_varying(const ir::Program& program);

}  // namespace kiln::cuda
