// The sort of long rows, with each instruction set that this CPU has, against the standard library.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "fallback/sort/positions.hpp"
#include "fallback/sort/quicksort.hpp"

namespace kiln::fallback::sort {
namespace {

constexpr int kPatterns = 7;

template <class Key>
std::vector<Key> keys_in_pattern(int pattern, std::size_t count, std::mt19937_64& random) {
  constexpr Key kLeast = std::numeric_limits<Key>::min();
  constexpr Key kMost = std::numeric_limits<Key>::max();
  std::vector<Key> keys(count);
  for (std::size_t at = 0; at < count; ++at) {
    const auto any = static_cast<Key>(random());
    const auto few = static_cast<Key>(random() % 3);
    const auto place = static_cast<Key>(at);
    // The last is crowds that agree in all their leading bits.
    const std::array<Key, kPatterns> choices = {any,
                                                few,
                                                place,
                                                static_cast<Key>(-place),
                                                kMost,
                                                few == 0 ? kLeast : kMost - few + 1,
                                                (few - 1) * (kMost / 2) + (any & 15)};
    keys[at] = choices.at(pattern);
  }
  return keys;
}

/// Calls `check(keys, ranks)`, for all the ranks and for a few.
template <class Key, class Check>
void for_each_row(const Check& check) {
  std::mt19937_64 random(1);
  for (std::size_t count = 0; count < 12'000; count += count < 300 ? 1 : count / 3) {
    for (int pattern = 0; pattern < kPatterns && !testing::Test::HasFailure(); ++pattern) {
      SCOPED_TRACE(testing::Message() << count << " keys in pattern " << pattern);
      const std::vector<Key> keys = keys_in_pattern<Key>(pattern, count, random);
      const std::size_t first = random() % (count + 1);
      check(keys, Ranks{0, count});
      check(keys, Ranks{first, std::min(first + 1 + (random() % 20), count)});
    }
  }
}

template <class Key>
class LongSort : public testing::Test {};
using KeyTypes = testing::Types<std::int32_t, std::int64_t>;
TYPED_TEST_SUITE(LongSort, KeyTypes);

TYPED_TEST(LongSort, GivesTheRanksTheirKeys) {
  for (const Steps<TypeParam>& steps : usable_steps<TypeParam>()) {
    for_each_row<TypeParam>([&](std::vector<TypeParam> keys, Ranks ranks) {
      std::vector<TypeParam> want = keys;
      std::ranges::sort(want);
      Quicksort(steps).select(keys, ranks);
      std::sort(keys.begin(), keys.begin() + ranks.first);
      std::sort(keys.begin() + ranks.end, keys.end());
      EXPECT_EQ(keys, want) << steps.lanes << " lanes";
    });
  }
}

TYPED_TEST(LongSort, FindsPositionsWithTiesInOrder) {
  for (const Steps<std::int64_t>& steps : usable_steps<std::int64_t>()) {
    for_each_row<TypeParam>([&](const std::vector<TypeParam>& keys, Ranks ranks) {
      std::vector<std::int64_t> want(keys.size());
      std::iota(want.begin(), want.end(), 0);
      std::ranges::stable_sort(want, {}, [&](std::int64_t at) { return keys[at]; });
      const Quicksort item_sorter(steps);
      const PositionSorter<TypeParam> sorter(keys, item_sorter);
      std::vector<std::int64_t> items(keys.size());
      sorter.make_items(items);
      sorter.finish(items, ranks.end);
      items.resize(ranks.end);
      want.resize(ranks.end);
      EXPECT_EQ(items, want) << steps.lanes << " lanes";
    });
  }
}

TEST(LongSortOfBadSamples, StillEnds) {
  Steps<std::int32_t> steps = usable_steps<std::int32_t>()[0];
  steps.network = [](std::int32_t* samples, std::size_t count) { std::fill_n(samples, count, -1); };
  std::vector<std::int32_t> keys(1000);
  std::iota(keys.rbegin(), keys.rend(), 0);
  Quicksort(steps).select(keys, {0, keys.size()});
  EXPECT_TRUE(std::ranges::is_sorted(keys));
}

}  // namespace
}  // namespace kiln::fallback::sort
