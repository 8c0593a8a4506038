// Scans, scatters and sorts, at the sizes where each takes another way.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <kiln/prepared.hpp>
#include <string>
#include <vector>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Scans);
KILN_TEST_ON_EVERY_TARGET(Scatters);
KILN_TEST_ON_EVERY_TARGET(Sorts);
KILN_TEST_ON_EVERY_TARGET(SerialGradients);
KILN_TEST_ON_TARGETS(SerialOnCuda, Target::cuda);

TEST_P(Scans, OfEveryTypeAlongEachAxisInPlace) {
  for (const DType type : kTypes) {
    for (const int axis : {0, 1}) {
      check_in_family({.text = fmt::format("cummax(x, {0}), cummin(x, {0}), cumsum(x, {0})", axis),
                       .inputs = {{"x", random_.whole(type, {19, 75}, -2, 3), Layout::random}},
                       .stored_over = {"x"}});
    }
  }
}

TEST_P(Scans, OfLongRowsAndWideColumns) {
  for (const char* text : {"cumsum(x, 0)", "cummax(x, 0)", "linear_scan(sign(x + 0.5), x, 0)",
                           "c = cumsum(pad(x, 1), 0); c[2:] - c[:-2]"}) {
    for (const Ints& shape : {Ints{4099}, {1200, 3}, {5, 2100}}) {
      check_in_family({.text = text, .inputs = {{"x", random_.whole(f32, shape, -9, 10)}}});
    }
  }
  if (is_slow()) return;
  // So long that the scan of its pieces is cut too.
  check({.text = "cumsum(x, 0), linear_scan(-1, x, 0)",
         .inputs = {{"x", random_.whole(f64, {130'001}, -9, 10)}}});
}

TEST_P(Scans, OfADynamicRowOnEitherSideOfEachCut) {
  for (const char* text :
       {"cumsum(x, 0)", "cummax(x + w, 0) - x * 2", "linear_scan(sign(x + 0.5), w, 0)",
        "cumprod(sign(w + 0.5), 0) + cumsum(x, 0) + max(x)", "c = cumsum(x, 0); c[-1] - c, c",
        "cumsum(cumsum(x[::-1], 0) % 3, 0).astype(u8)", "cummin(sum(x, 1), 0)[1:]"}) {
    for (const std::int64_t length : {1, 2, 1280, 1281, 2560, 4099}) {
      const std::int64_t columns = random_.pick(std::array{1, 3, 17});
      const DType type = random_.pick(std::array{f32, f64, i64});
      const auto row = [&](const char* name) {
        return Input{name, random_.whole(type, {length, columns}, -9, 10), Layout::random, {0, -1}};
      };
      check_in_family({.text = text, .inputs = {row("x"), row("w")}});
    }
  }
}

TEST(Scan, OfOneDynamicRowHasLanesAndTasksAndCanReplaceIt) {
  EXPECT_THAT(dump("cumsum(x) * 2", {View(f32, {9}).dynamic(0)}),
              testing::AllOf(testing::ContainsRegex("a task, 8 lanes[^:]*scan_sum[^:]*out\\["),
                             HasSubstr("out may replace x")));
}

TEST_P(Scans, StayWithinTheirBoundOnRealNumbers) {
  for (const Ints& symbols : {Ints{}, {0}}) {
    check({.text = "cumsum(x, 0), linear_scan(0.9, x, 0)",
           .inputs = {{"x", random_.uniform(f32, {5000}, 0, 1), Layout::c, symbols}},
           .ulps = 200});
    // In any order, each factor rounds a product once.
    check({.text = "cumprod(x, 0)",
           .inputs = {{"x", random_.uniform(f32, {1500}, 0.9, 1.1), Layout::c, symbols}},
           .ulps = 1500});
  }
}

TEST_P(Scans, OverflowOnlyWhereTheRecurrenceDoes) {
  Tensor late = filled(f32, {3000}, 0);
  late.values[2990] = 1;
  Tensor early = filled(f32, {3000}, 0);
  early.values[5] = HUGE_VALL;
  for (const Ints& symbols : {Ints{}, {0}}) {
    check({.text = "linear_scan(16.0, x, 0), cumprod(where(arange(x.shape[0]) > 0, 16, x), 0)",
           .inputs = {{"x", late, Layout::c, symbols}}});
    check({.text = "linear_scan(0.0625, x, 0)", .inputs = {{"x", early, Layout::c, symbols}}});
  }
}

TEST_P(Scans, OverflowInNoLaneOfAPiece) {
  // Every other factor alone would overflow, and so would a run between two zeros.
  Tensor cancelling = filled(f32, {4000}, 256);
  for (std::size_t at = 1; at < 4000; at += 2) cancelling.values[at] = 1.0 / 256;
  Tensor broken = filled(f32, {4000}, 256);
  for (std::size_t at = 0; at < 4000; at += 37) broken.values[at] = 0;
  Tensor wide = filled(f64, {4000}, -0x1p900L);
  for (std::size_t at = 1; at < 4000; at += 2) wide.values[at] = 0x1p-900L;
  for (const Tensor& x : {cancelling, broken, wide}) {
    for (const Ints& symbols : {Ints{}, {0}}) {
      check({"cumprod(x, 0), linear_scan(x, where(arange(x.shape[0]) > 0, 0, x), 0)",
             {{"x", x, Layout::c, symbols}}});
    }
  }
}

TEST_P(Scans, StayNanOnceZeroHasMetInfinity) {
  for (const auto& [first, second] : {std::pair(0.0L, kInfinity), {kInfinity, 0.0L}}) {
    for (const std::size_t place : {100, 2950, 2990}) {
      Tensor x = filled(f32, {3000}, 1);
      x.values[0] = first;
      x.values[place] = second;
      for (const Ints& symbols : {Ints{}, {0}}) {
        check_in_family({"cumprod(x, 0), linear_scan(x, where(arange(x.shape[0]) > 0, 0, x), 0)",
                         {{"x", x, Layout::c, symbols}}});
      }
    }
  }
}

TEST_P(Scans, OfPlainNumbersAreAsPreciseAsWhatTheyMeet) {
  check({.text = "x + cumsum(full(50, 0.1)), x + scatter_add(zeros(50), arange(9) % 4, 0.1)",
         .inputs = {{"x", filled(f64, {50}, 0)}},
         .same_as = "cumsum(x + 0.1, 0), scatter_add(x, arange(9) % 4, 0.1, 0)"});
}

TEST_P(Scans, FuseWithTheirUsers) {
  const std::string text = "sum(linear_scan(a, x[..., None] * b, 0) * b, -1)";
  EXPECT_THAT(dump(text, {View(f32, {21, 5}), View(f32, {30, 21}), View(f32, {30, 1, 5})}),
              Not(HasSubstr("temporary")));
  for (const Ints& symbols : {Ints{}, {0, -1}}) {
    check({.text = text,
           .inputs = {{"a", random_.whole(f32, {21, 5}, -1, 2)},
                      {"x", random_.whole(f32, {30, 21}, -3, 4), Layout::c, symbols},
                      {"b", random_.whole(f32, {30, 1, 5}, -3, 4), Layout::c,
                       symbols.empty() ? Ints{} : Ints{0, -1, -1}}}});
  }
}

TEST(Scan, OfAPadSumsItsInnerPiecesAsPlainRows) {
  EXPECT_THAT(dump("cumsum(pad(x, (1, 0)))", {View(f64, {50'000})}),
              testing::ContainsRegex("x\\[240\\*i0 \\+ i1 \\+ 239]\n *t1 = sum"));
}

TEST_P(Scatters, OfRowsAndOfElementsWithRepeats) {
  for (const DType type : kTypes) {
    for (const auto& [shape, axis] : {std::pair(Ints{7}, 0), {{7, 77}, 0}, {{11, 7, 3}, 1}}) {
      Ints picked = shape;
      picked.begin()[axis] = 13;
      picked.insert(picked.begin() + axis, 3);
      check_in_family(
          {.text = fmt::format("scatter{}(x, i, u, {})", random_.one_in(2) ? "_add" : "", axis),
           .inputs = {{"x", random_.whole(type, shape, -3, 4), Layout::random},
                      {"i", random_.whole(random_.one_in(2) ? i8 : i64, {3, 13}, -7, 7),
                       Layout::random},
                      {"u", random_.whole(type, picked, -3, 4)}},
           .stored_over = {"x"}});
    }
  }
}

TEST_P(Scatters, CountInPieces) {
  const std::string text = "bincount(i, None, 9), bincount(i, w, 10)";
  ASSERT_THAT(dump(text, {View(u8, {65'539}), View(f32, {65'539})}),
              testing::AllOf(HasSubstr(": 2 tasks"), HasSubstr("in 8, 4 a task, 4 at once")));
  check({.text = text,
         .inputs = {{"i", random_.whole(u8, {65'539}, 0, 9)},
                    {"w", random_.whole(f32, {65'539}, -9, 9)}}});
}

TEST_P(Scatters, CountADynamicNumberOfUpdatesInPieces) {
  ASSERT_THAT(dump("bincount(i, None, 9)", {View(u8, {5}).dynamic(0)}),
              HasSubstr("4 a task, 4 at once"));
  for (const std::int64_t length : {1, 32'768, 32'769, 70'001}) {
    check_in_family(
        {.text = "scatter_add(x, i - 4, w, 0), bincount(i, None, 9), bincount(i * 0, w, 1)",
         .inputs = {{"x", random_.whole(f32, {5}, -9, 9)},
                    {"i", random_.whole(i8, {length}, 0, 9), Layout::c, {0}},
                    {"w", random_.whole(f32, {length}, -9, 9), Layout::c, {0}}},
         .stored_over = {"x"}});
  }
  for (const Ints& shape : {Ints{70, 900}, {5000, 2}, {3, 3}}) {
    check_in_family({.text = "bincount(i, None, 200)",
                     .inputs = {{"i", random_.whole(u8, shape, 0, 200), Layout::random, {0, 1}}}});
  }
}

TEST_P(Scatters, OfADynamicNumberOfUpdatesLeaveTheTableAsItWasOnABadIndex) {
  const Kernel kernel = compiled("scatter_add(x, i, 1)");
  for (const std::size_t place : {7, 39'990}) {
    std::array<float, 4> x{};
    std::vector<std::int32_t> i(40'000);
    i[place] = 4;
    const View table(x.data(), {4});
    EXPECT_THAT([&] { kernel(table, View(i.data(), {40'000}).dynamic(0), table); },
                throws(Error::Kind::index, "out of range"));
    EXPECT_THAT(x, testing::Each(0));
  }
}

TEST(Scatter, IntoALargeTableInPlaceCostsOnlyItsDynamicUpdates) {
  EXPECT_THAT(dump("scatter_add(x, i, 1)", {View(f32, {10'000}), View(i32, {5}).dynamic(0)}),
              Not(HasSubstr("sum(t")));
}

TEST_P(Scatters, TakeIndicesOfEveryWidthFromEitherEnd) {
  for (const DType index : {i8, u8, i16, i32, i64}) {
    for (const std::int64_t length : {100, 300}) {
      Tensor i = random_.whole(index, {333}, 0, 100);
      if (index != u8) i.values[random_.between(0, 300)] = -7;
      const DType type = random_.pick(std::array{i32, i64, f32, f64});
      check_in_family(
          {.text = "scatter_add(x, i, u, 0), scatter_add(x, i, 2, 0), scatter_add(x, i, u * u, 0)",
           .inputs = {{"x", random_.whole(type, {length}, -3, 4)},
                      {"i", i},
                      {"u", random_.whole(type, {333}, -3, 4)}}});
    }
  }
}

TEST_P(Scatters, FillSeveralTablesAtOnce) {
  const std::string text = "scatter_add(x, i, u, 1) + 0, scatter_add(x, abs(i), u * u, 1) + 0";
  ASSERT_THAT(dump(text, {View(f32, {7, 9}), View(i32, {333}), View(f32, {7, 333})}),
              HasSubstr("4 at once"));
  for (const DType type : {i32, i64, f32, f64}) {
    Tensor i = random_.whole(i32, {333}, 0, 9);
    i.values[random_.between(0, 300)] = -2;
    check({.text = text,
           .inputs = {{"x", random_.whole(type, {7, 9}, -3, 4)},
                      {"i", i},
                      {"u", random_.whole(type, {7, 333}, -3, 4)}}});
  }
}

TEST_P(Scatters, UseIndicesAsTheirCastsLeaveThem) {
  struct Cast {
    DType given;
    const char* index;
    std::int64_t stray;
  };
  for (const auto& [given, index, stray] : {Cast{i64, "i.astype(u8)", 260},
                                            {i32, "i.astype(i8).astype(i32)", 253},
                                            {u8, "i.astype(i8)", 200},
                                            {i8, "i.astype(u8)", -3},
                                            {i16, "i.astype(u8)", -256},
                                            {i64, "i.astype(i32)", (std::int64_t{1} << 32) + 5}}) {
    Tensor i = random_.whole(given, {200}, 0, 100);
    i.values[random_.between(0, 128)] = static_cast<double>(stray);
    for (const Ints& symbols : {Ints{}, Ints{0}}) {
      check_in_family({.text = fmt::format("scatter_add(x, {}, u, 0) * 2", index),
                       .inputs = {{"x", random_.whole(f32, {300}, -3, 4), Layout::c, symbols},
                                  {"i", i},
                                  {"u", random_.whole(f32, {200}, 1, 4)}}});
    }
  }
}

TEST_P(Scatters, FailOnABadIndexAndLeaveTheTableAsItWas) {
  const Kernel kernel = compiled("scatter_add(x, i, 1)");
  for (const std::int64_t bad : {std::int64_t{4}, std::int64_t{-5}, INT64_MAX, INT64_MIN}) {
    std::array<float, 12> x{};
    std::array<std::int64_t, 21> i{};
    i.begin()[random_.between(0, 21)] = bad;
    const View table(x.data(), {4, 3});
    EXPECT_THAT([&] { kernel(table, View(i.data(), {21}), table); },
                throws(Error::Kind::index, "out of range"));
    EXPECT_THAT(x, testing::Each(0));
  }
  for (const DType type : {i8, i32, i64}) {
    EXPECT_THAT([&] { run(compiled("bincount(i, length=300)"), {{"i", filled(type, {40}, -1)}}); },
                throws(Error::Kind::index, "out of range"));
  }
}

TEST_P(Sorts, OfEveryTypeAtItsEdges) {
  for (const DType type : kTypes) {
    const Tensor edges = edge_values(type);
    for (const std::int64_t length : {7, 40, 130, 700}) {
      Tensor x = filled(type, {length > 40 ? 2 : 19, length}, 0);
      for (Real& value : x.values) value = random_.pick(edges.values);
      check_in_family({.text = "sort(x, 1), argsort(x, 1), topk(x, 3, 1), argtopk(x, 3, 1)",
                       .inputs = {{"x", x, Layout::random}}});
    }
  }
}

TEST_P(Sorts, NetworksOfEveryLength) {
  for (std::int64_t length = 1; length <= 33; ++length) {
    check_in_family({.text = "sort(x, 0), median(x, 0)",
                     .inputs = {{"x", random_.whole(i32, {length, 100}, -20, 20)}}});
  }
  for (const Ints& window : {Ints{3, 3}, {2, 4}, {5, 5}, {3, 7}, {6, 6}}) {
    check_in_family({.text = "median(x, (1, 2))",
                     .inputs = {{"x", random_.whole(u8, {200, window[0], window[1]}, 0, 50)}},
                     .same_as = "median(x.reshape(200, -1), 1)"});
  }
}

TEST_P(Sorts, OfLongRowsOfRealNumbers) {
  for (const DType type : {f32, f64}) {
    for (const Ints& symbols : {Ints{}, {-1, 0}}) {
      Tensor x = random_.uniform(type, {2, 5001}, -1, 1);
      // A crowd that agrees in its leading bits, and a NaN.
      for (std::size_t at = 0; at < 3000; ++at)
        x.values[at] = rounded(0.5 + x.values[at] / 4096, type);
      x.values[7000] = std::nanl("");
      check_in_family(
          {.text = "sort(x, 1), argsort(x, 1), median(x, 1), topk(x, 20, 1), argtopk(-x, 900, 1)",
           .inputs = {{"x", x, Layout::c, symbols}}});
    }
  }
}

TEST_P(Sorts, ShareAFewLongRowsAmongThreads) {
  ASSERT_THAT(dump("argsort(x)", {View(f64, {3, 20'000})}), HasSubstr("48 tasks"));
  for (const DType type : {f32, f64, i64}) {
    for (const auto& [length, symbols] :
         {std::pair(20'000, Ints{}), {1500, {-1, 0}}, {1, {-1, 0}}}) {
      // Keys that differ only in their last bits, beside one that differs in its first.
      Tensor x = random_.whole(type, {3, length}, 1 << 20, (1 << 20) + 900);
      for (Real& value : x.values) value = type == f64 ? 1 + (value * 0x1p-52L) : value;
      x.values[0] = -0x1p62L;
      check_in_family({"sort(x, 1), argsort(x, 1)", {{"x", x, Layout::c, symbols}}});
    }
  }
}

TEST_P(Sorts, RefuseMoreElementsThanThereAre) {
  const Kernel kernel = compiled("topk(x, 5)");
  EXPECT_THAT([&] { run(kernel, {{"x", filled(f32, {4}, 0)}}); },
              throws(Error::Kind::value, "cannot take 5"));
  EXPECT_THAT([&] { run(kernel, {{"x", filled(f32, {4}, 0), Layout::c, {0}}}); },
              throws(Error::Kind::index, "out of range"));
}

TEST(Sort, ForTheFewGreatestStoresOnlyCandidates) {
  const std::string plan = dump("argtopk(x * 2 + 1, 8)", {View(f32, {1 << 20})});
  EXPECT_THAT(plan, HasSubstr("of 1 rows of 2048"));
  EXPECT_THAT(plan, Not(HasSubstr("4194304 bytes")));
}

TEST_P(Sorts, FindTheFewGreatestOfADynamicRowOfAnyLength) {
  for (const std::int64_t length : {3, 64, 65, 130, 192, 193, 1000}) {
    const DType type = random_.pick(kTypes);
    const Tensor edges = edge_values(type);
    Tensor x = filled(type, {2, length}, 0);
    for (Real& value : x.values) value = random_.pick(edges.values);
    check_in_family({"topk(x, 3, 1), argtopk(x, 3, 1)", {{"x", x, Layout::random, {-1, 0}}}});
    check_in_family(
        {"argtopk(x * 2, 3, 0)", {{"x", random_.whole(i32, {length}, 0, 500), Layout::c, {0}}}});
  }
}

TEST_P(Sorts, FindTheBestScoresOfManyQueries) {
  for (const char* text :
       {"s = sum(q[:, None] * x, 2); topk(s, 2, 1), argtopk(s, 2, 1)",
        "argtopk(x[:, 0] - sum(abs(q[:, None] - x), 2), 2, 1)",
        "argtopk(sum(q[:, None] * x, 2) + sum(q[:, None, :3] * x[:, 2:5], 2), 2, 1)"}) {
    for (const auto& [length, symbols] :
         {std::pair(2304, Ints{}), {2311, {}}, {2, {0, -1}}, {33, {0, -1}}, {700, {0, -1}}}) {
      const std::int64_t depth = random_.between(8, 15);
      const DType type = random_.pick(std::array{f32, f64, f16, i32});
      check_in_family(
          {.text = text,
           .inputs = {
               {"q", random_.whole(type, {random_.between(18, 31), depth}, -3, 4)},
               {"x", random_.whole(type, {length, depth}, -3, 4), Layout::random, symbols}}});
    }
  }
}

TEST_P(Sorts, RankScoresByTheVeryBitsThatTheyGive) {
  // The scores differ only by their rounding, so blocks chosen by other bits would miss the best.
  for (const std::int64_t depth : {24, 1100}) {
    const Tensor terms = random_.uniform(f32, {depth}, -1, 1);
    Tensor x = filled(f32, {9001, depth}, 0);
    std::vector<Real> row = terms.values;
    for (auto next = x.values.begin(); next != x.values.end();) {
      std::swap(row[random_.between(0, depth)], row[random_.between(0, depth)]);
      next = std::ranges::copy(row, next).out;
    }
    const std::vector<Input> inputs = {{"q", filled(f32, {17, depth}, rounded(0.7L, f32))},
                                       {"x", x}};
    const Tensor best = run(compiled("topk(q @ x.T, 2)[:, :2]"), inputs)[0];
    EXPECT_EQ(best.values, run(compiled("topk(q @ x.T, 8)[:, :2]"), inputs)[0].values);
    if (is_slow()) break;
  }
}

TEST(Sort, ForTheBestScoresKeepsThemInRegisterTiles) {
  for (const DType type : {f32, f16, i8}) {
    const View queries(type, {64, 128});
    const View rows(type, {20'000, 128});
    for (const View& given : {rows, rows.dynamic(0)}) {
      const std::array<Argument, 2> inputs = {queries, given};
      const Kernel kernel = compile("argtopk(q @ x.T * 2, 10)");
      EXPECT_THAT(kernel.dump(inputs, Level::plan, Target::avx2),
                  HasSubstr("into a register tile"));
      EXPECT_LT(kernel.prepare(inputs).workspace_bytes(), 64 * 20'000);
    }
  }
}

TEST_P(SerialGradients, OfLookUpsAlongDynamicAxesAndOfScans) {
  for (const Ints& symbols : {Ints{}, {0, -1}}) {
    const std::vector<Input> inputs = {
        {"x", random_.whole(f32, {40, 9}, -2, 3), Layout::c, symbols},
        {"i", random_.whole(i32, {5, 6}, -40, 40)}};
    check({.text = "grad(x[i] ** 2, x), grad(cumsum(x, 0), x, x)",
           .inputs = inputs,
           .same_as = "scatter_add(x * 0, i, 2 * x[i], 0), cumsum(x[::-1], 0)[::-1]"});
  }
}

TEST_P(SerialGradients, OfALookUpAlongTwoAxes) {
  check({.text = "grad(x[:, i, j] ** 2, x)",
         .inputs = {{"x", random_.whole(f32, {2, 5, 7}, -9, 9), Layout::random},
                    {"i", random_.whole(i32, {20, 1}, -5, 5)},
                    {"j", random_.whole(i64, {3}, -7, 7)}},
         .same_as = "2 * x * bincount(i % 5 * 7 + j % 7, None, 35).reshape(5, 7)"});
}

TEST_P(SerialGradients, OfAProductWithZeros) {
  check({.text = "grad(cumprod(x, 0), x)",
         .inputs = {{"x", {f32, {5}, {2, 3, 0, 5, 0}}}},
         .same_as = "where(arange(5) == 2, 36.0, where(arange(5) == 0, 4, (arange(5) == 1) * 2))"});
}

TEST(SerialGradient, OfALookUpNeedsNoTableForEachIndex) {
  const std::string plan = dump("grad(x[i] ** 2, x)", {View(f32, {1000, 8}), View(i64, {500, 30})});
  EXPECT_THAT(plan, HasSubstr("added"));
  EXPECT_THAT(dump("grad(x[i, i], x)", {View(f32, {70, 90}), View(i64, {500})}),
              Not(HasSubstr(" in 90")));
  EXPECT_THAT(plan, Not(HasSubstr("temporary")));
}

TEST_P(SerialOnCuda, IsRightOrRefused) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {70, 5}, -9, 9)},
                                     {"i", random_.whole(i32, {3, 4}, 0, 70)}};
  check({.text = "sort(x, 1), argtopk(x, 2, 1), median(x, 1)", .inputs = inputs});
  check({.text = "scatter_add(x, i, x[i // 2], 0), bincount(i, None, 80)", .inputs = inputs});
  for (const char* text : {"cumsum(x, 0)", "sort(x, 0)", "scatter(x, 3, 1)"}) {
    EXPECT_THAT([&] { run(compiled(text), {inputs[0]}); },
                throws(Error::Kind::target, "cuda target cannot run"));
  }
}

}  // namespace
}  // namespace kiln::test
