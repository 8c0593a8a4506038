// The values of the schedules that a GPU gets only for large arrays.

#include <algorithm>
#include <limits>

#include "tests/support/check.hpp"

namespace kiln::test {
namespace {

using enum DType;

KILN_TEST_ON_TARGETS(LargeShapes, Target::cuda);

constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

TEST_P(LargeShapes, ShortRowsThroughSharedMemory) {
  for (const auto& [type, length] : {std::pair{f32, 3}, {u8, 5}, {f16, 21}, {f64, 49}}) {
    const std::vector<Input> inputs = {{"x", random_.whole(type, {301, length}, 0, 9)},
                                       {"b", random_.whole(f32, {length}, -4, 4)}};
    check({"x - max(x, 1, True), x * b, argmin(x, 1)", inputs});
    check({.text = "x - min(x, 1, True)", .inputs = inputs, .stored_over = {"x"}});
  }
}

TEST_P(LargeShapes, TransposesOfEveryWidth) {
  for (const DType type : {u8, bf16, f32, i64}) {
    const std::vector<Input> inputs = {{"x", random_.whole(type, {70, 101}, 0, 9)},
                                       {"y", random_.whole(type, {101, 70}, 0, 9)}};
    check({"x + y.T, stack([x, y.T], -1)", inputs});
  }
}

TEST_P(LargeShapes, OddRowsWithTheirLanesTurnedRound) {
  for (const DType type : {i8, f16, f32, f64}) {
    Tensor x = random_.whole(type, {5, 8195}, -9, 9);
    x.values[8195 * 2 - 1] = x.values[8195 * 2] = x.values[8195 * 4 - 2] = 12;  // At rows' ends.
    check({"x.astype(f32) - max(x, 1, True) + arange(8195) % 7", {{"x", x}}});
    check({"argmax(x, 1), sum(x.astype(f32), 1)", {{"x", x}}});
  }
}

TEST_P(LargeShapes, LongRowsInPiecesThatAreMaskedOrInfinite) {
  constexpr std::int64_t kLength = 33'001;
  Tensor x = random_.uniform(f32, {4, kLength}, -8, 8);
  std::fill_n(x.values.begin() + 3000, 20'000, -kInfinity);
  std::fill_n(x.values.begin() + kLength, kLength, -kInfinity);
  x.values[2 * kLength + 30'000] = 90;
  x.values[3 * kLength + 5] = kNan;
  check({.text = "softmax(x)",
         .inputs = {{"x", x}},
         .ulps = 64,
         .floor = 1e-7,
         .stored_over = {"x"}});
  check({"sum(exp(x - max(x, 1, True)), 1), logsumexp(x, 1)", {{"x", x}}, 32});
}

TEST_P(LargeShapes, LongRowsOfSeveralAxesAndWithResultsOfTheirOwn) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {2, 3, 11'003}, -9, 9)},
                                     {"g", random_.whole(f32, {3, 1}, 1, 4)}};
  check({"m = max(x, (1, 2), True); (x - m) * g, m + sum(x, (1, 2), True)", inputs});
  // A reduction that needs another's result cannot be cut, and takes a pass of its own.
  check({"x - max(abs(x - min(x)))", inputs});
}

TEST_P(LargeShapes, MomentsInOnePassKeepTheirAccuracy) {
  constexpr std::int64_t kLength = 33'000;
  Tensor x = random_.uniform(f32, {3, kLength}, -1, 1);
  x.values[0] = 1e6;  // The element that the sums are taken about.
  for (std::int64_t at = kLength; at < 2 * kLength; ++at)
    x.values[at] = rounded(x.values[at] + 3e5L, f32);
  std::fill_n(x.values.begin() + 2 * kLength, kLength, rounded(-1.3e30L, f32));
  check({"var(x, 1)", {{"x", x}}, 8});
  check({"layer_norm(x)", {{"x", x}}, 32, 1});
  check({"std(x, 0)", {{"x", random_.whole(f16, {300, 40}, 1000, 1009), Layout::c, {0, -1}}}, 2});
}

TEST_P(LargeShapes, MomentsInOnePassKeepTheirInfinities) {
  Tensor x = random_.whole(f32, {70, 6}, -9, 9);
  x.values[0] = x.values[7] = x.values[8] = kInfinity;
  x.values[14] = x.values[3] = -kInfinity;
  x.values[10] = kNan;
  check({"d = x - min(x, 0); e = x - max(x, 0); sum(d, 0), sum(d * d, 0), sum(e, 0), sum(e * e, 0)",
         {{"x", x}}});
}

TEST_P(LargeShapes, ColumnsSharedAmongTeams) {
  for (const Ints& shape : {Ints{20'001, 3}, {1003, 36}, {301, 130}}) {
    const std::vector<Input> inputs = {{"x", random_.whole(f32, shape, -99, 99)}};
    check({"sum(x, 0), argmax(x, 0)", inputs});
    check({.text = "x - max(x, 0)", .inputs = inputs, .stored_over = {"x"}});
  }
}

TEST_P(LargeShapes, ColumnSumsBesideRowWork) {
  for (const Ints& shape : {Ints{2100, 12}, {41, 700}}) {
    for (const Ints& symbols : {Ints{}, {0, -1}, {-1, 0}}) {
      check({"x - max(x, 1, True), sum(x * x, 0), min(x, 0)",
             {{"x", random_.whole(f32, shape, -9, 9), Layout::c, symbols}}});
    }
  }
}

}  // namespace
}  // namespace kiln::test
