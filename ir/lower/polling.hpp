#pragma once

#include <cstdint>
#include <optional>

#include "ir/plan/plan.hpp"

// Where generated code looks at the stop flag. Work is counted in steps on single elements, and
// whatever has a dynamic length counts as endless.
namespace kiln::ir {

/// The most work of one of the loop's iterations, inner loops included.
double work_of_iteration(const Loop& loop, const Stage& stage);

/// Nothing if all the turns of a loop are brief together. Else how many may pass between two looks.
std::optional<std::int64_t> turns_between_polls(double work_of_turn, std::int64_t turns);

}  // namespace kiln::ir
