// Reductions whose loads serve several results, at the sizes that get register tiles.

#include <array>
#include <kiln/process.hpp>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RegisterTiles);

/// The oracle gets `a @ b` written out.
Case spelled_out(Case test) {
  test.same_as = test.text;
  if (const std::size_t at = test.text.find("a @ b"); at != std::string::npos)
    test.same_as.replace(at, 5, "sum(a[..., None] * b[..., None, :, :], -2)");
  return test;
}

TEST_P(RegisterTiles, HaveEveryKindOfTail) {
  for (int round = 0; round < 60; ++round) {
    const std::int64_t m = random_.pick(std::array{3, 4, 7, 12, 25, 31});
    const std::int64_t k = random_.pick(std::array{8, 13, 32, 70});
    const std::int64_t n = random_.pick(std::array{8, 15, 16, 33, 50, 67});
    const DType type = random_.pick(std::array{f32, f32, f64});
    const DType weights = type == f32 ? random_.pick(std::array{f32, f16, bf16}) : f64;
    const std::array layouts = {Layout::c, Layout::c, Layout::fortran, Layout::fortran,
                                Layout::step2};
    const Ints rows_vary = random_.one_in(5) ? Ints{0, -1} : Ints{};
    const Ints columns_vary = random_.one_in(5) ? Ints{-1, 1} : Ints{};
    check_in_family(spelled_out(
        {.text = random_.pick(
             std::array{"a @ b", "relu(a @ b + c)", "argmin(c - a @ b, 1)",
                        "sum((a[..., None] - b) ** 2, 1)", "max(a[..., None] + b, 1)",
                        "s = a @ b; s - max(s, 1, True), sum(abs(a[..., None] - b), 1)"}),
         .inputs = {{"a", random_.whole(type, {m, k}, -9, 9), random_.pick(layouts), rows_vary},
                    {"b", random_.whole(weights, {k, n}, -9, 9), random_.pick(layouts),
                     columns_vary},
                    {"c", random_.whole(type, {n}, -9, 9), Layout::c,
                     columns_vary.empty() ? Ints{} : Ints{1}}},
         .output_layout = random_.pick(layouts)}));
  }
}

TEST_P(RegisterTiles, TakeRowsInBlocksAndSumsInRuns) {
  check_in_family(spelled_out(
      {"a @ b",
       {{"a", random_.whole(f32, {410, 9}, -9, 9)}, {"b", random_.whole(f32, {9, 20}, -9, 9)}}}));
  check_in_family(spelled_out({"a @ b",
                               {{"a", random_.whole(f32, {9, 2501}, -9, 9)},
                                {"b", random_.whole(f32, {2501, 17}, -9, 9)}}}));
  check_in_family(spelled_out({"a @ b",
                               {{"a", random_.whole(f32, {3, 2, 13, 16}, -9, 9)},
                                {"b", random_.whole(f32, {3, 1, 16, 24}, -9, 9)}}}));
  check_in_family(spelled_out({.text = "a @ b + c",
                               .inputs = {{"a", random_.whole(f32, {20, 20}, -9, 9)},
                                          {"b", random_.whole(f32, {20, 20}, -9, 9)},
                                          {"c", random_.whole(f32, {20, 20}, -9, 9)}},
                               .stored_over = {"c"}}));
}

TEST_P(RegisterTiles, StreamAWideOperandPastFewRows) {
  for (int round = 0; round < (is_slow() ? 2 : 6); ++round) {
    const std::int64_t m = random_.pick(std::array{2, 3, 5, 7});
    const std::int64_t k = random_.pick(std::array{256, 259});
    const std::int64_t n = random_.pick(std::array{264, 277});
    check_in_family(spelled_out(
        {.text = random_.pick(std::array{"a @ b", "max(a @ b, 1)", "a = abs(a) + 1; a @ b",
                                         "max(a[..., None] + b, 1)"}),
         .inputs = {{"a", random_.whole(f32, {m, k}, -9, 9)},
                    {"b", random_.whole(random_.pick(std::array{f32, f16}), {k, n}, -9, 9),
                     random_.pick(std::array{Layout::c, Layout::c, Layout::fortran})}}}));
  }
}

TEST_P(RegisterTiles, TakeALongSumInBlocks) {
  check_in_family({"sum(a[..., None] * a[:, None], 0), sum(a, 0)",
                   {{"a", random_.whole(f32, {4100, 9}, -9, 9)}}});
  check_in_family({"sum(a[..., None] * a[..., None, :], (0, 1))",
                   {{"a", random_.whole(f32, {300, 7, 17}, -9, 9), Layout::step2}}});
  check_in_family({"sum(a[..., None] * a[..., None, :], (0, 1))",
                   {{"a", random_.whole(f64, {3, 1500, 8}, -9, 9), Layout::step2}}});
}

TEST_P(RegisterTiles, ConvolveWithAnyPadding) {
  for (const std::string mode : {"constant", "reflect"}) {
    const std::string windows =
        "sliding_window_view(pad(x, ((1, 1), (2, 0), (0, 0)), '" + mode + "'), (3, 3), (0, 1))";
    for (const Layout layout : {Layout::c, Layout::fortran}) {
      check_in_family({"sum(" + windows + "[:, ::2, ..., None] * w, (2, 3, 4))",
                       {{"x", random_.whole(f32, {19, 9, 5}, -9, 9), layout},
                        {"w", random_.whole(f32, {5, 3, 3, 20}, -9, 9), layout}}});
    }
  }
}

TEST_P(RegisterTiles, FeedOtherReductions) {
  for (const char* text : {"sum(s)", "max(s), sum(s, 1)", "s - max(s, 1, True), sum(s, 0)"}) {
    check_in_family(
        {"s = sum(abs(a[:, None] - b), -1); " + std::string(text),
         {{"a", random_.whole(f32, {203, 8}, -2, 3)}, {"b", random_.whole(f32, {190, 8}, -2, 3)}}});
  }
}

TEST_P(RegisterTiles, LeaveAloneASumWhoseTermsAreReducedAgain) {
  check({"p = a[:, None] * b; min(p - sum(p, 2, True))",
         {{"a", random_.whole(f32, {200, 8}, -2, 3)}, {"b", random_.whole(f32, {200, 8}, -2, 3)}}});
}

TEST_P(RegisterTiles, KeepTheErrorOfALongProductSmall) {
  // Equal terms all round the same way. In one chain, these would be off by thousands of units.
  check_in_family(spelled_out(
      {"a @ b",
       {{"a", filled(f32, {3, 30'000}, rounded(0.1L, f32))}, {"b", filled(f32, {30'000, 8}, 1)}},
       256}));
}

TEST(RegisterTile, FormsHoweverAProductIsSpelled) {
  if (!why_unusable(Target::avx2).empty()) GTEST_SKIP();
  const std::vector<Argument> matrices = {View(f32, {100, 200}), View(f32, {200, 300})};
  for (const char* text :
       {"a @ b", "einsum('ik,kj', a, b)", "sum(a[..., None] * b, 1)", "gelu(a @ relu(b))"}) {
    EXPECT_THAT(dump(text, matrices), HasSubstr("register tile")) << text;
  }
}

TEST(RegisterTile, FetchesTheNextStripOfALargeOperand) {
  const auto plan = [](std::int64_t columns) {
    return dump("q @ x.T", {View(f32, {32, 128}), View(f32, {columns, 128})});
  };
  EXPECT_THAT(plan(50'000), HasSubstr("prefetch x["));
  EXPECT_THAT(plan(64), Not(HasSubstr("prefetch x[")));
}

TEST(RegisterTile, FormsForEachProductOfAProgram) {
  if (!why_unusable(Target::avx2).empty()) GTEST_SKIP();
  const View matrix(f32, {512, 512});
  for (const char* text :
       {"layer_norm(a @ b) @ b", "a @ b + b @ a", "sum(a @ b), a.T @ b", "y = a @ b; y, exp(y) @ a",
        "softmax(a @ b).T @ tanh(a)", "grad(sum(tanh(a @ b)), b)"}) {
    const std::string plan = dump(text, {matrix, matrix});
    const std::size_t first = plan.find("register tile");
    EXPECT_NE(first, plan.rfind("register tile")) << text << "\n" << plan;
  }
}

}  // namespace
}  // namespace kiln::test
