#include "ir/sort/sort.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "ir/index/quantities.hpp"
#include "ir/machine.hpp"
#include "ir/plan/launch.hpp"
#include "ir/program/executable.hpp"
#include "ir/sort/radix.hpp"
#include "ir/tuning.hpp"

namespace kiln::ir {
namespace {

/// One row of a sort.
struct Row {
  const std::byte* keys;
  std::byte* result;
  std::size_t length, first, count;
  std::byte* scratch;
};

/// Flipping the sign bit orders signed keys as unsigned ones.
template <class Key>
constexpr Key kSignBit = Key{1} << (8 * sizeof(Key) - 1);

/// No key beyond this has one of the ranks below `ranks`: it is the greatest of the least keys of
/// so many groups. Finding that costs far less than sorting the keys that it rules out.
template <class Key>
Key bound_of_ranks(std::span<const Key> keys, std::size_t ranks, Key* least) {
  if (keys.size() < tuning::kKeysToRepayABound * ranks) return std::numeric_limits<Key>::max();
  std::copy_n(keys.begin(), ranks, least);
  for (std::size_t start = ranks; start + ranks <= keys.size(); start += ranks) {
    for (std::size_t at = 0; at < ranks; ++at) least[at] = std::min(least[at], keys[start + at]);
  }
  return *std::max_element(least, least + ranks);
}

template <class Item>
void sort_row(const Row& row) {
  using Key = decltype(Item::key);
  using Signed = std::make_signed_t<Key>;
  auto* const items = reinterpret_cast<Item*>(row.scratch + sizeof(Tallies));
  const std::span keys(reinterpret_cast<const Signed*>(row.keys), row.length);
  const Signed bound =
      bound_of_ranks(keys, row.first + row.count, reinterpret_cast<Signed*>(items + row.length));
  std::size_t kept = 0;
  for (std::size_t at = 0; at < row.length; ++at) {
    items[kept].key = static_cast<Key>(keys[at]) ^ kSignBit<Key>;
    if constexpr (Item::kHasPosition) items[kept].position = static_cast<Key>(at);
    kept += keys[at] <= bound ? 1 : 0;
  }
  RadixSorter<Item> sorter(items + row.length, *reinterpret_cast<Tallies*>(row.scratch));
  const Item* const ranked = sorter.select({items, kept}, row.first, row.count);
  for (std::size_t at = 0; at < row.count; ++at) {
    if constexpr (Item::kHasPosition) {
      reinterpret_cast<std::uint64_t*>(row.result)[at] = ranked[at].position;
    } else {
      reinterpret_cast<Key*>(row.result)[at] = ranked[at].key ^ kSignBit<Key>;
    }
  }
}

template <class Key>
void sort_row(const Row& row, bool gives_positions) {
  gives_positions ? sort_row<Positioned<Key>>(row) : sort_row<Bare<Key>>(row);
}

int run_sort(const PlacedSort& placed, const std::int64_t* arguments, std::int64_t first_row,
             std::int64_t end_row, std::byte* scratch) {
  const Sort& sort = placed.sort;
  const std::int64_t* const rest = arguments + placed.arrays;
  const auto value = [&](Quantity quantity) {
    return quantity.is_constant() ? quantity.constant
                                  : rest[Launch::kFirstFormula + quantity.formula];
  };
  // NOLINTBEGIN(performance-no-int-to-ptr): arguments are integers
  auto* const workspace = reinterpret_cast<std::byte*>(rest[Launch::kWorkspace]);
  const auto* const stop = reinterpret_cast<const char*>(rest[Launch::kStopFlag]);
  // NOLINTEND(performance-no-int-to-ptr)
  const std::int64_t length = value(sort.length);
  const std::int64_t count = value(sort.count);
  const bool overflows = sort.gives_positions && sort.key_bytes == 4 && length > UINT32_MAX;
  if (sort.first + count > length || overflows) return kBadIndex;
  if (count == 0) return 0;
  const int result_bytes = sort.gives_positions ? 8 : sort.key_bytes;
  for (std::int64_t at = first_row; at < end_row; ++at) {
    if (__atomic_load_n(stop, __ATOMIC_RELAXED) != 0) return kStopped;
    const Row row{workspace + value(placed.keys_offset) + at * length * sort.key_bytes,
                  workspace + value(placed.result_offset) + at * count * result_bytes,
                  static_cast<std::size_t>(length),
                  static_cast<std::size_t>(sort.first),
                  static_cast<std::size_t>(count),
                  scratch};
    sort.key_bytes == 4 ? sort_row<std::uint32_t>(row, sort.gives_positions)
                        : sort_row<std::uint64_t>(row, sort.gives_positions);
  }
  return 0;
}

class Sorting final : public Executable {
 public:
  Sorting(std::unique_ptr<Executable> others, std::vector<PlacedSort> sorts)
      : others_(std::move(others)), sorts_(std::move(sorts)) {}

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    const auto own = std::ranges::lower_bound(sorts_, stage, {}, &PlacedSort::stage);
    return own != sorts_.end() && own->stage == stage
               ? run_sort(*own, arguments, first_task, end_task, scratch)
               : others_->run(stage, arguments, first_task, end_task, scratch);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return others_->frame_bytes(); }

  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    return others_->footprint_bytes() + sorts_.size() * sizeof(PlacedSort);
  }

 private:
  std::unique_ptr<Executable> others_;
  std::vector<PlacedSort> sorts_;
};

}  // namespace

Quantity Sort::scratch_bytes(Quantities& quantities) const {
  const std::int64_t item_bytes = gives_positions ? 2 * key_bytes : key_bytes;
  const Quantity items = quantities.product(length, {2 * item_bytes});
  return quantities.round_up(quantities.sum(items, {sizeof(Tallies)}), kCacheLine);
}

Quantity Sort::nanoseconds(Quantities& quantities) const {
  return quantities.product(rows, quantities.sum(length, quantities.product(count, {key_bytes})));
}

std::unique_ptr<Executable> with_sorts(std::unique_ptr<Executable> others,
                                       std::vector<PlacedSort> sorts) {
  if (sorts.empty()) return others;
  return std::make_unique<Sorting>(std::move(others), std::move(sorts));
}

}  // namespace kiln::ir
