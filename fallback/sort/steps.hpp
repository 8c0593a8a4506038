#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace kiln::fallback::sort {

/// The two steps of a quicksort, for one instruction set. A key is `int32_t` or `int64_t`.
template <class Key>
struct Steps {
  /// Sorts from `lanes` to `kNetworkVectors` times as many keys.
  void (*network)(Key* keys, std::size_t count);
  /// Moves the keys below the pivot to the front, and counts them.
  std::size_t (*partition)(Key* keys, std::size_t count, Key pivot);
  std::size_t lanes;
};

/// Those that this CPU can run, from the narrowest vectors on.
template <class Key>
std::span<const Steps<Key>> usable_steps();

}  // namespace kiln::fallback::sort
