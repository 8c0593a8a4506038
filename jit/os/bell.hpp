#pragma once

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <chrono>

namespace kiln::detail {

using Clock = std::chrono::steady_clock;

/// Lets one thread wait for what another does: it spins first, since a handover then takes a
/// hundredth of the time, and sleeps if nothing comes.
class Bell {
 public:
  static constexpr std::chrono::microseconds kSpinTime{50};

  void reset() {
    asleep_ = false;
    sem_init(&semaphore_, 0, 0);
  }

  /// `ready` reads atomics that the other thread sets, in sequential order, before it rings.
  template <class Condition>
  void wait(const Condition& ready) {
    // A sleeper that is woken for nothing spins again: more work is probably close behind.
    while (!spin(ready)) {
      asleep_ = true;
      if (ready() && asleep_.exchange(false)) return;
      while (sem_wait(&semaphore_) != 0 && errno == EINTR) {
      }
    }
  }

  void ring() {
    if (asleep_ && asleep_.exchange(false)) sem_post(&semaphore_);
  }

  [[nodiscard]] bool has_sleeper() const { return asleep_.load(std::memory_order_relaxed); }

 private:
  template <class Condition>
  static bool spin(const Condition& ready) {
    if (ready()) return true;
    const auto deadline = Clock::now() + kSpinTime;
    do {
      for (int turn = 0; turn < 16; ++turn) {
        if (ready()) return true;
        relax();
      }
    } while (Clock::now() < deadline);
    return false;
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<bool> asleep_ = false;
  sem_t semaphore_{};
};

}  // namespace kiln::detail
