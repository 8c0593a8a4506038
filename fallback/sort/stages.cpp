#include "fallback/sort/stages.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "fallback/sort/positions.hpp"
#include "fallback/sort/quicksort.hpp"
#include "ir/plan/launch.hpp"

namespace kiln::fallback {
namespace {

using sort::Quicksort;
using sort::Ranks;

template <class Key>
Quicksort<Key> widest_sorter(int lanes) {
  std::span<const sort::Steps<Key>> usable = sort::usable_steps<Key>();
  while (usable.size() > 1 &&
         usable.back().lanes * sizeof(Key) > 4 * static_cast<std::size_t>(lanes))
    usable = usable.first(usable.size() - 1);
  return Quicksort<Key>(usable.back());
}

/// The part of a row that one task has.
class Part {
 public:
  /// `ends` has a place for each part that the row has at last, or is null if that is one.
  Part(const ir::Sort& sort, std::size_t number, std::size_t length, std::size_t* ends)
      : places_{0, length} {
    if (ends == nullptr) return;
    const std::size_t width = std::size_t{1} << (sort.halvings - sort.round);
    ends += number * width;
    if (sort.round == 0) ends[width - 1] = length;
    places_ = {number == 0 ? 0 : ends[-1], ends[width - 1]};
    if (sort.only_halves()) middle_ = ends + (width / 2) - 1;
  }

  template <class Item>
  [[nodiscard]] std::span<Item> of(Item* row) const {
    return {row + places_.first, row + places_.end};
  }

  /// Cuts it in two, at a pivot that `lowered` has adjusted. A short part stays whole.
  template <class Item, class Lowered>
  void halve(Item* row, const Quicksort<Item>& sorter, const Lowered& lowered) const {
    constexpr std::size_t kShortest = 1024;
    const std::span<Item> items = of(row);
    *middle_ = places_.first;
    if (items.size() >= kShortest)
      *middle_ += sorter.partition(items, lowered(sorter.pivot_for(items, {0, items.size()})));
  }

 private:
  Ranks places_;
  std::size_t* middle_ = nullptr;
};

/// One call's view of a stage that sorts.
class SortRun {
 public:
  SortRun(const ir::PlacedSort& placed, const std::int64_t* arguments, int lanes)
      : placed_(placed), sort_(placed.sort), words_(arguments + placed.arrays), lanes_(lanes) {}

  template <class Key>
  int run(std::size_t first_task, std::size_t end_task, std::byte* scratch) const {
    const std::size_t length = value(sort_.length);
    const std::size_t count = value(sort_.count);
    const auto first = static_cast<std::size_t>(sort_.first);
    if (first + count > length) return ir::kBadIndex;
    const auto* const stop = reinterpret_cast<const char*>(words_[ir::Launch::kStopFlag]);
    const Quicksort<Key> key_sorter = widest_sorter<Key>(lanes_);
    const Quicksort<std::int64_t> item_sorter = widest_sorter<std::int64_t>(lanes_);
    for (std::size_t task = first_task; task < end_task; ++task) {
      if (__atomic_load_n(stop, __ATOMIC_RELAXED) != 0) return ir::kStopped;
      const std::size_t row = task >> sort_.round;
      std::size_t* const ends = sort_.halvings == 0
                                    ? nullptr
                                    : at<std::size_t>(placed_.bounds_offset, row << sort_.halvings);
      const Part part(sort_, task - (row << sort_.round), length, ends);
      const std::span keys(at<Key>(placed_.keys_offset, row * length), length);
      if (sort_.gives_positions) {
        const std::span result(at<std::int64_t>(placed_.result_offset, row * count), count);
        find_positions<Key>(keys, part, result, item_sorter, scratch);
      } else if (sort_.only_halves()) {
        part.halve(keys.data(), key_sorter, std::identity());
      } else if (sort_.is_whole()) {
        key_sorter.select(part.of(keys.data()), {0, part.of(keys.data()).size()});
      } else {
        key_sorter.select(keys, {first, first + count});
        std::ranges::copy(keys.subspan(first, count), at<Key>(placed_.result_offset, row * count));
      }
    }
    return 0;
  }

 private:
  [[nodiscard]] std::size_t value(ir::Quantity quantity) const {
    return static_cast<std::size_t>(quantity.is_constant()
                                        ? quantity.constant
                                        : words_[ir::Launch::kFirstFormula + quantity.formula]);
  }

  template <class Element>
  [[nodiscard]] Element* at(ir::Quantity offset, std::size_t index) const {
    auto* const workspace = reinterpret_cast<std::byte*>(words_[ir::Launch::kWorkspace]);
    return reinterpret_cast<Element*>(workspace + value(offset)) + index;
  }

  template <class Key>
  void find_positions(std::span<const Key> keys, const Part& part, std::span<std::int64_t> result,
                      const Quicksort<std::int64_t>& item_sorter, std::byte* scratch) const {
    const sort::PositionSorter<Key> sorter(keys, item_sorter);
    auto* const items = sort_.is_whole() ? result.data() : reinterpret_cast<std::int64_t*>(scratch);
    if (sort_.round == 0) sorter.make_items({items, keys.size()});
    if (sort_.only_halves()) {
      part.halve(items, item_sorter, [&](std::int64_t item) { return sorter.first_alike(item); });
    } else if (sort_.is_whole()) {
      sorter.finish(part.of(items), part.of(items).size());
    } else {
      sorter.finish(part.of(items), result.size());
      std::copy_n(items, result.size(), result.begin());
    }
  }

  const ir::PlacedSort& placed_;
  const ir::Sort& sort_;
  const std::int64_t* words_;  ///< The arguments after the arrays.
  int lanes_;
};

class Sorting final : public ir::Executable {
 public:
  Sorting(std::unique_ptr<Executable> others, std::vector<ir::PlacedSort> sorts, int lanes)
      : others_(std::move(others)), sorts_(std::move(sorts)), lanes_(lanes) {}

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    const auto own = std::ranges::lower_bound(sorts_, stage, {}, &ir::PlacedSort::stage);
    if (own == sorts_.end() || own->stage != stage)
      return others_->run(stage, arguments, first_task, end_task, scratch);
    const SortRun sort(*own, arguments, lanes_);
    return own->sort.key_bytes == 4 ? sort.run<std::int32_t>(first_task, end_task, scratch)
                                    : sort.run<std::int64_t>(first_task, end_task, scratch);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return others_->frame_bytes(); }

  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    return others_->footprint_bytes() + sorts_.size() * sizeof(ir::PlacedSort);
  }

 private:
  std::unique_ptr<Executable> others_;
  std::vector<ir::PlacedSort> sorts_;
  int lanes_;
};

}  // namespace

std::unique_ptr<ir::Executable> with_sorts(std::unique_ptr<ir::Executable> others,
                                           std::vector<ir::PlacedSort> sorts, int lanes) {
  if (sorts.empty()) return others;
  return std::make_unique<Sorting>(std::move(others), std::move(sorts), lanes);
}

}  // namespace kiln::fallback
