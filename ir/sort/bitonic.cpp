// Batcher's bitonic sort. An element's lane is the top three bits of its place, so all but six of
// the steps compare whole vectors and need no shuffle.

#include "ir/sort/bitonic.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace kiln::ir {
namespace {

constexpr std::size_t kLanes = 8;
using Word [[gnu::may_alias]] = std::uint32_t;
using Vector [[gnu::vector_size(4 * kLanes), gnu::may_alias, gnu::aligned(4)]] = std::uint32_t;

void order(Vector& low, Vector& high) {
  const Vector a = low;
  const Vector b = high;
  low = a < b ? a : b;
  high = a < b ? b : a;
}

/// Orders each lane of `a` with the lane of `b` whose number differs by the bits `kFlip`. The one
/// that has the highest of those bits gets the greater. The two may be one vector.
template <unsigned kFlip>
void order_across(Vector& a, Vector& b) {
  constexpr auto kPick = [](unsigned lane) {
    return (lane & std::bit_floor(kFlip)) == 0 ? lane : lane + kLanes;
  };
  Vector low = a;
  Vector high = __builtin_shufflevector(b, b, 0 ^ kFlip, 1 ^ kFlip, 2 ^ kFlip, 3 ^ kFlip, 4 ^ kFlip,
                                        5 ^ kFlip, 6 ^ kFlip, 7 ^ kFlip);
  order(low, high);
  a = __builtin_shufflevector(low, high, kPick(0), kPick(1), kPick(2), kPick(3), kPick(4), kPick(5),
                              kPick(6), kPick(7));
  b = __builtin_shufflevector(high, low, kPick(0 ^ kFlip), kPick(1 ^ kFlip), kPick(2 ^ kFlip),
                              kPick(3 ^ kFlip), kPick(4 ^ kFlip), kPick(5 ^ kFlip),
                              kPick(6 ^ kFlip), kPick(7 ^ kFlip));
}

/// Sorts each bitonic run of `run` vectors, two steps at a time.
void clean(Vector* vectors, std::size_t count, std::size_t run) {
  for (; run >= 4; run /= 4) {
    const std::size_t gap = run / 4;
    for (Vector* start = vectors; start != vectors + count; start += run) {
      for (Vector* at = start; at != start + gap; ++at) {
        Vector a = at[0];
        Vector b = at[gap];
        Vector c = at[2 * gap];
        Vector d = at[3 * gap];
        order(a, c);
        order(b, d);
        order(a, b);
        order(c, d);
        at[0] = a;
        at[gap] = b;
        at[2 * gap] = c;
        at[3 * gap] = d;
      }
    }
  }
  for (std::size_t at = 0; run == 2 && at < count; at += 2) order(vectors[at], vectors[at + 1]);
}

/// Merges the sorted runs that fill `kRun / 2` lanes each, in pairs.
template <unsigned kRun>
void merge_lanes(Vector* vectors, std::size_t count) {
  for (std::size_t at = 0; at < count / 2; ++at)
    order_across<kRun - 1>(vectors[at], vectors[count - 1 - at]);
  for (std::size_t at = 0; at < count; ++at) {
    if constexpr (kRun > 4) order_across<2>(vectors[at], vectors[at]);
    if constexpr (kRun > 2) order_across<1>(vectors[at], vectors[at]);
  }
  clean(vectors, count, count);
}

[[gnu::flatten]] void sort_vectors(Vector* vectors, std::size_t count) {
  for (std::size_t run = 2; run <= count; run *= 2) {
    for (Vector* start = vectors; start != vectors + count; start += run) {
      for (std::size_t at = 0; at < run / 2; ++at) order(start[at], start[run - 1 - at]);
    }
    clean(vectors, count, run / 2);
  }
  merge_lanes<2>(vectors, count);
  merge_lanes<4>(vectors, count);
  merge_lanes<8>(vectors, count);
}

#ifdef __x86_64__
[[gnu::target("avx2"), gnu::flatten]] void sort_wide_vectors(Vector* vectors, std::size_t count) {
  sort_vectors(vectors, count);
}
#endif

}  // namespace

bool bitonic_sort(void* words, std::size_t count, void* room) {
  const std::size_t vectors = std::max(std::bit_ceil(count), 2 * kLanes) / kLanes;
  auto* const padded = static_cast<Word*>(room);
  std::memcpy(padded, words, count * sizeof(Word));
  std::memset(padded + count, 0xFF, (vectors * kLanes - count) * sizeof(Word));
#ifdef __x86_64__
  // Older vectors have no minimum of words.
  if (!__builtin_cpu_supports("avx2")) return false;
  sort_wide_vectors(static_cast<Vector*>(room), vectors);
#else
  sort_vectors(static_cast<Vector*>(room), vectors);
#endif
  for (std::size_t lane = 0; lane * vectors < count; ++lane) {
    Word* const run = static_cast<Word*>(words) + lane * vectors;
    const std::size_t length = std::min(vectors, count - lane * vectors);
    for (std::size_t at = 0; at < length; ++at) run[at] = padded[at * kLanes + lane];
  }
  return true;
}

}  // namespace kiln::ir
