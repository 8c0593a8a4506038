#include "fallback/sort/steps.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "fallback/sort/network.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace kiln::fallback::sort {
namespace {

/// It never branches on a key.
template <class Key>
std::size_t partition_singly(Key* keys, std::size_t count, Key pivot) {
  std::size_t below = 0;
  for (std::size_t at = 0; at < count; ++at) {
    const Key key = keys[at];
    keys[at] = keys[below];
    keys[below] = key;
    below += key < pivot ? 1 : 0;
  }
  return below;
}

template <class Key>
void portable_network(Key* keys, std::size_t count) {
  NetworkOf<Key, 16>::sort(keys, count);
}

#ifdef __x86_64__

/// The room between the keys below the pivot and the others.
template <class Key>
struct Gap {
  Key* first;
  Key* end;
};

/// Sets keys aside from both ends, and then always reads from the end that has less room. So
/// `Isa::deal`, which adds a vector's keys to the two sides, may write a whole vector on each.
template <class Isa, class Key>
[[gnu::always_inline]] inline std::size_t partition_in_vectors(Key* keys, std::size_t count,
                                                               Key pivot) {
  using Vector = Isa::Vector;
  constexpr std::size_t kLanes = sizeof(Vector) / sizeof(Key);
  constexpr std::size_t kVectorsAtOnce = 4;
  constexpr std::size_t kBlock = kVectorsAtOnce * kLanes;
  if (count < 2 * kBlock) return partition_singly(keys, count, pivot);
  std::array<Key, 3 * kBlock> aside;  // NOLINT(*-member-init)
  std::memcpy(aside.data(), keys + count - kBlock, kBlock * sizeof(Key));
  std::memcpy(aside.data() + kBlock, keys, 2 * kBlock * sizeof(Key));

  Gap<Key> gap{keys, keys + count};
  Gap<Key> unread{keys + kBlock + (count % kBlock), keys + count - kBlock};
  while (unread.first != unread.end) {
    const bool is_first = unread.first - gap.first <= gap.end - unread.end;
    const Key* const from = is_first ? unread.first : unread.end - kBlock;
    unread.first += is_first ? kBlock : 0;
    unread.end -= is_first ? 0 : kBlock;
    Vector block[kVectorsAtOnce];
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kVectorsAtOnce; ++at)
      std::memcpy(&block[at], from + (at * kLanes), sizeof(Vector));
#pragma GCC unroll 4
    for (const Vector& each : block) Isa::deal(each, pivot, gap);
  }

  // Single keys first, so that the two writes of the last vector coincide.
  std::size_t left = (2 * kBlock) + (count % kBlock);
  for (; left % kLanes != 0; --left) {
    const Key key = *gap.first = gap.end[-1] = aside[left - 1];
    gap.first += key < pivot ? 1 : 0;
    gap.end -= key < pivot ? 0 : 1;
  }
  for (std::size_t at = 0; at < left; at += kLanes) {
    Vector each;
    std::memcpy(&each, &aside[at], sizeof each);
    Isa::deal(each, pivot, gap);
  }
  return static_cast<std::size_t>(gap.first - keys);
}

/// For each set of 8 lanes, those lanes and then the others, in a byte each.
constexpr auto kLanesInOrder = [] {
  std::array<std::array<std::uint8_t, 8>, 256> orders{};
  for (unsigned set = 0; set < orders.size(); ++set) {
    std::array<int, 2> next = {std::popcount(set), 0};
    for (std::uint8_t lane = 0; lane < 8; ++lane) orders[set][next[set >> lane & 1]++] = lane;
  }
  return orders;
}();

struct Avx2 {
  using Vector = __m256i;

  /// A 64-bit key moves as two lanes.
  template <class Key>
  [[gnu::target("avx2")]] static void deal(const Vector& keys, Key pivot, Gap<Key>& gap) {
    constexpr std::size_t kLanes = sizeof(Vector) / sizeof(Key);
    const Vector is_below = sizeof(Key) == 4 ? _mm256_cmpgt_epi32(_mm256_set1_epi32(pivot), keys)
                                             : _mm256_cmpgt_epi64(_mm256_set1_epi64x(pivot), keys);
    const auto set = static_cast<unsigned>(_mm256_movemask_ps(_mm256_castsi256_ps(is_below)));
    const Vector order = _mm256_cvtepu8_epi32(_mm_loadu_si64(kLanesInOrder[set].data()));
    const Vector dealt = _mm256_permutevar8x32_epi32(keys, order);
    std::memcpy(gap.first, &dealt, sizeof dealt);
    std::memcpy(gap.end - kLanes, &dealt, sizeof dealt);
    const std::size_t below = static_cast<std::size_t>(std::popcount(set)) * kLanes / 8;
    gap = {gap.first + below, gap.end - kLanes + below};
  }

  template <class Key>
  [[gnu::target("avx2")]] static void network(Key* keys, std::size_t count) {
    NetworkOf<Key, sizeof(Vector)>::sort(keys, count);
  }

  template <class Key>
  [[gnu::target("avx2")]] static std::size_t partition(Key* keys, std::size_t count, Key pivot) {
    return partition_in_vectors<Avx2>(keys, count, pivot);
  }
};

struct Avx512 {
  using Vector = __m512i;

  /// It compresses in registers, since some cores do that very slowly on the way to memory.
  [[gnu::target("avx512f")]] static void deal(const Vector& keys, std::int32_t pivot,
                                              Gap<std::int32_t>& gap) {
    const __mmask16 is_below = _mm512_cmplt_epi32_mask(keys, _mm512_set1_epi32(pivot));
    const int below = std::popcount(static_cast<unsigned>(is_below));
    _mm512_storeu_si512(gap.first, _mm512_mask_compress_epi32(keys, is_below, keys));
    gap = {gap.first + below, gap.end - 16 + below};
    _mm512_mask_storeu_epi32(gap.end, 0xFFFF >> below,
                             _mm512_mask_compress_epi32(keys, _mm512_knot(is_below), keys));
  }

  [[gnu::target("avx512f")]] static void deal(const Vector& keys, std::int64_t pivot,
                                              Gap<std::int64_t>& gap) {
    const unsigned set = _mm512_cmplt_epi64_mask(keys, _mm512_set1_epi64(pivot));
    const Vector order =
        _mm512_maskz_cvtepu8_epi64(0xFF, _mm_loadu_si64(kLanesInOrder[set].data()));
    const Vector dealt = _mm512_maskz_permutexvar_epi64(0xFF, order, keys);
    _mm512_storeu_si512(gap.first, dealt);
    _mm512_storeu_si512(gap.end - 8, dealt);
    gap = {gap.first + std::popcount(set), gap.end - 8 + std::popcount(set)};
  }

  template <class Key>
  [[gnu::target("avx512f")]] static void network(Key* keys, std::size_t count) {
    NetworkOf<Key, sizeof(Vector)>::sort(keys, count);
  }

  template <class Key>
  [[gnu::target("avx512f")]] static std::size_t partition(Key* keys, std::size_t count, Key pivot) {
    return partition_in_vectors<Avx512>(keys, count, pivot);
  }
};

#endif

}  // namespace

template <class Key>
std::span<const Steps<Key>> usable_steps() {
  static constexpr auto kSteps = std::to_array<Steps<Key>>({
      {portable_network<Key>, partition_singly<Key>, 16 / sizeof(Key)},
#ifdef __x86_64__
      {Avx2::network<Key>, Avx2::partition<Key>, 32 / sizeof(Key)},
      {Avx512::network<Key>, Avx512::partition<Key>, 64 / sizeof(Key)},
#endif
  });
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2")) return std::span(kSteps).first(1);
  if (!__builtin_cpu_supports("avx512f")) return std::span(kSteps).first(2);
#endif
  return kSteps;
}

template std::span<const Steps<std::int32_t>> usable_steps();
template std::span<const Steps<std::int64_t>> usable_steps();

}  // namespace kiln::fallback::sort
