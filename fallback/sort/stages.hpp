#pragma once

#include <memory>
#include <vector>

#include "ir/plan/sort.hpp"
#include "ir/program/executable.hpp"

namespace kiln::fallback {

/// What runs a launch, given what runs all its other stages. The sorts use the widest vectors that
/// the CPU has, up to those of `lanes` 32-bit lanes.
std::unique_ptr<ir::Executable> with_sorts(std::unique_ptr<ir::Executable> others,
                                           std::vector<ir::PlacedSort> sorts, int lanes);

}  // namespace kiln::fallback
