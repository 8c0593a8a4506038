// Comparisons, plain numbers and statistics lose nothing on the way to their results.

#include <fmt/core.h>

#include <cmath>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Numbers);

constexpr const char* kComparisons = "a < b, a <= b, a > b, a >= b, a == b, a != b";

TEST_P(Numbers, EveryPairOfTypesComparesAsInNumPy) {
  for (const DType first : kTypes) {
    for (const DType second : kTypes) {
      // The first type's edges, rounded to the second, are the nearest misses.
      const Tensor a = edge_values(first);
      check_in_family({kComparisons, {{"a", reshape(a, {-1, 1})}, {"b", edge_values(second)}}});
      check_in_family({kComparisons, {{"a", a}, {"b", cast(a, second)}}});
    }
  }
}

TEST_P(Numbers, AnyNumberComparesAsInNumPy) {
  const std::vector<Real> whole = {-1,    0,     1,           300,     -129,
                                   65504, 65520, 0x1p24L + 1, 0x1p40L, -0x1p62L};
  const std::vector<Real> real = {0.1,    0.7,  -0.5, 1,          127.5, 2e9,
                                  0x1p31, 1e-7, 1e30, -HUGE_VALL, NAN};
  for (const DType type : kTypes) {
    for (const DType sort : {i64, f64}) {
      Tensor a = edge_values(type);
      const Tensor near = cast({sort, {}, sort == i64 ? whole : real}, type);
      a.values.insert(a.values.end(), near.values.begin(), near.values.end());
      a.shape = {std::ssize(a.values)};
      const Kernel passed = compiled(kComparisons);
      std::string written;
      for (const Real value : sort == i64 ? whole : real) {
        const std::vector<Input> inputs = {{"a", a}, {"b", {sort, {}, {value}, true}}};
        const std::vector<Tensor> want = oracle_results({kComparisons, inputs});
        const std::vector<Tensor> got = run(passed, inputs);
        for (std::size_t at = 0; at < want.size(); ++at) {
          EXPECT_EQ(difference(got[at], want[at], {}), "") << type_name(type) << " and " << value;
        }
        const std::string b =
            sort == i64 ? fmt::format("{:.0f}", value) : fmt::format("{:.17e}", value);
        written +=
            fmt::format("{1}a < {0}, a >= {0}, {0} < a, a == {0}", b, written.empty() ? "" : ", ");
      }
      check_in_family({written, {{"a", a}}});
    }
  }
}

TEST_P(Numbers, UntypedTensorsTakeThePrecisionThatTheyFlowInto) {
  const std::vector<Input> inputs = {
      {"x", random_.uniform(f64, {50}, -3, 3)},
      {"t", random_.whole(i64, {50}, -9, 9)},
      {"s", number(0.1)},
      {"n", {i64, {}, {0x1p40L}, true}},
      {"i", random_.whole(i32, {50}, 0, 50)},
      {"r", {f64, {50}, Oracle(Precision::exact).run("arange(50)")[0].values}}};
  for (const auto& [text, same_as] : TextPairs{
           {"x * where(x > 0, 0.3, 1e200)", "where(x > 0, x * 0.3, x * 1e200)"},
           {"x + arange(50) * 0.1, x + arange(50) * s", "x + r * 0.1, x + r * s"},
           {"x + (x > 0) / 3, x + relu(flip(arange(50) - 9) * 0.1)",
            "x + (x > 0).astype(f64) / 3, x + relu(flip(r - 9) * 0.1)"},
           {"x + (arange(50) / 7)[i], x * max(arange(50) / 7)", "x + (r / 7)[i], x * 7.0"},
           {"x[:2] * stack([0.1, 1e-60])", "stack([x[0] * 0.1, x[1] * 1e-60])"},
           {"(arange(50) * 0.1).astype(f64), (arange(50) * 0.7).astype(i32), arange(50) * 0.1 > "
            "0.3",
            "r * 0.1, (r * 0.7).astype(i32), r * 0.1 > 0.3"},
           {"t + arange(50) * 10 ** 10, t + arange(50) * 100000 * 100000, t + arange(50) * n",
            "t + r.astype(i64) * 10000000000, t + r.astype(i64) * 10000000000, t + r.astype(i64) * "
            "n"},
           {"t * where(t > 0, 2 ** 40, 1), (arange(50) * 100000) ** 2 > 1e10",
            "where(t > 0, t * n, t), r > 1"},
           {"x * 10 ** 25, x / (6 * 10 ** 23), x * 2 ** 200, t.astype(u64) & 2 ** 64 - 1, t < 10 "
            "** 30",
            "x * 1e25, x / 6e23, x * 2.0 ** 200, t.astype(u64), t == t"},
           // What was given a type keeps it, and results have the types that they would by
           // themselves.
           {"x + f32(arange(50)) * 0.1, arange(50) * 0.1, arange(50) * 100000 * 100000",
            "x + r.astype(f32) * 0.1, r.astype(f32) * 0.1, r.astype(i32) * 100000 * 100000"},
       }) {
    check({.text = text, .inputs = inputs, .same_as = same_as});
  }
  check({.text = "x * 0 + exp(arange(50) / 9), x * 0 + mean(x > 0), x * 0 + layer_norm(arange(50))",
         .inputs = inputs,
         .ulps = 16,
         .floor = 1,
         .same_as = "exp(r / 9), x * 0 + mean((x > 0).astype(f64)), layer_norm(r)"});
}

TEST_P(Numbers, WhatCannotBeCountedIsRefused) {
  const std::uint8_t byte = 0;
  std::int32_t most = 0;
  const View endless = View(&byte, {(std::int64_t{1} << 31) + 64}, {0}).dynamic(0);
  EXPECT_THAT([&] { compiled("max(arange(x.shape[0]))")(endless, View(&most, {})); },
              ThrowsMessage<Error>(HasSubstr("arange counts in i32")));
  EXPECT_THAT([&] { compiled("10 ** 40 % 7")(View(&most, {})); },
              ThrowsMessage<Error>(HasSubstr("overflows")));
}

TEST_P(Numbers, StatisticsOfLargeIntegersAreThoseOfTheirDifferences) {
  constexpr const char* kStatistics =
      "var(x, 1), std(x), layer_norm(x), softmax(x), log_softmax(x, 0)";
  for (const DType type : {i32, u32, i64, u64}) {
    const Tensor small = random_.whole(type, {5, 37}, 0, 9);
    for (const Real offset : {highest(type) - 9, std::floor(lowest(type) / 3) + (1 << 30)}) {
      Tensor large = small;
      for (Real& value : large.values) value += offset;
      check({.text = kStatistics,
             .inputs = {{"x", large}, {"small", small}},
             .ulps = 32,
             .floor = 1,
             .same_as = std::string("x = small; ") + kStatistics});
    }
  }
  const Tensor ends = {i32, {2}, {lowest(i32) + 2, highest(i32)}};
  check({.text = "mean(x), std(x)", .inputs = {{"x", ends}}, .same_as = "0.5, 2147483648.0"});
}

TEST_P(Numbers, AConstantRowHasNoSpreadAtAnyMagnitude) {
  for (const DType type : {f32, f64}) {
    const Real largest = type == f32 ? Real{3.4e38F} : Real{1.7e308};
    for (const Ints& shape : {Ints{2, 77}, {40, 3}, {1, 3001}}) {
      for (const Real value : {Real{5432.1}, Real{-1e30}, largest, -largest, Real{1e-42}}) {
        check_in_family(
            {.text = "layer_norm(x), var(x, 1), std(x), grad(std(x, 1), x), grad(var(x), x)",
             .inputs = {{"x", cast(filled(f64, shape, value), type)}},
             .same_as = "x * 0, x[:, 0] * 0, x[0, 0] * 0, x * 0, x * 0"});
      }
    }
  }
}

TEST_P(Numbers, AVeryLongConstantRowHasNoSpread) {
  for (const char* value : {"5432.1", "-1.3e30", "3.4028234e38", "1.1e-7"}) {
    const std::string row = std::string("x = (arange(3000017) * 0).astype(f32) + v * ") + value;
    check({.text = row + "; var(x), max(abs(layer_norm(x)))",
           .inputs = {{"v", filled(f32, {}, 1)}},
           .same_as = "v * 0, v * 0"});
  }
}

TEST_P(Numbers, NeitherALargeMeanNorAnOutlierHarmsANorm) {
  Tensor outlier = random_.uniform(f32, {3, 3001}, -1, 1);
  outlier.values[0] = 1e6;
  for (const Tensor& x : {random_.whole(f32, {3, 77}, 1'000'000, 1'000'005), outlier}) {
    check({"layer_norm(x), var(x, 1)", {{"x", x}}, 32, 1});
  }
  check(
      {.text = "var(x, 1)",
       .inputs = {{"x", {f32, {3, 3}, {1e30F, -2e30F, 7e29F, 1, HUGE_VALL, 2, 1, -HUGE_VALL, 2}}}},
       .same_as = "stack([inf, nan, nan])"});
}

}  // namespace
}  // namespace kiln::test
