#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <kiln/process.hpp>
#include <memory>
#include <vector>

// The process's one store of traces and compiled code, bounded in bytes. Its lock is held only to
// search and to link: nothing is compiled or freed under it.
namespace kiln::detail::cache {

/// Its users share ownership, so an eviction never frees what is running.
struct Entry {
  std::size_t bytes = 0;
  bool is_code = false;
  /// Spares the entry from one eviction. A hot entry's flag is only read, so it is not contended.
  mutable std::atomic<bool> used = false;
  mutable std::atomic<bool> dropped = false;

  void touch() const {
    if (!used.load(std::memory_order_relaxed)) used.store(true, std::memory_order_relaxed);
  }
};

template <class T>
std::size_t bytes_of(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

/// A kernel's number, and then a signature.
using Key = std::vector<std::int64_t>;

/// Null if there is none.
std::shared_ptr<const Entry> find(const Key& key);

/// Returns `entry`, or the one that another thread put there first. It may evict either at once.
std::shared_ptr<const Entry> insert(const Key& key, std::shared_ptr<const Entry> entry);

/// Drops all of one kernel's entries.
void forget(std::int64_t kernel) noexcept;

void set_budget(std::size_t bytes) noexcept;
CacheStatistics statistics() noexcept;

}  // namespace kiln::detail::cache
