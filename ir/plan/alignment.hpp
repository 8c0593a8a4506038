#pragma once

#include <cstdint>
#include <vector>

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// The largest power of two, up to `kWidestAccess`, that divides the number.
constexpr int alignment_of(std::int64_t number) {
  const std::uint64_t bits = static_cast<std::uint64_t>(number) | std::uint64_t{kWidestAccess};
  return static_cast<int>(bits & -bits);
}

/// The same for each of a stage's arguments, whatever the call; or `kByValue`.
std::vector<std::uint8_t> argument_alignments(const Plan& plan);

}  // namespace kiln::ir
