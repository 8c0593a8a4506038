#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "jit/compile/driver.hpp"
#include "jit/run/arena.hpp"

namespace kiln::detail {

/// The code that one thread ran last. Finding it here takes no lock and writes nothing that another
/// thread reads, not even a reference count.
class RecentCode {
 public:
  /// The newest of a kernel's entries that `is_wanted`, or null. It lives until `add` or `prune`.
  template <class Predicate>
  const Code* find(std::int64_t kernel, const Predicate& is_wanted) const {
    for (const Slot& slot : sets_[set_of(kernel)]) {
      if (slot.kernel == kernel && is_wanted(*slot.code)) return slot.code.get();
    }
    return nullptr;
  }

  const Code* add(std::int64_t kernel, std::shared_ptr<const Code> code);

  /// Lets go of what the cache has dropped.
  void prune() noexcept;

 private:
  struct Slot {
    std::int64_t kernel = 0;
    std::shared_ptr<const Code> code;
  };
  static constexpr std::size_t kSets = 8;
  static constexpr std::size_t kWays = 8;
  static std::size_t set_of(std::int64_t kernel) {
    return static_cast<std::size_t>(kernel) % kSets;
  }

  std::array<std::array<Slot, kWays>, kSets> sets_;
};

/// What a thread keeps from one call to the next.
struct Caller {
  RecentCode recent;
  Arena binding;
  Arena working;

  /// The calling thread's, which is made on first use and freed when the thread ends.
  static Caller& current() { return existing != nullptr ? *existing : create(); }
  /// `recent.prune()`, if this thread has called a kernel.
  static void prune() noexcept {
    if (existing != nullptr) existing->recent.prune();
  }

 private:
  class Owner;
  static Caller& create();
  static inline constinit thread_local Caller* existing = nullptr;
};

}  // namespace kiln::detail
