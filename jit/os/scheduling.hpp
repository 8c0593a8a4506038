#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstddef>

// Linux schedules each thread by settings of its own, and a new thread inherits its creator's. The
// main thread's stand for those of the process, as they do for `taskset` and `renice`.
namespace kiln::detail {

/// The CPUs that a thread may run on. It is empty if the system will not say.
class CpuSet {
 public:
  static CpuSet of_this_thread() noexcept { return of(0); }
  /// Those of the main thread and of this one.
  static CpuSet for_workers() noexcept;

  [[nodiscard]] int count() const noexcept { return CPU_COUNT_S(sizeof(sets_), sets_.data()); }
  [[nodiscard]] std::size_t hash() const noexcept;
  void impose_on(pthread_t thread) const noexcept;

 private:
  static CpuSet of(pid_t thread) noexcept;

  std::array<cpu_set_t, 8> sets_{};  ///< One is too small for a kernel built for over 1024 CPUs.
};

/// Gives this thread the main thread's policy and niceness, as far as its privileges allow.
void adopt_priority_of_process() noexcept;

}  // namespace kiln::detail
