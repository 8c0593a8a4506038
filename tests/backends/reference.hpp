#pragma once

#include <cstdint>
#include <span>

#include "ir/program/program.hpp"

namespace kiln::backends_test {

/// Runs a program one lane at a time, as program.hpp describes it, and returns its status. The
/// tasks are [3, 5). Folds go from left to right, and estimates are exact.
int run_reference(const ir::Program& program, std::span<const std::int64_t> arguments);

inline constexpr std::int64_t kFirstTask = 3;
inline constexpr std::int64_t kEndTask = 5;

/// The value of an element of a floating type.
double decode(ir::Type type, std::uint64_t bits);

}  // namespace kiln::backends_test
