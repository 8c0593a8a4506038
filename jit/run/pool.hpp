#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "ir/program/executable.hpp"

namespace kiln::detail {

inline constexpr int kMaxThreads = 256;

/// One stage of one call.
struct Work {
  const ir::Executable& executable;
  std::size_t stage;
  const std::int64_t* arguments;
  std::int64_t tasks;
  std::int64_t nanoseconds;
  std::byte* scratch;           ///< The caller's.
  std::size_t scratch_spacing;  ///< From one thread's scratch to the next.
};

/// How many of `threads` the work can keep busy for long enough to repay handing it over.
inline int useful_threads(std::int64_t tasks, std::int64_t nanoseconds, int threads) {
  constexpr std::int64_t kLeastNanosecondsEach = 4000;
  if (nanoseconds < 2 * kLeastNanosecondsEach) return 1;
  const std::int64_t most = std::min(tasks, nanoseconds / kLeastNanosecondsEach);
  return static_cast<int>(std::clamp<std::int64_t>(most, 1, std::min(threads, kMaxThreads)));
}

/// The first task of share `index` of `count`. Shares are contiguous and differ by at most one.
inline std::int64_t share_start(std::int64_t tasks, int index, int count) {
  return tasks / count * index + std::min<std::int64_t>(tasks % count, index);
}

/// Runs every task, on the calling thread and up to `threads - 1` workers, if they are useful, and
/// returns what a `StageFunction` does. It never waits for a worker that is busy, asleep or cannot
/// be started: whatever nobody else takes, the caller does.
int run_in_parallel(const Work& work, int threads) noexcept;

}  // namespace kiln::detail
