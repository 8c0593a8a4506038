#pragma once

// Batcher's bitonic sort of a few vectors, in registers. A key's lane is the top bits of its place,
// so most steps compare whole vectors and need no shuffle.
//
// It is all inlined into its caller, whose instruction set it thereby uses.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <limits>
#include <utility>

namespace kiln::fallback::sort {

/// The most vectors that a network takes.
inline constexpr std::size_t kNetworkVectors = 16;

template <class Key, class Lanes>
class Network;

template <class Key, std::size_t... kLane>
class Network<Key, std::index_sequence<kLane...>> {
 public:
  static constexpr std::size_t kLanes = sizeof...(kLane);

  /// From one vector of keys to `kCount` of them.
  template <std::size_t kCount = kNetworkVectors>
  [[gnu::always_inline]] static void sort(Key* keys, std::size_t count) {
    if constexpr (kCount > 2) {
      if (count <= kCount / 2 * kLanes) return sort<kCount / 2>(keys, count);
    }
    Vectors<kCount> vectors;
    load(vectors, keys, count);
    merge_vectors<2>(vectors);
    merge_lanes<2>(vectors);
#pragma GCC unroll 4
    for (std::size_t run = 1; run < kCount; run *= 2) interleave(vectors);
    std::array<Key, kCount * kLanes> sorted;  // NOLINT(*-member-init)
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kCount; ++at)
      std::memcpy(&sorted[at * kLanes], &vectors.at[at], sizeof(Vector));
    std::copy_n(sorted.begin(), count, keys);
  }

 private:
  using Vector [[gnu::vector_size(kLanes * sizeof(Key))]] = Key;
  template <std::size_t kCount>
  struct Vectors {
    Vector at[kCount];
  };

  /// A vector that would pass the end is moved back, and has the greatest key where it repeats.
  template <std::size_t kCount>
  [[gnu::always_inline]] static void load(Vectors<kCount>& vectors, const Key* keys,
                                          std::size_t count) {
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kCount; ++at) {
      const std::size_t start =
          at < kCount / 2 ? at * kLanes : std::min(at * kLanes, count - kLanes);
      Vector own;
      std::memcpy(&own, keys + start, sizeof own);
      const auto repeated = static_cast<Key>((at * kLanes) - start);
      vectors.at[at] = Vector{kLane...} < repeated ? std::numeric_limits<Key>::max() : own;
    }
  }

  [[gnu::always_inline]] static void order(Vector& low, Vector& high) {
    const Vector a = low;
    const Vector b = high;
    low = a < b ? a : b;
    high = a < b ? b : a;
  }

  /// Orders each lane of `a` with the lane of `b` whose number differs by the bits `kFlip`. The one
  /// that has the highest of those bits gets the greater. The two may be one vector.
  template <std::size_t kFlip>
  [[gnu::always_inline]] static void order_across(Vector& a, Vector& b) {
    constexpr std::size_t kTop = std::bit_floor(kFlip);
    Vector low = a;
    Vector high = __builtin_shufflevector(b, b, (kLane ^ kFlip)...);
    order(low, high);
    b = __builtin_shufflevector(low, high,
                                ((kLane ^ kFlip) + ((kLane & kTop) != 0 ? kLanes : 0))...);
    a = __builtin_shufflevector(low, high, (kLane + ((kLane & kTop) != 0 ? kLanes : 0))...);
  }

  /// Sorts each bitonic run of twice `kGap` vectors.
  template <std::size_t kGap, std::size_t kCount>
  [[gnu::always_inline]] static void clean_vectors(Vectors<kCount>& vectors) {
    if constexpr (kGap > 0) {
#pragma GCC unroll 16
      for (std::size_t at = 0; at < kCount; ++at) {
        if ((at & kGap) == 0) order(vectors.at[at], vectors.at[at | kGap]);
      }
      clean_vectors<kGap / 2>(vectors);
    }
  }

  /// The same for runs of lanes.
  template <std::size_t kGap, std::size_t kCount>
  [[gnu::always_inline]] static void clean_lanes(Vectors<kCount>& vectors) {
    if constexpr (kGap > 0) {
#pragma GCC unroll 16
      for (Vector& each : vectors.at) order_across<kGap>(each, each);
      clean_lanes<kGap / 2>(vectors);
    }
  }

  /// Merges sorted runs in pairs, from runs of `kRun / 2` vectors until each lane is one.
  template <std::size_t kRun, std::size_t kCount>
  [[gnu::always_inline]] static void merge_vectors(Vectors<kCount>& vectors) {
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kCount; ++at) {
      if ((at & kRun / 2) == 0) order(vectors.at[at], vectors.at[at ^ (kRun - 1)]);
    }
    clean_vectors<kRun / 4>(vectors);
    if constexpr (kRun < kCount) merge_vectors<2 * kRun>(vectors);
  }

  /// The same, from runs of `kRun / 2` lanes until all are one.
  template <std::size_t kRun, std::size_t kCount>
  [[gnu::always_inline]] static void merge_lanes(Vectors<kCount>& vectors) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kCount / 2; ++at)
      order_across<kRun - 1>(vectors.at[at], vectors.at[kCount - 1 - at]);
    clean_lanes<kRun / 4>(vectors);
    clean_vectors<kCount / 2>(vectors);
    if constexpr (kRun < kLanes) merge_lanes<2 * kRun>(vectors);
  }

  /// Moves the top bit of each key's position to the bottom.
  template <std::size_t kCount>
  [[gnu::always_inline]] static void interleave(Vectors<kCount>& vectors) {
    const Vectors<kCount> given = vectors;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kCount / 2; ++at) {
      const Vector a = given.at[at];
      const Vector b = given.at[at + (kCount / 2)];
      vectors.at[2 * at] = __builtin_shufflevector(a, b, ((kLane / 2) + (kLane % 2 * kLanes))...);
      vectors.at[(2 * at) + 1] =
          __builtin_shufflevector(a, b, (((kLanes + kLane) / 2) + (kLane % 2 * kLanes))...);
    }
  }
};

template <class Key, std::size_t kBytes>
using NetworkOf = Network<Key, std::make_index_sequence<kBytes / sizeof(Key)>>;

}  // namespace kiln::fallback::sort
