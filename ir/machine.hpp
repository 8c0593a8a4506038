#pragma once

#include <cstdint>

namespace kiln::ir {

/// What planning, lowering and the math need to know of a target, as the target describes itself.
struct Machine {
  /// Lanes in every vector of a program: as many as a register has 32-bit elements, so a 64-bit
  /// vector takes two registers. An interpreter gives the most that it allows.
  int lanes = 8;
  int registers = 16;
  /// Each instruction costs a dispatch, so programs should have long vectors and no unrolling.
  /// Such a machine takes any lane count up to `lanes`, and has `Opcode::library`.
  bool interpreted = false;

  bool fma = true;              ///< The `fma` family is as fast as a multiplication.
  bool exponent_ops = false;    ///< Has `scale`, `exponent` and `mantissa`.
  bool wide_converts = false;   ///< Converts between `i64` and the floats, and unsigned too.
  bool estimates = false;       ///< Has  `rsqrt_estimate`.
  bool cheap_partials = false;  ///< A load or store of some lanes costs what a whole one does.

  std::int64_t l2_bytes = std::int64_t{512} << 10;
  std::int64_t last_level_bytes = std::int64_t{32} << 20;
};

}  // namespace kiln::ir
