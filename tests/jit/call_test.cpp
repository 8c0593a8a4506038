#include <array>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Kind = Error::Kind;
using Floats = std::vector<float>;

KILN_TEST_ON_EVERY_TARGET(Call);

TEST_P(Call, TakesViewsAndNumbersAndCompilesOncePerSignature) {
  const Kernel scale = kernel("where(keep, x * s + n, 0)");
  const Floats x = counting(6);
  Floats y(6);
  const auto before = cache_statistics().compiles;
  scale(true, View(x.data(), {2, 3}), 0.5, 1, View(y.data(), {2, 3}));
  EXPECT_EQ(y, (Floats{1, 1.5, 2, 2.5, 3, 3.5}));
  scale(false, View(x.data(), {2, 3}), 2.0F, -7L, View(y.data(), {2, 3}));
  EXPECT_EQ(y, Floats(6));
  EXPECT_EQ(cache_statistics().compiles, before + 1);
  scale(true, View(x.data() + 4, {2, 3}, {1, -2}), 2.0, 0, View(y.data(), {2, 3}));
  EXPECT_EQ(y, (Floats{8, 4, 0, 10, 6, 2}));
  EXPECT_EQ(cache_statistics().compiles, before + 2);
}

TEST_P(Call, TakesIntegersUpToTheLargestU64) {
  std::uint64_t x = 1;
  kernel("x ^ n")(View(&x, {}), UINT64_MAX, View(&x, {}));
  EXPECT_EQ(x, UINT64_MAX - 1);
}

TEST_P(Call, IgnoresStridesThatCannotMatter) {
  const Kernel twice = kernel("x + x");
  const Floats x = counting(3);
  Floats y(3);
  const auto before = cache_statistics().compiles;
  for (const int stride : {3, 0, -77}) {
    twice(View(x.data(), {1, 3}, {stride, 1}), View(y.data(), {1, 3}, {stride, 1}));
    twice(View(DType::f32, {0, 3}, {stride, stride}), View(DType::f32, {0, 3}, {stride, 0}));
  }
  EXPECT_EQ(y, (Floats{0, 2, 4}));
  EXPECT_EQ(cache_statistics().compiles, before + 2);
}

TEST_P(Call, OutputsMayOverlapInputsInAnyWay) {
  constexpr int kSide = 150;
  const Kernel next = kernel("x + 1", 3);
  struct Placement {
    int offset, row, column;
  };
  constexpr int kLast = kSide * kSide - 1;
  for (const Placement in : {Placement{0, kSide, 1},
                             {1, kSide, 1},
                             {0, 1, kSide},
                             {kLast, -kSide, -1},
                             {5, 0, 1},
                             {0, 2 * kSide, 2}}) {
    for (const Placement out : {Placement{0, kSide, 1}, {3, kSide, 1}, {1, 2 * kSide, 2}}) {
      Floats memory = counting(2 * kSide * kSide + 8);
      Floats want = memory;
      for (int i = 0; i < kSide; ++i) {
        for (int j = 0; j < kSide; ++j) {
          want[out.offset + i * out.row + j * out.column] =
              memory[in.offset + i * in.row + j * in.column] + 1;
        }
      }
      next(View(&memory[in.offset], {kSide, kSide}, {in.row, in.column}),
           View(&memory[out.offset], {kSide, kSide}, {out.row, out.column}));
      EXPECT_TRUE(memory == want) << in.offset << ' ' << in.row << ' ' << out.offset;
    }
  }
}

TEST_P(Call, AnOutputThatIsItsInputIsCopiedIfThePlanNeedsThat) {
  Floats x = counting(1000);
  const View view(x.data(), {1000});
  kernel("x + x[::-1]")(view, view);
  EXPECT_EQ(x, Floats(1000, 999));
}

TEST_P(Call, WritesInterleavedFields) {
  const Floats x = counting(3);
  Floats pairs(6);
  kernel("x + 1, -x")(View(x.data(), {3}), View(&pairs[0], {3}, {2}), View(&pairs[1], {3}, {2}));
  EXPECT_EQ(pairs, (Floats{1, 0, 2, -1, 3, -2}));
}

TEST_P(Call, ACachedCallTakesNoLockAndAllocatesNothing) {
  const Kernel norm = kernel("layer_norm(x) * s", 4);
  Floats x = counting(32);
  const auto calls = [&] {
    for (const int rows : {1, 2}) norm(View(x.data(), {rows, 16}), 2.0, View(x.data(), {rows, 16}));
  };
  calls();
  EXPECT_GT(probe().allocations, 0);
  EXPECT_GT(probe().locks, 0);
  probe() = {};
  calls();
  EXPECT_EQ(probe().allocations + probe().locks + probe().thread_starts, 0);
}

TEST_P(Call, ReportsAnIndexOutOfRangeFromAnyThread) {
  const Kernel look_up = kernel("exp(x[i])", 3);
  const Floats x(4);
  Floats y(300'000);
  for (const std::size_t bad : {std::size_t{0}, y.size() - 1}) {
    std::vector<int> i(y.size());
    i[bad] = 4;
    EXPECT_TRUE(refuses(
        [&] {
          look_up(View(x.data(), {4}), View(i.data(), {i.size()}), View(y.data(), {y.size()}));
        },
        Kind::index, "out of range"));
  }
}

TEST(Refusal, NamesTheCauseAndWritesNothing) {
  Floats memory = counting(64);
  float* data = memory.data();
  const View x(data, {3, 4});
  const View y(data + 16, {3, 4});
  const View z(data + 32, {3, 4});
  const std::int64_t huge = std::int64_t{1} << 40;
  const struct {
    std::vector<Argument> arguments;
    Kind kind;
    const char* words;
  } cases[] = {
      {{}, Kind::type, "1 input (x)"},
      {{x, y}, Kind::type, "2 results, but was given 1 output"},
      {{x, y, z, z}, Kind::type, "3 outputs"},
      {{x, y, 1.0}, Kind::type, "output 1 is a number"},
      {{x, View(data + 16, DType::i32, {3, 4}), z}, Kind::type, "i32, but the result is f32"},
      {{x, y, View(data + 32, {4, 3})}, Kind::value, "shape 4x3, but the result has shape 3x4"},
      {{x, y, z.with_data(static_cast<const float*>(data + 32))}, Kind::value, "read-only"},
      {{x, y, View(data + 32, {3, 4}, {0, 1})}, Kind::value, "overlap itself"},
      {{x, y, View(data + 32, {3, 4}, {3, 1})}, Kind::value, "overlap itself"},
      {{x, y, y}, Kind::value, "output 0 and output 1 may overlap"},
      {{x, y, y.with_data(data + 27)}, Kind::value, "output 0 and output 1 may overlap"},
      {{View(DType::f32, {3, 4}), y, z}, Kind::value, "input x has a null"},
      {{x, y, View(DType::f32, {3, 4})}, Kind::value, "output 1 has a null"},
      {{View(data, {-3, 4}), y, z}, Kind::value, "negative"},
      {{View(data, {huge, huge}, {0, 0}), y, z}, Kind::limit, "too large"},
      {{View(data, DType::f32, {3, 4}, {INT64_MIN, 4}), y, z}, Kind::limit, "too large"},
  };
  const Kernel two = compile("x + 1, x * 2");
  Floats elsewhere(32);
  two(x, y.with_data(&elsewhere[0]), z.with_data(&elsewhere[16]));  // So that there is code to hit.
  for (const auto& test : cases) {
    EXPECT_TRUE(refuses([&] { two.call(test.arguments); }, test.kind, test.words)) << test.words;
  }
  EXPECT_EQ(memory, counting(64));
}

TEST(Refusal, OfANumberOutOfRange) {
  std::uint8_t byte = 1;
  const View view(&byte, {});
  const Kernel add = compile("x + n");
  add(view, 2, view);
  EXPECT_TRUE(refuses([&] { add(view, 300, view); }, Kind::value, "300"));
  EXPECT_EQ(byte, 3);
}

TEST(Refusal, OfAMalformedView) {
  const std::int64_t huge = std::int64_t{1} << 62;
  float x = 0;
  EXPECT_TRUE(refuses([&] { View(&x, std::vector<int>(9, 1)); }, Kind::limit, "8 axes"));
  EXPECT_TRUE(refuses([&] { View(&x, {2, 2}, {1}); }, Kind::value, "one stride"));
  EXPECT_TRUE(refuses([&] { View(&x, {huge, 4}); }, Kind::limit, "too large"));
  EXPECT_TRUE(refuses([&] { View(&x, {2}, {huge}); }, Kind::limit, "too large"));
  EXPECT_TRUE(refuses([&] { (void)View(&x, {1}).dynamic(1); }, Kind::index, "axis"));
  EXPECT_TRUE(refuses([&] { (void)View(&x, {1}).dynamic(0, 16); }, Kind::limit, "symbol"));
}

TEST(Jit, TracesOncePerSignatureAndTakesEveryFormOfResult) {
  int traces = 0;
  const Kernel both = jit([&](const Expr& a, auto b) {
    ++traces;
    return std::pair(a + b, a * b);
  });
  const Floats x = counting(3);
  Floats sum(3);
  Floats product(3);
  const std::array<Argument, 2> inputs = {View(x.data(), {3}), 4};
  const std::vector<View> results = both.results(inputs);
  both(inputs[0], inputs[1], results[0].with_data(sum.data()),
       results[1].with_data(product.data()));
  EXPECT_EQ(sum, (Floats{4, 5, 6}));
  EXPECT_EQ(product, (Floats{0, 4, 8}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(both.input_names()[1], "arg1");

  const auto one = std::span(inputs).first(1);
  EXPECT_EQ(jit([](Expr a) { return -a; }).results(one).size(), 1U);
  EXPECT_EQ(jit([](Expr a) { return std::array{a, -a}; }).results(one).size(), 2U);
  EXPECT_EQ(jit([](Expr a) { return std::vector(3, -a); }).results(one).size(), 3U);
}

TEST(Jit, TheFunctionMayThrowAndMayCallKernels) {
  struct Own {};
  bool fail = true;
  const Kernel outer = jit([&](Expr x) {
    if (fail) throw Own();
    float inner = 0;
    compile("a * 3")(2.0, View(&inner, {}));
    return x + inner;
  });
  float x = 1;
  EXPECT_THROW(outer(View(&x, {}), View(&x, {})), Own);
  fail = false;
  outer(View(&x, {}), View(&x, {}));
  EXPECT_EQ(x, 7);
}

TEST(Results, FollowTheAxisOrderOfAnInputOfTheirShape) {
  const auto strides = [](const char* text, const std::vector<Argument>& inputs) {
    return compile(text).results(inputs).at(0).byte_strides();
  };
  const View fortran(DType::f32, {2, 3, 4}, {8, 16, -48});
  const View broadcast(DType::f32, {2, 3, 4}, {0, 4, 12});
  EXPECT_EQ(strides("x.astype(f64)", {fortran}), Dims(8, 16, 48));
  EXPECT_EQ(strides("b + x", {broadcast, fortran}), Dims(4, 8, 24));
  EXPECT_EQ(strides("b + 1", {broadcast}), Dims(48, 16, 4));
  EXPECT_EQ(strides("sum(x, 0)", {fortran}), Dims(16, 4));
  EXPECT_EQ(strides("-x", {View(DType::f32, {1, 5})}), Dims(20, 4));
}

TEST(CallIfBrief, DeclinesToCompileOrToRunForLong) {
  const Kernel next = compile("x + 1");
  Floats x(1 << 20);
  for (const std::size_t length : {std::size_t{4}, x.size()}) {
    x[0] = 0;
    const std::array<Argument, 2> arguments = {View(x.data(), {length}), View(x.data(), {length})};
    EXPECT_FALSE(next.call_if_brief(arguments));
    next.call(arguments);
    EXPECT_EQ(next.call_if_brief(arguments), length == 4);
    EXPECT_EQ(x[0], length == 4 ? 2 : 1);
  }
}

TEST(Dump, ShowsEachLevelWithoutDataOrAUsableTarget) {
  const Kernel relu = compile("relu(x + bias)", {.target = Target::fallback});
  const std::array<Argument, 2> inputs = {View(DType::f32, {64, 100}), View(DType::f32, {100})};
  EXPECT_NE(relu.dump(inputs, Level::graph).find("bias"), std::string::npos);
  EXPECT_NE(relu.dump(inputs, Level::plan).find("stage 0"), std::string::npos);
  EXPECT_NE(relu.dump(inputs, Level::program).find("store"), std::string::npos);
  EXPECT_TRUE(refuses([&] { (void)relu.dump(inputs); }, Kind::value, "no assembly"));
#ifdef __x86_64__
  EXPECT_NE(relu.dump(inputs, Level::assembly, Target::avx512).find("zmm"), std::string::npos);
#endif
}

TEST(Options, AreCheckedAndATargetThatCannotRunFailsOnlyWhenCalled) {
  EXPECT_TRUE(refuses([] { compile("x", {.threads = -1}); }, Kind::value, "threads is -1"));
  EXPECT_TRUE(refuses([] { parse_accuracy("exact"); }, Kind::value, "precise, fast or coarse"));
  EXPECT_EQ(parse_dtype("bf16"), DType::bf16);
  EXPECT_EQ(targets().back(), Target::fallback);
  for (const Target target : {Target::avx512, Target::avx2, Target::llvm}) {
    const std::string why = why_unusable(target);
    if (why.empty()) continue;
    const Kernel unusable = compile("-x", {.target = target});
    float x = 0;
    EXPECT_TRUE(refuses([&] { unusable(View(&x, {}), View(&x, {})); }, Kind::target, why));
  }
}

}  // namespace
}  // namespace kiln::jit_test
