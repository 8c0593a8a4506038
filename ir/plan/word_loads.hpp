#pragma once

#include <cstdint>

#include "ir/plan/plan.hpp"

// The look-ups that give a 32-bit word of narrow elements. They come with the choice of lanes.
namespace kiln::ir {

/// Whether a load is of (indices, count): each byte of `indices` picks one of `count` bytes.
inline bool picks_bytes(const Term& load) { return load.operands.size() == 2; }

/// Whether it is of (row, lowest, own), three offsets in bytes: a word whose low bytes are the
/// pixel at `row + own`. That mostly lies in a span from `row + lowest` on, which its neighbours
/// read too.
inline bool reads_span(const Term& load) { return load.operands.size() == 3; }

/// The `immediate` of such a load.
struct SpanLayout {
  std::int32_t row_bytes;        ///< All of which may be read.
  std::uint8_t span_bytes;       ///< 1, 2, 4 or 8.
  std::uint8_t likely_distance;  ///< From `lowest` to `own`.
  std::uint8_t pixel_bytes;
  std::uint8_t lanes_of_a_block;  ///< So many neighbours' spans likely lie in one block; or 0.
};

/// What one shuffle of bytes can pick from.
inline constexpr int kBlockBytes = 16;

}  // namespace kiln::ir
