#include <algorithm>
#include <array>
#include <cmath>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Kind = Error::Kind;
using Floats = std::vector<float>;

/// Every short length, then ever fewer, up to `most`.
std::vector<std::int64_t> lengths_up_to(std::int64_t most) {
  std::vector<std::int64_t> lengths;
  for (std::int64_t length = 1; length < most; length += length < 70 ? 1 : length / 2) {
    lengths.push_back(length);
  }
  lengths.push_back(most);
  return lengths;
}

KILN_TEST_ON_EVERY_TARGET(Dynamic);

TEST_P(Dynamic, ACausalSoftmaxCompilesOnce) {
  const Kernel causal =
      kernel("i = arange(x.shape[0]); softmax(where(i[:, None] >= i, x, -inf))", 2);
  const Floats x = random_floats(600 * 600);
  const auto before = cache_statistics().compiles;
  for (const std::int64_t n : lengths_up_to(600)) {
    Floats y(n * n, -1);
    causal(View(x.data(), {n, n}).dynamic(0).dynamic(1), View(y.data(), {n, n}));
    for (std::int64_t row = 0; row < n; ++row) {
      ASSERT_TRUE(is_softmax(&y[row * n], &x[row * n], 1, row + 1, 0)) << n;
      ASSERT_EQ(std::count(y.data() + row * n + row + 1, y.data() + row * n + n, 0), n - row - 1);
    }
  }
  EXPECT_EQ(cache_statistics().compiles, before + 1);
}

TEST_P(Dynamic, ADecodeStepCompilesOnceForPackedArraysAndSlicesOfACache) {
  constexpr std::int64_t kHeads = 2;
  constexpr std::int64_t kWidth = 24;
  constexpr std::int64_t kMost = 4096;
  const Kernel attend =
      kernel("sum(softmax(sum(q[:, None] * k, -1) / 16)[:, :, None] * v, axis=1)", 2);
  const Floats q = random_floats(kHeads * kWidth, 1);
  const Floats k = random_floats(kHeads * kMost * kWidth, 2);
  const Floats v = random_floats(kHeads * kMost * kWidth, 3);
  const auto before = cache_statistics().compiles;
  for (const std::int64_t n : lengths_up_to(kMost)) {
    for (const std::int64_t head_stride : {n * kWidth, kMost * kWidth}) {
      const View keys = View(k.data(), {kHeads, n, kWidth}, {head_stride, kWidth, 1}).dynamic(1);
      Floats y(kHeads * kWidth);
      attend(View(q.data(), {kHeads, kWidth}), keys, keys.with_data(v.data()),
             View(y.data(), {kHeads, kWidth}));
      for (std::int64_t head = 0; head < kHeads; ++head) {
        std::array<double, kWidth> sums{};
        double total = 0;
        for (std::int64_t at = head * head_stride, end = at + n * kWidth; at < end; at += kWidth) {
          double score = 0;
          for (int d = 0; d < kWidth; ++d) score += double{q[head * kWidth + d]} * k[at + d];
          const double weight = std::exp(score / 16);
          total += weight;
          for (int d = 0; d < kWidth; ++d) sums[d] += weight * v[at + d];
        }
        for (int d = 0; d < kWidth; ++d) ASSERT_NEAR(y[head * kWidth + d], sums[d] / total, 2e-5);
      }
    }
  }
  EXPECT_EQ(cache_statistics().compiles, before + 1);
}

TEST_P(Dynamic, TheSignatureDoesNotDependOnLengthsBeingEqualOrOne) {
  const Kernel outer = kernel("x[:, None] * y + x.shape[0]");
  const Floats x = {1, 2, 3};
  const auto before = cache_statistics().compiles;
  for (int n = 1; n <= 3; ++n) {
    for (int m = 1; m <= 3; ++m) {
      const std::array<Argument, 2> inputs = {View(x.data(), {n}).dynamic(0, 0),
                                              View(x.data(), {m}).dynamic(0, 5)};
      const View result = outer.results(inputs).at(0);
      ASSERT_EQ(result.shape(), Dims(n, m));
      Floats z(n * m);
      outer(inputs[0], inputs[1], result.with_data(z.data()));
      for (int at = 0; at < n * m; ++at) EXPECT_EQ(z[at], x[at / m] * x[at % m] + n);
    }
  }
  EXPECT_EQ(cache_statistics().compiles, before + 1);
}

TEST_P(Dynamic, FortranOrderAndOverlapAndLengthZeroWork) {
  const Kernel next = kernel("x + 1");
  const auto before = cache_statistics().compiles;
  for (int n = 1; n <= 20; ++n) {
    Floats x = random_floats(3 * n + 1);
    const Floats old = x;
    const View input = View(x.data(), {n, 3}, {1, n}).dynamic(0);
    next(input, input.with_data(x.data() + 1));
    for (int at = 0; at < 3 * n; ++at) ASSERT_EQ(x[at + 1], old[at] + 1);
  }
  EXPECT_EQ(cache_statistics().compiles, before + 1);

  float sum = 1;
  kernel("sum(x)")(View(DType::f32, {0}).dynamic(0), View(&sum, {}));
  EXPECT_EQ(sum, 0);
}

TEST_P(Dynamic, APreparedWorkspaceServesEveryShorterLength) {
  // A cut scan has the least left over at this length.
  constexpr std::int64_t kMost = 20'481;
  const Floats x = random_floats(3 * kMost);
  for (const char* text : {"softmax(x)", "x - mean(x)", "exp(x) / sum(exp(x), 0) * sum(x)",
                           "cumsum(x, 1)", "x - topk(pad(x, 1), 2)[1:-1, 1:]"}) {
    const Kernel ordinary = kernel(text);
    const Prepared prepared =
        ordinary.prepare(std::array<Argument, 1>{View(DType::f32, {3, kMost}).dynamic(1)});
    std::vector<std::byte> workspace(prepared.workspace_bytes());
    for (const std::int64_t n : lengths_up_to(kMost)) {
      Floats want(3 * n);
      Floats y(3 * n);
      const View input(x.data(), {3, n}, {kMost, 1});
      ordinary(input.dynamic(1), View(want.data(), {3, n}));
      ASSERT_EQ(prepared.run(std::array<Argument, 2>{input, View(y.data(), {3, n})}, workspace),
                Status::ok)
          << text << ", " << n;
      ASSERT_TRUE(y == want) << text << ", " << n;
    }
    const View empty(DType::f32, {3, 0});
    EXPECT_EQ(prepared.run(std::array<Argument, 2>{empty, empty}, workspace), Status::mismatch);
  }
}

TEST(DynamicRefusal, NamesTheCauseEvenWhenCodeIsCached) {
  Floats memory(64);
  const auto rows = [&](int offset, std::int64_t n, std::int64_t stride) {
    return View(&memory[offset], {2, n}, {stride, 1}).dynamic(1);
  };
  const Kernel add = compile("a + b");
  add(rows(0, 4, 4), rows(16, 4, 4), rows(32, 4, 4));
  EXPECT_TRUE(refuses([&] { add(rows(0, 4, 4), rows(16, 5, 5), rows(32, 4, 4)); }, Kind::value,
                      "axis 1 of a and axis 1 of b share a dynamic length, but are 4 and 5"));
  EXPECT_TRUE(refuses([&] { add(rows(0, 4, 4), rows(16, 4, 4), rows(32, 5, 5)); }, Kind::value,
                      "the result has shape 2x4"));
  EXPECT_TRUE(refuses([&] { add(rows(0, 4, 4), rows(16, 4, 4), rows(32, 4, 3)); }, Kind::value,
                      "overlap itself"));
  EXPECT_TRUE(refuses([&] { add(rows(0, 4, INT64_MAX / 4), rows(16, 4, 4), rows(32, 4, 4)); },
                      Kind::limit, "too large"));
  const std::array<Argument, 1> input = {rows(0, 4, 4)};
  for (const char* text : {"x[:, 1:] + x", "diagonal(x)"}) {
    EXPECT_TRUE(refuses([&] { (void)compile(text).results(input); }, Kind::value, "dynamic"));
  }
}

TEST_P(Dynamic, APreparedRunKeepsToDerivedLengths) {
  const std::array<float, 6> x = {1, 4, 9, 16, 25, 36};
  std::array<float, 6> y{};
  const auto arguments = [&](int inputs, int outputs) {
    return std::array<Argument, 2>{View(x.data(), {inputs}).dynamic(0), View(y.data(), {outputs})};
  };
  const Prepared prepared = kernel("x[1:] - x[:-1]").prepare(arguments(6, 5));
  std::vector<std::byte> workspace(prepared.workspace_bytes());
  EXPECT_EQ(prepared.run(arguments(4, 4), workspace), Status::mismatch);
  EXPECT_EQ(prepared.run(arguments(1, 0), workspace), Status::mismatch);
  ASSERT_EQ(prepared.run(arguments(4, 3), workspace), Status::ok);
  EXPECT_EQ(y, (std::array<float, 6>{3, 5, 7, 0, 0, 0}));
}

TEST(DynamicTrace, KeepsItsLengthsAfterAStepThatFailed) {
  const Kernel lengths = jit([](const Expr& x) {
    // It derives a length before it meets the bad index.
    EXPECT_THROW((x[{Slice{1}, 99}]), Error);
    const Expr shorter = x[Slice{2}];
    const Expr shortest = x[Slice{3}];
    return x + (shorter.shape(0) * 10 + shortest.shape(0));
  });
  Floats x(10 * 2);
  const View view(x.data(), {10, 2});
  lengths(view.dynamic(0), view);
  EXPECT_EQ(x, Floats(10 * 2, 87));
}

}  // namespace
}  // namespace kiln::jit_test
