#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <limits>
#include <span>

#include "fallback/sort/network.hpp"
#include "fallback/sort/steps.hpp"

namespace kiln::fallback::sort {

/// The places from `first` to before `end`.
struct Ranks {
  std::size_t first, end;
};

template <class Key>
class Quicksort {
 public:
  using Keys = std::span<Key>;

  explicit Quicksort(const Steps<Key>& steps) : steps_(steps) {}

  /// Gives the places the keys that a sort would, and leaves the others on their own sides of them.
  void select(Keys keys, Ranks wanted) const {
    select(keys, wanted, 2 * static_cast<int>(std::bit_width(keys.size())));
  }

  [[nodiscard]] std::size_t partition(Keys keys, Key pivot) const {
    return steps_.partition(keys.data(), keys.size(), pivot);
  }

  /// A key near the median; or nearer to the wanted ranks, if they are all on one side of that.
  [[nodiscard, gnu::noinline]] Key pivot_for(Keys keys, Ranks wanted) const {
    constexpr std::size_t kFewSamples = 16;
    constexpr std::size_t kManyKeys = 4096;
    std::array<Key, 2 * kFewSamples> samples;  // NOLINT(*-member-init)
    const std::size_t count = keys.size() < kManyKeys ? kFewSamples : 2 * kFewSamples;
    const std::size_t step = keys.size() / count;
    for (std::size_t at = 0; at < count; ++at) samples[at] = keys[(at * step) + (step / 2)];
    steps_.network(samples.data(), count);
    if (wanted.end < keys.size() / 4) return samples[(wanted.end / step) + 1];
    if (wanted.first > keys.size() / 4 * 3)
      return samples[std::min(wanted.first / step, count) - 2];
    return samples[count / 2];
  }

 private:
  // NOLINTNEXTLINE(*-no-recursion): `depth` bounds it.
  void select(Keys keys, Ranks wanted, int depth) const {
    while (wanted.first < wanted.end) {
      if (keys.size() <= kNetworkVectors * steps_.lanes) return sort_few(keys);
      // Keys that defeat the samples again and again must not take quadratic time.
      if (depth-- == 0) return std::sort(keys.begin(), keys.end());
      const Key pivot = pivot_for(keys, wanted);
      std::size_t done = partition(keys, pivot);
      if (done > 0) {
        select(keys.first(done), {wanted.first, std::min(wanted.end, done)}, depth);
      } else {
        // The pivot is the least, so those that equal it are in order.
        if (pivot == std::numeric_limits<Key>::max()) return;
        done = partition(keys, pivot + 1);
      }
      keys = keys.subspan(done);
      wanted = {std::max(wanted.first, done) - done, std::max(wanted.end, done) - done};
    }
  }

  void sort_few(Keys keys) const {
    if (keys.size() >= steps_.lanes) return steps_.network(keys.data(), keys.size());
    std::array<Key, 64 / sizeof(Key)> padded;  // NOLINT(*-member-init)
    padded.fill(std::numeric_limits<Key>::max());
    std::ranges::copy(keys, padded.begin());
    steps_.network(padded.data(), steps_.lanes);
    std::copy_n(padded.begin(), keys.size(), keys.begin());
  }

  const Steps<Key>& steps_;
};

}  // namespace kiln::fallback::sort
