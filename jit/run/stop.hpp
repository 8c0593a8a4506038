#pragma once

#include <atomic>

namespace kiln::detail {

/// Generated code and C programs know it as one byte, which is 0 until the work should stop.
using StopFlag = std::atomic<bool>;
static_assert(sizeof(StopFlag) == 1 && StopFlag::is_always_lock_free);

inline constexpr StopFlag kNeverStop = false;

inline bool is_set(const StopFlag& stop) { return stop.load(std::memory_order_relaxed); }

}  // namespace kiln::detail
