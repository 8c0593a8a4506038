#include "jit/compile/cache.hpp"

#include <array>
#include <list>
#include <map>
#include <new>
#include <utility>

#include "jit/os/locks.hpp"

namespace kiln::detail::cache {
namespace {

struct Slot;
using Queue = std::list<Slot>;

/// In order of keys, so that one kernel's entries are neighbours and its number alone finds them.
struct KeyOrder {
  using is_transparent = void;
  bool operator()(const Key& a, const Key& b) const { return a < b; }
  bool operator()(const Key& key, std::int64_t kernel) const { return key.front() < kernel; }
};
using Index = std::map<Key, Queue::iterator, KeyOrder>;

struct Slot {
  std::shared_ptr<const Entry> entry;
  std::size_t bytes = 0;
  Index::iterator place;
};

/// First in, first out, with a second chance for an entry that was used in between.
struct Store {
  Queue queue;
  Index index;
  CacheStatistics statistics = {.budget_bytes = std::size_t{64} << 20};

  void drop(Queue::iterator slot, Queue& dropped) {
    statistics.bytes -= slot->bytes;
    statistics.kernels -= slot->entry->is_code ? 1 : 0;
    slot->entry->dropped = true;
    index.erase(slot->place);
    dropped.splice(dropped.end(), queue, slot);
  }

  void evict(Queue& dropped) {
    // Other threads go on setting flags meanwhile, so the second chances have to be counted.
    for (std::size_t chances = queue.size(); statistics.bytes > statistics.budget_bytes;) {
      const auto oldest = queue.begin();
      if (chances > 0 && oldest->entry->used.exchange(false, std::memory_order_relaxed)) {
        --chances;
        queue.splice(queue.end(), queue, oldest);
      } else {
        statistics.evictions += oldest->entry->is_code ? 1 : 0;
        drop(oldest, dropped);
      }
    }
  }
};

/// The store, under its lock. What is moved to `dropped` is freed after the lock is let go.
struct Access {
  /// It is never destroyed, since static kernels and other threads may outlive this file's statics.
  static Store& instance() {
    alignas(Store) static std::array<std::byte, sizeof(Store)> storage;
    static auto* const store = new (storage.data()) Store;
    return *store;
  }

  Queue dropped;
  std::unique_lock<std::mutex> lock = hold(Lock::cache);
  Store& store = instance();
};

}  // namespace

std::shared_ptr<const Entry> find(const Key& key) {
  const Access access;
  const auto found = access.store.index.find(key);
  if (found == access.store.index.end()) return nullptr;
  found->second->entry->touch();
  return found->second->entry;
}

std::shared_ptr<const Entry> insert(const Key& key, std::shared_ptr<const Entry> entry) {
  constexpr std::size_t kNodeBytes = 160;
  const std::size_t bytes = entry->bytes + key.size() * sizeof(key[0]) + kNodeBytes;
  Queue fresh = {{entry, bytes, {}}};

  Access access;
  Store& store = access.store;
  store.statistics.compiles += entry->is_code ? 1 : 0;
  const auto [place, is_new] = store.index.try_emplace(key, fresh.begin());
  if (!is_new) return place->second->entry;

  fresh.front().place = place;
  store.statistics.bytes += bytes;
  store.statistics.kernels += entry->is_code ? 1 : 0;
  // One that can never fit goes first, before it has pushed out all the others.
  const bool fits = bytes <= store.statistics.budget_bytes;
  store.queue.splice(fits ? store.queue.end() : store.queue.begin(), fresh);
  store.evict(access.dropped);
  return entry;
}

void forget(std::int64_t kernel) noexcept {
  Access access;
  Index& index = access.store.index;
  for (auto at = index.lower_bound(kernel); at != index.end() && at->first.front() == kernel;) {
    access.store.drop((at++)->second, access.dropped);
  }
}

void set_budget(std::size_t bytes) noexcept {
  Access access;
  access.store.statistics.budget_bytes = bytes;
  access.store.evict(access.dropped);
}

CacheStatistics statistics() noexcept { return Access().store.statistics; }

}  // namespace kiln::detail::cache
