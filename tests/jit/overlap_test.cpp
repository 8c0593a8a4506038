#include "jit/run/overlap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "jit/run/copy.hpp"

namespace kiln::detail {
namespace {

constexpr std::int64_t kMiddle = 512;
using Counts = std::vector<int>;

View random_layout(std::minstd_rand& random) {
  Dims shape;
  Dims strides;
  for (auto axes = random() % 4; axes > 0; --axes) {
    shape.push_back(static_cast<int>(1 + random() % 3));
    strides.push_back(static_cast<int>(random() % 13 * (1 + random() % 4)) - 12);
  }
  return {random() % 2 == 0 ? DType::u8 : DType::f16, shape, strides};
}

/// How many elements cover each byte, with element 0 at `start`.
Counts coverage(const View& layout, std::int64_t start) {
  Counts counts(2 * kMiddle);
  for (std::int64_t element = 0; element < layout.size(); ++element) {
    std::int64_t offset = start;
    std::int64_t rest = element;
    for (std::size_t axis = 0; axis < layout.rank(); rest /= layout.shape()[axis++]) {
      offset += rest % layout.shape()[axis] * layout.byte_strides()[axis];
    }
    for (int byte = 0; byte < size_of(layout.type()); ++byte) ++counts.at(offset + byte);
  }
  return counts;
}

TEST(Overlap, AgreesWithCountingEveryByte) {
  std::minstd_rand random(1);
  int interleaved = 0;
  for (int round = 0; round < 5000; ++round) {
    const View a = random_layout(random);
    const View b = round % 2 == 0 ? a : random_layout(random);
    const std::int64_t distance = static_cast<int>(random() % 61) - 30;
    const Counts of_a = coverage(a, kMiddle);
    const Counts of_b = coverage(b, kMiddle + distance);

    const Reach first = *reach_of(a);
    const Reach second = *reach_of(b);
    const auto is_used = [](int count) { return count > 0; };
    ASSERT_EQ(std::find_if(of_a.begin(), of_a.end(), is_used) - of_a.begin(), kMiddle + first.low);
    ASSERT_EQ(of_a.rend() - std::find_if(of_a.rbegin(), of_a.rend(), is_used),
              kMiddle + first.high);
    ASSERT_TRUE(may_overlap_itself(a) || *std::max_element(of_a.begin(), of_a.end()) == 1);
    ASSERT_EQ(meet(first, second, distance),
              first.low < distance + second.high && distance + second.low < first.high);

    const bool apart = meet(first, second, distance) && interleave(a, b, distance);
    interleaved += apart ? 1 : 0;
    const std::vector from(of_a.size(), std::byte{1});
    std::vector to(of_a.size(), std::byte{0});
    copy_elements(a.with_data(&from[kMiddle]), &to[kMiddle], a.byte_strides(), kNeverStop);
    for (std::size_t at = 0; at < of_a.size(); ++at) {
      ASSERT_FALSE(apart && of_a[at] > 0 && of_b[at] > 0) << "round " << round;
      ASSERT_EQ(to[at] == std::byte{1}, of_a[at] > 0) << "round " << round;
    }
  }
  EXPECT_GT(interleaved, 100);
}

TEST(Overlap, TellsApartPackedFieldsAndBlocksOfColumns) {
  EXPECT_TRUE(interleave({DType::u8, {9, 9}, {45, 5}}, {DType::f32, {9, 9}, {45, 5}}, 1));
  EXPECT_FALSE(interleave({DType::u8, {9, 9}, {45, 5}}, {DType::f32, {9, 9}, {45, 5}}, 2));
  const View half(DType::f32, {9, 5}, {40, 4});
  EXPECT_TRUE(interleave(half, half, 20));
  EXPECT_FALSE(interleave(half, half, 16));
}

}  // namespace
}  // namespace kiln::detail
