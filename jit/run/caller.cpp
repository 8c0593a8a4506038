#include "jit/run/caller.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "jit/os/locks.hpp"

namespace kiln::detail {

const Code* RecentCode::add(std::int64_t kernel, std::shared_ptr<const Code> code) {
  auto& set = sets_[set_of(kernel)];
  auto* victim = std::find_if(set.begin(), set.end() - 1, [](Slot& slot) { return !slot.code; });
  std::move_backward(set.begin(), victim, victim + 1);
  set.front() = {kernel, std::move(code)};
  return set.front().code.get();
}

void RecentCode::prune() noexcept {
  for (auto& set : sets_) {
    for (Slot& slot : set) {
      if (slot.code && slot.code->dropped.load(std::memory_order_relaxed)) slot = {};
    }
  }
}

/// Frees each thread's `Caller`. A `thread_local` with a destructor would be simpler, but it is
/// dead while static destructors may still call kernels, and it makes `dlclose` do nothing.
class Caller::Owner {
 public:
  ~Owner() {
    release(existing);
    const auto lock = hold(Lock::setup);
    if (state_ == State::open) pthread_key_delete(key_);
    state_ = State::closed;
  }

  static void adopt(Caller* caller) {
    const auto lock = hold(Lock::setup);
    if (state_ == State::unused && pthread_key_create(&key_, release) == 0) state_ = State::open;
    if (state_ == State::open) pthread_setspecific(key_, caller);
  }

  static const Owner instance;

 private:
  enum class State : std::uint8_t { unused, open, closed };

  static void release(void* caller) {
    existing = nullptr;
    delete static_cast<Caller*>(caller);
  }

  static inline State state_ = State::unused;
  static inline pthread_key_t key_{};
};

const Caller::Owner Caller::Owner::instance;

Caller& Caller::create() {
  existing = new Caller;
  Owner::adopt(existing);
  return *existing;
}

}  // namespace kiln::detail
