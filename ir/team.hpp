#pragma once

#include <cstdint>

namespace kiln::ir {

inline constexpr int kWarp = 32;
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostSharingThreads = 256;  ///< Of the teams of one task, if it has several.
/// The most that a thread moves at once, and so the largest alignment that matters.
inline constexpr int kWidestAccess = 16;

/// The threads of a GPU that hold a vector between them. Its lanes are dealt out to them `width` at
/// a time, `depth` times round.
struct Team {
  int threads = 0;  ///< A power of two, as `width` and `count` are. A CPU has no teams, and 0.
  int width = 1;
  int depth = 1;
  int count = 1;  ///< The teams that work on one task. Several are no larger than a warp each.
  /// Rows may start anywhere, so each task turns its lanes round to align its threads' accesses.
  bool is_skewed = false;

  [[nodiscard]] constexpr int lanes_a_thread() const { return width * depth; }
  [[nodiscard]] constexpr int lanes() const { return threads * lanes_a_thread(); }
};

/// What a fold combines. A GPU takes the `lanes` in two steps, so that a loop need carry only one
/// value in each thread.
enum class Across : std::uint8_t {
  lanes,
  own_lanes,  ///< Those of each thread.
  threads,    ///< One lane of each, after that.
  teams,      ///< The same lane of each of a task's teams.
  threads_and_teams,
};

}  // namespace kiln::ir
