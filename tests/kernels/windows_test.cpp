// Pads and windows at sizes where loops are cut around the borders, and temporaries are rings.

#include <fmt/core.h>

#include <array>
#include <string>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Windows);

constexpr std::array kModes = {"constant", "edge", "reflect", "symmetric", "wrap"};

std::string filter(const char* reduction, const std::string& x, int size, const char* mode) {
  return fmt::format("{0}(sliding_window_view(pad({1}, {2}, '{3}'), ({4}, {4}), (0, 1)), (2, 3))",
                     reduction, x, size / 2, mode, size);
}

TEST_P(Windows, PadsOfEveryModeTypeAndWidth) {
  for (const char* mode : kModes) {
    for (const char* widths : {"1", "((0, 3), (5, 0))", "((2, 70), (90, 1))"}) {
      const Input x = {"x", random_.whole(random_.pick(kTypes), {19, 37}, 0, 100), Layout::random};
      check_in_family({.text = fmt::format("pad(x, {}, '{}')", widths, mode), .inputs = {x}});
    }
  }
}

TEST_P(Windows, FiltersInPlace) {
  for (const char* mode : kModes) {
    for (const DType type : {u8, f32}) {
      check_in_family({.text = filter("max", "x", 3, mode),
                       .inputs = {{"x", random_.whole(type, {23, 70}, 0, 100)}},
                       .stored_over = {"x"}});
    }
  }
}

TEST_P(Windows, ReductionsOfPadsAndConvolutions) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {14, 21, 9}, -5, 6)},
                                     {"w", random_.whole(f32, {9, 3, 3}, -5, 6)},
                                     {"large", random_.whole(f32, {400, 400}, -5, 6)}};
  for (const char* text : {"p = pad(x, ((1, 1), (1, 1), (0, 0))); sum(sliding_window_view(p, (3, "
                           "3), (0, 1)) * w, (2, 3, 4))",
                           "p = pad(x, 2, 'reflect'); sum(p, 1), max(p), argmax(p, 0)",
                           "p = pad(large, 1, 'edge'); sum((p[2:] - p[:-2]) ** 2)",
                           "sum(pad(x, 1, 'wrap')[:, 1:].reshape(8, 2, 11, 2, 11), (1, 3))"}) {
    check_in_family({.text = text, .inputs = inputs});
  }
}

TEST_P(Windows, ChainsThroughRings) {
  if (is_slow() || GetParam() == Target::cuda) GTEST_SKIP() << "it is large";
  const std::string text =
      "a = x * x - x * 3; p = pad(a, ((2, 2), (0, 0)), 'reflect');"
      "b = p[4:] + p[:-4] - p[1:-3] + p[3:-1]; c = b * b - b; q = pad(c, 1, 'edge');"
      "maximum(q[2:, 2:], q[:-2, 1:-1]) - q[1:-1, :-2]";
  ASSERT_THAT(dump(text, {View(f64, {301, 303})}), HasSubstr("a ring holds"));
  check({.text = text,
         .inputs = {{"x", random_.whole(f64, {301, 303}, -9, 9)}},
         .stored_over = {"x"}});
}

TEST_P(Windows, LargeOnesKeepTheErrorOfOneSum) {
  for (const Tensor& x :
       {random_.uniform(f32, {20, 30}, 0, 1), random_.whole(u8, {20, 30}, 0, 256)}) {
    check_in_family({.text = filter("mean", "x", 35, "reflect"), .inputs = {{"x", x}}, .ulps = 17});
  }
}

TEST_P(Windows, LongOnesAreMadeOfBlocks) {
  const std::vector<Input> inputs = {{"x", random_.whole(i16, {3, 230}, -900, 900)},
                                     {"y", random_.whole(f32, {200, 5}, -900, 900)}};
  for (const char* text : {"sum(sliding_window_view(x, 36, 1), 2)",
                           "sum(sliding_window_view(pad(x, 20, 'wrap'), 101, 1)[:, ::-1, ::2], 2)",
                           "sum(sliding_window_view(x, 37, 1) * 1.0, 2)",
                           "min(sliding_window_view(y, (47, 2), (0, 1)), (2, 3))"}) {
    check_in_family({.text = text, .inputs = inputs});
  }
}

TEST_P(Windows, DiagonalsStepByDynamicStrides) {
  const std::vector<Input> inputs = {
      {"x", random_.whole(f32, {19, 19}, -99, 99), Layout::c, {0, 0}},
      {"y", random_.whole(i16, {5, 11, 8}, -99, 99), Layout::c, {-1, 1, -1}},
      {"i", random_.whole(i32, {9}, 0, 5)}};
  for (const char* text :
       {"diagonal(x)", "diagonal(transpose(y, (1, 0, 2)), 0, -2, -1)", "take(diagonal(x), i, 0)"}) {
    check({.text = text, .inputs = inputs});
  }
}

TEST_P(Windows, MoreBordersThanThereAreBoxes) {
  if (GetParam() != Target::avx2) GTEST_SKIP() << "it is large, and the fuser's alone";
  std::string parts;
  for (int at = 0; at < 150; ++at) parts += fmt::format("pad(x[{}], 1, 'edge'), ", at);
  check({.text = "stack([" + parts + "])",
         .inputs = {{"x", random_.whole(u8, {150, 8, 30}, 0, 256)}}});
}

/// For a linear map `f`, `sum(grad(f(x), x, dy) * x)` is `sum(f(x) * dy)`.
TEST_P(Windows, GradientsAreAdjoint) {
  for (const char* mode : kModes) {
    const std::string y = "y = " + filter("sum", "x", 5, mode) + "[::2]; ";
    check_in_family({.text = y + "sum(grad(y, x, dy) * x)",
                     .inputs = {{"x", random_.whole(f32, {24, 41}, -5, 6)},
                                {"dy", random_.whole(f32, {12, 41}, -5, 6)}},
                     .same_as = y + "sum(y * dy)"});
  }
}

TEST(WindowPlans, TheInteriorHasNoLookUps) {
  for (const char* mode : kModes) {
    const std::string plan = dump(fmt::format("p = pad(x, 3, '{}'); p[6:, 6:] - p[:-6, :-6]", mode),
                                  {View(f32, {106, 206})});
    const std::size_t start = plan.find("i0 in 100");
    const std::string interior = plan.substr(start, plan.find("stage", start) - start);
    EXPECT_THAT(interior, HasSubstr("i1 in 200")) << plan;
    EXPECT_THAT(interior, Not(HasSubstr("index"))) << plan;
    EXPECT_THAT(plan, Not(HasSubstr("temporary"))) << plan;
  }
}

TEST(WindowPlans, SeparableAndChainedFiltersNeedNoWorkspace) {
  const std::string twice = filter("max", filter("sum", "x", 7, "reflect"), 9, "edge");
  const Prepared prepared =
      compile(twice).prepare(std::array<Argument, 1>{View(f32, {4000, 1000})});
  EXPECT_EQ(prepared.stages(), 1);
  EXPECT_LT(prepared.workspace_bytes(1), 1 << 20) << "the image has 16 MB";
}

TEST(WindowPlans, ALargeWindowIsSummedAxisByAxis) {
  for (const DType type : {u8, i32, f32}) {
    EXPECT_THAT(dump(filter("sum", "x", 51, "edge"), {View(type, {2000, 2000})}),
                HasSubstr("temporary"));
  }
}

TEST(WindowPlans, NeitherProductsNorWindowsAreStored) {
  const std::array<Argument, 1> x = {View(f32, {500, 500})};
  for (const char* text : {"x @ x", "grad(x @ x.T, x, x)",
                           "grad(sliding_window_view(x, (20, 20))[::20, ::20] ** 2, x)",
                           "einsum('ijk,ik', sliding_window_view(x, 200, 1), x[:, :200])"}) {
    EXPECT_LE(compile(text).prepare(x).workspace_bytes(1), 4 << 20) << text;
  }
}

}  // namespace
}  // namespace kiln::test
