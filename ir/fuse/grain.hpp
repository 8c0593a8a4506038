#pragma once

#include <cstdint>

namespace kiln::ir {

/// How finely a machine needs a stage's work divided.
enum class Grain : std::uint8_t {
  cpu,
  gpu,
  /// The same, but the passes over a long row stay in one stage, for `cut_long_rows` to divide.
  whole_rows,
};

}  // namespace kiln::ir
