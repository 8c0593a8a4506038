#include <array>
#include <string>
#include <vector>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

std::size_t workspace(const std::string& text, const std::vector<Argument>& inputs) {
  return compile(text).prepare(inputs).workspace_bytes();
}

TEST(Plans, EachLayoutGetsItsOwnKindOfLoop) {
  EXPECT_THAT(dump("x + y", {View(f32, {30, 40, 50}), View(f32, {30, 40, 50})}),
              HasSubstr("in 60000"));
  EXPECT_THAT(dump("x + y.T", {View(f32, {100, 100}), View(f32, {100, 100})}), HasSubstr("tiles"));
  EXPECT_THAT(dump("sum(x, 1)", {View(f32, {1000, 3})}), HasSubstr("tiles"));
  EXPECT_THAT(dump("x - m", {View(f32, {1000, 3}), View(f32, {3})}),
              HasSubstr("repeating pattern"));
  EXPECT_THAT(dump("x[::2]", {View(f32, {1000})}), HasSubstr("shuffled"));
  EXPECT_THAT(dump("sum(x, 0)", {View(f32, {4000, 1000})}), HasSubstr("sum="));
  EXPECT_THAT(dump("t[i]", {View(f32, {1000, 64}), View(i64, {50})}),
              Not(HasSubstr("lane by lane")));
}

TEST(Plans, RowWiseKernelsAreOneStageInPlace) {
  for (const char* text :
       {"softmax(x)", "log_softmax(x, 0)", "layer_norm(x)", "h = x + 1; h, rms_norm(h)",
        "e = exp(x - max(x, -1, keepdims=True)); e, sum(e, -1)", "grad(softmax(x), x, x)",
        "a = x[:, :100]; b = x[:, 100:]; concatenate([a - b, a + b], 1)"}) {
    const std::string plan = dump(text, {View(f32, {300, 200})});
    EXPECT_THAT(plan, Not(HasSubstr("stage 1"))) << text;
    EXPECT_THAT(plan, HasSubstr("may replace x")) << text;
  }
}

TEST(Plans, ResultsOfASquareArrayAreNotTransposedAgainstEachOther) {
  for (const char* text : {"e = exp(x); e, max(e, 0)", "e = exp(x); e, max(e, 1)"}) {
    EXPECT_THAT(dump(text, {View(f32, {200, 200})}), Not(HasSubstr("tiles"))) << text;
  }
}

TEST(Plans, ASoftmaxWrittenOutIsTheBuiltInOne) {
  const std::vector<Argument> x = {View(f32, {64, 1000})};
  EXPECT_EQ(dump("e = exp(x - max(x, 1, keepdims=True)); e * (1 / sum(e, 1, keepdims=True))", x,
                 Level::assembly),
            dump("softmax(x)", x, Level::assembly));
}

TEST(Plans, OneLongRowAndAFewColumnsAreSplitIntoPieces) {
  EXPECT_THAT(dump("softmax(x)", {View(f32, {1 << 22})}), HasSubstr("a piece"));
  EXPECT_THAT(dump("argmax(x, 0)", {View(f32, {1 << 20, 3})}), HasSubstr("a piece"));
}

TEST(Plans, WorkingMemoryDoesNotGrowWithTheRows) {
  for (const char* text :
       {"softmax(x)", "x / sum(x, 0)", "layer_norm(x), sum(x * x, 0)", "var(x)"}) {
    EXPECT_EQ(workspace(text, {View(f32, {100'000, 512})}),
              workspace(text, {View(f32, {1'000'000, 512})}))
        << text;
  }
}

TEST(Plans, ABroadcastProductIsNeverStored) {
  const View points(f32, {20'000, 16});
  EXPECT_LT(workspace("d = sum((a[:, None] - b) ** 2, -1); argmin(d, 1), min(d, 1), argmin(d, 0)",
                      {points, points}),
            std::size_t{4} << 20U);
}

std::string chain_of(const std::string& step, int count) {
  return repeated("x = " + step + "; ", count) + "x";
}

constexpr std::array kSteps = {
    "maximum(x - max(x, 1, keepdims=True), -x) + 3", "min(x, 0) + max(x, 1, keepdims=True) - x",
    "maximum(x, concatenate([x[:, 1:], x[:, :1]], 1) - 1)", "maximum(x, flip(x, 1) - 1)"};

TEST(Plans, ADeepKernelGrowsInProportionToItsText) {
  for (const char* step : kSteps) {
    const auto size = [&](int count) {
      return dump(chain_of(step, count), {View(f32, {20, 30})}).size();
    };
    EXPECT_LT(size(400), 6 * size(100)) << step;
  }
}

KILN_TEST_ON_EVERY_TARGET(LargePlans);

TEST_P(LargePlans, DeepKernelsAreRight) {
  for (const char* step : kSteps)
    check_in_family({chain_of(step, 30), {{"x", random_.whole(i32, {20, 30}, 0, 9)}}});
}

TEST_P(LargePlans, PiecesPatternsAndTilesAreRight) {
  const auto x = [&](DType type, const Ints& shape) {
    return Input{"x", random_.whole(type, shape, 0, 4)};
  };
  for (const Case& test : std::vector<Case>{
           {"sum(x, 0), max(x, 0)", {x(f32, {1100, 131})}},
           {"sum(x, 0), argmin(x, 0)", {x(u8, {1100, 131})}},
           {"x - max(x, 1, keepdims=True), sum(x * x, 0)", {x(f32, {1100, 131})}},
           {"x * 2, sum(x), argmax(x)", {x(f64, {140'001})}},
           {"sum(x, 0), argmax(x, 0)", {x(f32, {50'001, 3})}},
           {"x * x[0] - x[1]", {x(i16, {1001, 3})}},
           {"x * x[0] - x[1]", {x(f64, {301, 10})}},
           {"x.T + 1", {x(f32, {67, 1024})}},
           {"x - max(x, 0) + sum(x, 0)", {x(f32, {21, 1024})}},
       }) {
    check_in_family(test);
  }
}

TEST_P(LargePlans, ASplitSumMayReadAReductionAlongEachOfItsAxes) {
  // Either read could narrow the stage to its own axis, but both would leave it no pieces.
  check({.text = "t = prod(1 + tanh(y), 2)[0]; p = t[:, None] + t; sum(p), p",
         .inputs = {{"y", random_.uniform(f32, {300, 300, 5}, 0, 1)}},
         .ulps = 50});
}

TEST_P(LargePlans, ALongRowGivesTheFirstOfItsRecords) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {3, 5003}, 0, 900)}};
  for (const char* row :
       {"x", "x.astype(i16)", "x.astype(u32) - 1", "x.astype(f64)", "x * 0 + arange(5003) // 7",
        "x * 0 - inf", "where(x == 7, nan, x)", "where(arange(5003) == 5002, nan, x)"}) {
    check_in_family({std::string("r = ") + row + "; argmax(r, 1), argmin(r, 1)", inputs});
  }
}

}  // namespace
}  // namespace kiln::test
