#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <utility>

#include "ir/sort/bitonic.hpp"

// A stable radix sort of unsigned keys. Its time is linear whatever the data, and it seldom
// branches on them.

namespace kiln::ir {

template <class Key>
struct Bare {
  static constexpr bool kHasPosition = false;
  Key key;
};

template <class Key>
struct Positioned {
  static constexpr bool kHasPosition = true;
  Key key;
  Key position;
};

/// So many places to write to still fit the first caches.
inline constexpr int kMostDigitBits = 11;
using Tallies = std::array<std::size_t, std::size_t{1} << kMostDigitBits>;

template <class Item>
class RadixSorter {
 public:
  using Items = std::span<Item>;

  /// `spare` has room for as many items as are sorted.
  RadixSorter(Item* spare, Tallies& tallies) : spare_(spare), tallies_(tallies) {}

  /// Returns the `count` items from rank `first` on, in order. They lie among the items or the
  /// spare.
  const Item* select(Items items, std::size_t first, std::size_t count) {
    // A pass costs as much as a network of a few vectors.
    const std::size_t few = sizeof(Item) == 4 ? 256 : kShortRun;
    while (items.size() > std::max(few, count + count / 4)) {
      const std::size_t before = items.size();
      items = drop_far_ranks(items, first, count);
      if (items.size() == before) break;
    }
    sort(items);
    return items.data() + first;
  }

 private:
  using Key = decltype(Item::key);
  static constexpr std::size_t kShortRun = 24;

  /// Some bits of a key's distance from the least.
  struct Digit {
    Key least;
    int shift;
    int bits;

    std::size_t operator()(const Item& item) const {
      return (item.key - least) >> shift & ((Key{1} << bits) - 1);
    }
  };

  /// A network is not stable, which bare keys do not show.
  static bool suits_bitonic(Items items) {
    static_assert(sizeof(Tallies) >= 4 * kLongestBitonic);
    return sizeof(Item) == 4 && items.size() > kShortRun / 4 && items.size() <= kLongestBitonic;
  }

  /// All the bits in which the keys differ.
  static Digit spread_of(Items items) {
    Key least = items[0].key;
    Key most = least;
    for (const Item& item : items) {
      least = std::min(least, item.key);
      most = std::max(most, item.key);
    }
    return {least, 0, static_cast<int>(std::bit_width(most - least))};
  }

  /// A digit has about as many values as there are items, so that its tallies cost no more.
  static int digit_bits_for(Items items) {
    return std::min(static_cast<int>(std::bit_width(items.size())), kMostDigitBits);
  }

  std::span<std::size_t> tally(Items items, Digit digit) {
    const std::span tallies(tallies_.data(), std::size_t{1} << digit.bits);
    std::ranges::fill(tallies, 0);
    for (const Item& item : items) ++tallies[digit(item)];
    return tallies;
  }

  /// Keeps the items whose leading digit one of the wanted ranks has, and counts `first` among
  /// those.
  Items drop_far_ranks(Items items, std::size_t& first, std::size_t count) {
    Digit digit = spread_of(items);
    digit.shift = std::max(digit.bits - digit_bits_for(items), 0);
    digit.bits -= digit.shift;
    const std::span tallies = tally(items, digit);
    std::size_t low = 0;
    for (; first >= tallies[low]; ++low) first -= tallies[low];
    std::size_t high = low;
    for (std::size_t seen = tallies[low]; seen < first + count;) seen += tallies[++high];

    std::size_t kept = 0;
    for (const Item item : items) {
      items[kept] = item;
      kept += digit(item) - low <= high - low ? 1 : 0;
    }
    return items.first(kept);
  }

  /// Sorts by enough leading bits to part most keys, and then each run that agrees in those.
  // NOLINTNEXTLINE(*-no-recursion): each level takes ten bits or more
  void sort(Items items) {
    if (suits_bitonic(items) && bitonic_sort(items.data(), items.size(), tallies_.data())) return;
    if (items.size() <= kShortRun) return insert_each(items);
    const Digit spread = spread_of(items);
    if (spread.bits == 0) return;
    const int most_bits = digit_bits_for(items);
    const int wanted = static_cast<int>(std::bit_width(items.size())) + kBitsToSpare;
    const int passes = (std::min(spread.bits, wanted) + most_bits - 1) / most_bits;
    const int bits = std::min(most_bits, (spread.bits + passes - 1) / passes);
    const int skipped = std::max(spread.bits - passes * bits, 0);

    Items from = items;
    Items to(spare_, items.size());
    for (int pass = 0; pass < passes; ++pass) {
      distribute(from, to, {spread.least, skipped + pass * bits, bits});
      std::swap(from, to);
    }
    if (from.data() != items.data()) std::ranges::copy(from, items.begin());
    if (skipped == 0) return;

    const auto lead = [&](std::size_t at) { return (items[at].key - spread.least) >> skipped; };
    for (std::size_t at = 1; at < items.size(); ++at) {
      if (items[at - 1].key <= items[at].key) continue;
      std::size_t start = at - 1;
      while (start > 0 && lead(start - 1) == lead(at)) --start;
      while (at + 1 < items.size() && lead(at + 1) == lead(start)) ++at;
      sort(items.subspan(start, at + 1 - start));
    }
  }

  void distribute(Items from, Items to, Digit digit) {
    const std::span starts = tally(from, digit);
    std::size_t start = 0;
    for (std::size_t& count : starts) start += std::exchange(count, start);
    for (const Item item : from) to[starts[digit(item)]++] = item;
  }

  static void insert_each(Items items) {
    for (std::size_t next = 1; next < items.size(); ++next) {
      const Item item = items[next];
      std::size_t at = next;
      for (; at > 0 && item.key < items[at - 1].key; --at) items[at] = items[at - 1];
      items[at] = item;
    }
  }

  /// Floats spend about so many leading bits on exponents that few of them have.
  static constexpr int kBitsToSpare = 8;

  Item* spare_;
  Tallies& tallies_;
};

}  // namespace kiln::ir
