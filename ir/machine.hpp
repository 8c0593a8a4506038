#pragma once

#include <cstdint>

namespace kiln::ir {

/// What planning, lowering and the math need to know of a target, as the target describes itself.
struct Machine {
  /// As many as a register has 32-bit elements, and the lanes of every program unless `all_widths`.
  /// An interpreter gives the most that it allows.
  int lanes = 8;
  int registers = 16;
  /// Each instruction costs a dispatch, and a program may have any lane count up to `lanes`. This
  /// chooses the policy that schedules the loops.
  bool interpreted = false;
  /// A vector lies in the registers of a `Team` of threads, which each stage shapes for itself, up
  /// to `lanes`. It has a policy of its own too, and has the opcodes for teams.
  bool gpu = false;
  int tile_columns = 16;  ///< The most columns of a tile that is transposed in one step.

  bool fma = true;              ///< The `fma` family is as fast as a multiplication.
  bool exponent_ops = false;    ///< Has `scale`, `exponent` and `mantissa`.
  bool wide_converts = false;   ///< Converts between `i64` and the floats, and unsigned too.
  bool estimates = false;       ///< Has `rsqrt_estimate`.
  bool library = false;         ///< Has `library`.
  bool masked_moves = false;    ///< A load or store of some lanes costs what a whole one does.
  bool shuffles = true;         ///< Tiles and small strides cost less than going lane by lane.
  bool overlaps_chains = true;  ///< Instructions that do not depend on each other run at once.
  /// A program may have as many lanes as a register has elements of 8, 16, 32 or 64 bits, and may
  /// use the kinds and opcodes that are listed for this.
  bool all_widths = false;
  bool byte_dots = false;  ///< One instruction adds four products of any bytes to a 32-bit lane.

  /// What the cost model reckons with. Each `_a_lane` is what a lane adds to a fixed cost.
  struct Speed {
    double nanoseconds = 0.13;  ///< Of one vector instruction.
    double nanoseconds_a_lane = 0;
    double instructions_a_lane = 0;
    double scattered = 0;  ///< The instructions of an access that goes lane by lane.
    double scattered_a_lane = 1.5;
  };
  Speed speed{};

  // The first-level cache shapes loops, so these two are what all cores have at least.
  std::int64_t l1_ways = 8;
  std::int64_t l1_way_bytes = 4096;
  // These five may differ from core to core, and so may choose nothing that changes a result.
  std::int64_t l2_bytes = std::int64_t{512} << 10;
  std::int64_t last_level_bytes = std::int64_t{32} << 20;
  /// The hardware fetches so little ahead of stores, and of the many rows of a tile, that they wait
  /// for one line after another.
  bool fetches_late = false;
  bool slow_divider = false;  ///< A division of floats takes as long as a dozen multiplications.
  bool slow_gathers = false;  ///< A gather takes longer than a load for each lane.
  /// The streams through memory that the hardware follows, and the distance within which it takes
  /// rows for one stream.
  std::int64_t prefetched_streams = 8;
  std::int64_t prefetched_bytes = 512;

  /// The bytes of each lane that fill one register, in a program of `count` lanes.
  [[nodiscard]] constexpr int lane_bytes(int count) const {
    return all_widths ? 4 * lanes / count : 4;
  }
};

inline constexpr std::int64_t kCacheLine = 64;

}  // namespace kiln::ir
