#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Layouts);

TEST_P(Layouts, EveryKindOfStrideInAndOut) {
  for (const Ints& shape : {Ints{67}, {33, 70}, {100, 3}, {5, 1, 19}, {3, 4, 5, 17}}) {
    const Tensor x = random_.uniform(f32, shape, -1, 1);
    const Tensor y = random_.uniform(f32, shape, -1, 1);
    for (const Layout layout : kLayouts) {
      check_in_family({"x * 2 + y", {{"x", x, layout}, {"y", y}}});
      check_in_family({.text = "x - y", .inputs = {{"x", x}, {"y", y}}, .output_layout = layout});
      check_in_family({.text = "x * 2 + y",
                       .inputs = {{"x", x, layout}, {"y", y, layout}},
                       .stored_over = {"y"}});
    }
  }
}

TEST_P(Layouts, EveryTypeIsCopiedFromAndToEveryLayout) {
  for (const DType type : kTypes) {
    const Tensor x = random_.whole(type, {21, 43}, -100, 100);
    for (const Layout layout : kLayouts) {
      check_in_family({"x", {{"x", x, layout}}});
      check_in_family({.text = "x", .inputs = {{"x", x}}, .output_layout = layout});
    }
  }
}

TEST_P(Layouts, EveryPatternOfBroadcasting) {
  for (const Ints& shape : {Ints{7, 19}, {50, 3}, {4, 5, 33}, {2, 3, 4, 5, 9}}) {
    for (unsigned kept = 0; kept < 1U << shape.size(); ++kept) {
      Ints other = shape;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if ((kept >> axis & 1U) == 0) other[axis] = 1;
      }
      check_in_family(
          {"y - x",
           {{"x", random_.uniform(f32, shape, -1, 1)}, {"y", random_.uniform(f32, other, -1, 1)}}});
    }
  }
}

TEST_P(Layouts, ShortRowsOfEveryLength) {
  for (std::int64_t length = 2; length <= 18; ++length) {
    check_in_family({"(q - m) * 0.5",
                     {{"q", random_.whole(u8, {53, length}, 0, 256)},
                      {"m", random_.uniform(f32, {length}, 100, 130)}}});
  }
}

TEST_P(Layouts, RanksZeroAndEightAndEmptyArrays) {
  const Tensor cube = random_.uniform(f32, Ints(8, 3), -1, 1);
  check({"x + y.T", {{"x", cube}, {"y", cube}}});
  check({"x + 1, x, 2, 0.5", {{"x", filled(f32, {}, 3)}}});
  check({"x + y, x, y", {{"x", filled(f32, {3, 0, 5}, 1)}, {"y", filled(f32, {5}, 2)}}});
}

TEST_P(Layouts, ResultsMayBeStoredOverInputs) {
  for (const Ints& shape : {Ints{50, 50}, {200, 200}}) {
    const std::vector<Input> inputs = {{"x", random_.whole(f32, shape, -9, 9)},
                                       {"y", random_.whole(f32, shape, -9, 9)}};
    for (const char* text :
         {"y, x", "x + y, x - y", "x.T, y", "flip(x), y - y[0]", "x - max(x), y + sum(x, 0)",
          "x - sum(y, 1, True), x * max(x, 1, True)", "x.astype(f32) * 2, x + y"}) {
      check_in_family({.text = text, .inputs = inputs, .stored_over = {"x", "y"}});
    }
    check({.text = "e = exp(x - max(x, -1, True)); e, sum(e * x, -1) * 0 + sum(e, -1)",
           .inputs = inputs,
           .ulps = 32,
           .stored_over = {"x"}});
    check(
        {.text = "softmax(y) + x", .inputs = inputs, .ulps = 32, .floor = 1, .stored_over = {"x"}});
  }
}

TEST_P(Layouts, AnOutputMayOverlapAnInputInAnyWay) {
  constexpr std::int64_t kLength = 1000;
  const Tensor x = random_.whole(f32, {kLength}, -99, 99);
  const Kernel kernel = compiled("x * 2");
  for (const auto& [shift, step] : {std::pair(1, 1), {-1, 1}, {37, 1}, {899, -1}}) {
    const Array memory(x);
    float* input = reinterpret_cast<float*>(memory.data()) + 1;
    kernel(View(input, {900}), View(input + shift, {900}, {step}));
    Tensor want = x;
    for (int i = 0; i < 900; ++i)
      want.values.begin()[1 + shift + (i * step)] = 2 * x.values.begin()[1 + i];
    EXPECT_EQ(difference(memory.read(), want, {}), "") << "shift " << shift;
  }
}

TEST_P(Layouts, DynamicAxesOfAnyLength) {
  for (const std::int64_t length : {1, 2, 7, 8, 33, 130, 700}) {
    for (const Layout layout : {Layout::c, Layout::padded, Layout::fortran}) {
      const std::vector<Input> inputs = {
          {"x", random_.whole(f32, {5, length}, -9, 9), layout, {-1, 0}},
          {"v", random_.whole(f16, {length, 6}, -9, 9), layout, {0, -1}},
          {"i", random_.whole(i32, {5, 1}, -length, length)}};
      check_in_family({"x * 2 + arange(x.shape[1]), sum(x, 1), argmax(x, 1), max(x, 0)", inputs});
      check_in_family({"sum(x[..., None] * v, 1), x[1:3].T, take_along_axis(x, i, 1)", inputs});
      check_in_family({"v.reshape(-1, 2, 3), concatenate([x, -x]), x / x.shape[1]", inputs});
      check_in_family({"softmax(x), layer_norm(x), mean(v, 0), var(x)", inputs, 64, 1});
    }
  }
}

}  // namespace
}  // namespace kiln::test
