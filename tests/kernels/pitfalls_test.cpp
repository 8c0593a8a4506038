// Kinds of fault that users have met in other kernel libraries.

#include <fmt/core.h>

#include <cmath>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Pitfalls);

/// The values over and over, so that each meets several lanes and a tail.
Tensor cycled(DType type, std::initializer_list<Real> values) {
  const Tensor once = {type, {std::ssize(values)}, values};
  return reshape(cast(broadcast_to(once, {7, once.shape[0]}), type), {-1});
}

TEST_P(Pitfalls, NanInAnyLaneWins) {
  for (const DType type : kFloatTypes) {
    Tensor x = random_.whole(type, {70, 70}, -9, 9);
    for (std::size_t at = 0; at < x.values.size(); at += 71) x.values[at] = std::nanl("");
    check({"max(x, 0), min(x, 1), argmax(x, 1), argmin(x, 0), argmax(x[1:]), relu(x)", {{"x", x}}});
  }
}

TEST_P(Pitfalls, UnusedLanesTakeNoPart) {
  for (const DType type : kTypes) {
    const std::vector<Input> inputs = {{"low", random_.whole(type, {3, 21}, -90, -3)},
                                       {"high", random_.whole(type, {3, 21}, 3, 90)}};
    check_in_family({"max(low, 1), argmax(low), min(high, 1), argmin(high), all(high, 1)", inputs});
  }
  check({"sum(exp(x), -1), prod(x + 1, -1), sum(1 / (x + 1))", {{"x", filled(f32, {3, 19}, 0)}}});
}

TEST_P(Pitfalls, RowsThatAreAllAtTheTypesEndHaveAPosition) {
  check({"argmax(x, -1), argmin(-x, 0), argmax(i), argmin(u)",
         {{"x", filled(f32, {2, 41}, -HUGE_VALL)},
          {"i", filled(i32, {41}, lowest(i32))},
          {"u", filled(u8, {300}, 255)}}});
}

TEST_P(Pitfalls, APositionOutgrowsANarrowType) {
  for (const DType type : {boolean, i8, f16}) {
    Tensor x = filled(type, {70'001}, 0);
    x.values[69'999] = 1;
    check_in_family({"argmax(x), sum(x == 0)", {{"x", x}}});
  }
}

TEST_P(Pitfalls, MomentsOfLargeValuesDoNotCancel) {
  check({"var(x), layer_norm(x)", {{"x", random_.whole(f32, {2, 128}, 30000, 30005)}}, 64, 1});
}

TEST_P(Pitfalls, SumsDoNotStall) {
  const std::int64_t count = emulator().empty() ? (1 << 24) + (1 << 20) : 1 << 16;
  const Array ones(filled(f32, {2}, 1));
  const Array sums(filled(f32, {2}, 0));
  compiled("sum(x, axis=0)")(View(ones.data(), f32, {count, 2}, {0, 4}), sums.view());
  EXPECT_EQ(difference(sums.read(), filled(f32, {2}, Real(count)), {}), "");
  check({"sum(b, 0), mean(h)", {{"b", filled(bf16, {768, 3}, 1)}, {"h", filled(f16, {40}, 6000)}}});
  check({"sum(x, 0), sum(x)", {{"x", filled(f32, {30'000, 3}, 0.1F)}}, 16});
}

TEST_P(Pitfalls, ActivationsReachTheirLimits) {
  for (const DType type : {f32, f64}) {
    check({"gelu(x), gelu_tanh(x), silu(x), softplus(x), sigmoid(x), tanh(x), elu(x)",
           {{"x", cycled(type, {HUGE_VALL, -HUGE_VALL, 3e38, -3e38, 40, -40, std::nanl("")})}},
           8,
           4});
  }
  check({"all(abs(tanh(x)) <= 1), all(abs(erf(x)) <= 1), all(sigmoid(x * 2) <= 1)",
         {{"x", random_.uniform(f32, {9001}, -12, 12)}}});
}

TEST_P(Pitfalls, AnyByteButZeroIsTrue) {
  Tensor x = cycled(u8, {2, 1, 128, 255, 0, 64});
  x.type = boolean;
  check({"sum(x), all(x[:4]), ~x, x, x & flip(x), x == flip(x), x.astype(f32), argmax(x), max(x)",
         {{"x", x}}});
}

TEST_P(Pitfalls, SoftmaxOfAwkwardRows) {
  Tensor x = random_.whole(f32, {7, 70}, -3, 3);
  const auto row = [&](std::size_t at) { return std::span(x.values).subspan(70 * at, 70); };
  std::ranges::fill(row(0).first(67), -HUGE_VALL);
  std::ranges::fill(row(1).last(67), -HUGE_VALL);
  std::ranges::fill(row(2), -HUGE_VALL);
  row(3).back() = HUGE_VALL;
  row(4).back() = std::nanl("");
  std::ranges::fill(row(5), 3e9F);
  for (const Layout layout : {Layout::c, Layout::fortran}) {
    check({"softmax(x), log_softmax(x), logsumexp(x, -1)", {{"x", x, layout}}, 16, 1});
  }
}

TEST_P(Pitfalls, EveryPassRoundsAlike) {
  const std::vector<Input> inputs = {{"x", random_.uniform(f32, {3, 19}, 1, 3)}};
  const char* hardmax = "(x == max(x, -1, True)).astype(f32)";
  check({.text = "softmax(x * 1.2345e12)", .inputs = inputs, .same_as = hardmax});
  const Kernel fast = compile("softmax(x * 1.2345e12)", {GetParam(), 1, Accuracy::fast});
  EXPECT_EQ(difference(run(fast, inputs)[0], run(compiled(hardmax), inputs)[0], {"", {}, 256, 1}),
            "");
}

TEST_P(Pitfalls, PassesMayNestTheSameShortLoopsInEitherOrder) {
  for (const Ints& shape : {Ints{16, 3}, {8, 2}, {32, 2}, {3, 16}, {2, 2, 8}}) {
    for (const Layout layout : {Layout::c, Layout::fortran}) {
      check_in_family({"y = rms_norm(x, 1); sum(y - mean(y), 1)",
                       {{"x", random_.uniform(f32, shape, -2, 2), layout}},
                       64,
                       4});
    }
  }
}

TEST_P(Pitfalls, HugeAnglesAndSubnormalResults) {
  check({"cos(x), sin(x)", {{"x", cycled(f32, {3e5, 7e6, 5e8, 1e20, -3e38})}}, 5});
  check({"exp(x)", {{"x", cycled(f32, {-88, -95, -102, -110, 88.7, 88.8})}}, 2});
}

TEST_P(Pitfalls, NanStaysNanWhenNarrowed) {
  check({"x = bitcast(bits, f32); x.astype(bf16), x.astype(f16)",
         {{"bits", cycled(u32, {0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x3F808000, 0x3F818000})}}});
}

}  // namespace
}  // namespace kiln::test
