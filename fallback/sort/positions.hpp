#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>

#include "fallback/sort/quicksort.hpp"

namespace kiln::fallback::sort {

/// Orders the positions in a row by their keys, with ties in order. It sorts *items*: 64-bit
/// integers that have a position in their low bits, and above it the leading bits of its key. Items
/// that agree in those are sorted again by the next bits.
template <class Key>
class PositionSorter {
 public:
  using Items = std::span<std::int64_t>;

  PositionSorter(std::span<const Key> keys, const Quicksort<std::int64_t>& sorter)
      : keys_(keys),
        sorter_(sorter),
        position_bits_(static_cast<int>(std::bit_width(keys.size()))),
        key_bits_(62 - position_bits_) {}

  /// One for each key.
  void make_items(Items items) const {
    const auto in_order = [](std::size_t at) { return at; };
    const Spread all{std::numeric_limits<Key>::min(), 8 * sizeof(Key)};
    pack(items, all.bits <= key_bits_ ? all : spread_of(items.size(), in_order), in_order);
  }

  /// The least item that agrees with this one in the bits of the key.
  [[nodiscard]] std::int64_t first_alike(std::int64_t item) const {
    return item & ~position_mask();
  }

  /// Turns the first `count` of some items into the positions of their least keys. No other item
  /// may agree with one of them in the bits of the key.
  void finish(Items items, std::size_t count) const {
    order(items, count, static_cast<int>(8 * sizeof(Key)) <= key_bits_);
    for (std::int64_t& item : items.first(count)) item &= position_mask();
  }

 private:
  /// The keys lie less than 2 to the `bits` above the `least`.
  struct Spread {
    Key least;
    int bits;
  };

  [[nodiscard]] std::int64_t position_mask() const {
    return (std::int64_t{1} << position_bits_) - 1;
  }

  static std::uint64_t distance(Key from, Key to) {
    return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  }

  template <class PositionAt>
  [[nodiscard]] Spread spread_of(std::size_t count, const PositionAt& position_at) const {
    Key least = std::numeric_limits<Key>::max();
    Key most = std::numeric_limits<Key>::min();
    for (std::size_t at = 0; at < count; ++at) {
      least = std::min(least, keys_[position_at(at)]);
      most = std::max(most, keys_[position_at(at)]);
    }
    return {least, static_cast<int>(std::bit_width(distance(least, most)))};
  }

  template <class PositionAt>
  void pack(Items items, Spread spread, const PositionAt& position_at) const {
    // In locals, since a store to an item might, for all the compiler knows, change a member.
    const Key* const keys = keys_.data();
    const int dropped = std::max(spread.bits - key_bits_, 0);
    const int raised = position_bits_;
    for (std::size_t at = 0; at < items.size(); ++at) {
      const std::size_t position = position_at(at);
      items[at] = static_cast<std::int64_t>(
          distance(spread.least, keys[position]) >> dropped << raised | position);
    }
  }

  // NOLINTNEXTLINE(*-no-recursion): each level takes `key_bits_` more bits of the keys.
  void order(Items items, std::size_t count, bool has_whole_keys) const {
    sorter_.select(items, {0, count});
    if (has_whole_keys || count == 0) return;
    const std::int64_t mask = position_mask();
    // Those that agree with the last may yet belong before it.
    const std::size_t end =
        count + sorter_.partition(items.subspan(count), (items[count - 1] | mask) + 1);
    for (std::size_t first = 0; first + 1 < end; ++first) {
      std::size_t last = first;
      while (last + 1 < end && (items[last + 1] ^ items[first]) <= mask) ++last;
      if (last == first) continue;
      const Items run = items.subspan(first, last + 1 - first);
      const auto position_at = [&](std::size_t at) {
        return static_cast<std::size_t>(run[at] & mask);
      };
      if (const Spread spread = spread_of(run.size(), position_at); spread.bits > 0) {
        pack(run, spread, position_at);
        order(run, std::min(run.size(), count - first), spread.bits <= key_bits_);
      }
      first = last;
    }
  }

  std::span<const Key> keys_;
  const Quicksort<std::int64_t>& sorter_;
  int position_bits_;
  int key_bits_;
};

}  // namespace kiln::fallback::sort
