#pragma once

#include <cstdint>
#include <vector>

#include "tests/support/check.hpp"

namespace kiln::test {

enum class Theme : std::uint8_t {
  any,
  windows,  ///< Mostly images, and pads, windows and filters among the other operations.
  serial,   ///< Scans, scatters and sorts among them, often along a long axis.
  mixed,    ///< All of those, and products, complex and random numbers, and gradients.
};

/// A random program of maps, reductions and views over random types and layouts. Nothing in it
/// rounds, so the oracle gives its bits whatever the order of its sums.
Case exact_program(std::uint64_t seed, Theme theme = Theme::any);

/// Each of its variables alone, from the smallest up: the first to fail is a short reproduction.
std::vector<Case> parts_of_exact_program(std::uint64_t seed, Theme theme);

/// Whether it has a scan, a sort or a `scatter`, few of which that target runs.
bool is_refused_by_cuda(const Case& program);

}  // namespace kiln::test
