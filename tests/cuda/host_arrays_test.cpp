// Calls on host arrays that go to the device and back.
#include <array>
#include <cstdlib>
#include <numeric>

#include "tests/cuda/floats.hpp"
#include "tests/support/array.hpp"

namespace kiln::cuda_test {
namespace {

using test::Array;

Kernel on_card(std::string_view text) { return compile(text, {.target = Target::cuda}); }

TEST(HostArrays, MayHaveAnyLayoutAndKeepTheirGaps) {
  test::Random random(1);
  const test::Ints shape = {3, 5, 4};
  test::Tensor x = test::filled(DType::i16, shape, 0);
  std::iota(x.values.begin(), x.values.end(), 0);
  const Kernel kernel = on_card("x * 3 - n");
  const auto array_of = [&](test::Layout layout, Array::Touches touches) {
    return Array(x.type, shape, byte_strides(layout, shape, x.type, random), touches);
  };
  const std::size_t before = bytes_in_use();
  for (std::size_t at = 0; at < test::kLayouts.size(); ++at) {
    const Array input = array_of(test::kLayouts[at], Array::Touches::end);
    const Array output =
        array_of(test::kLayouts[(at + 3) % test::kLayouts.size()], Array::Touches::start);
    input.write(x);
    kernel(input.view(), 7, output.view());
    const test::Tensor got = output.read();
    for (std::size_t i = 0; i < got.values.size(); ++i) ASSERT_EQ(got.values[i], 3.0 * i - 7) << at;
    EXPECT_TRUE(output.gaps_are_untouched()) << at;
  }
  EXPECT_EQ(bytes_in_use(), before);
}

TEST(HostArrays, TakeNoMoreMemoryThanTheyHave) {
  in_fresh_process([] {
    setenv("CUDA_STANDIN_MEMORY", "30000", 1);
    const std::vector<float> x = counting(100'000);
    std::vector<float> y(300);
    const View result(y.data(), {300});
    const Kernel kernel = on_card("max(x, 1)");
    kernel(View(x.data(), {300, 200}, {1, 1}), result);  // Windows.
    EXPECT_EQ(y, tabulated(300, [](float i) { return i + 199; }));
    kernel(View(x.data(), {300, 200}, {3, 3}), result);
    EXPECT_EQ(y, tabulated(300, [](float i) { return 3 * (i + 199); }));
    kernel(View(x.data(), {300, 200}, {300, 0}), result);  // A broadcast column.
    EXPECT_EQ(y, tabulated(300, [](float i) { return 300 * i; }));
  });
}

TEST(HostArrays, MayOverlapAndHaveDynamicAxes) {
  const Kernel kernel = on_card("x + x.shape[0]");
  const std::uint64_t before = cache_statistics().compiles;
  for (const int n : {5, 1, 64}) {
    std::vector<float> x = counting(n + 1);
    kernel(View(x.data(), {n}).dynamic(0), View(x.data() + 1, {n}));
    EXPECT_EQ(x, tabulated(n + 1, [&](float i) { return i == 0 ? 0 : i - 1 + n; }));
  }
  EXPECT_EQ(cache_statistics().compiles - before, 1);
}

TEST(HostArrays, AreCheckedAsOnTheCpu) {
  using enum Error::Kind;
  std::vector<float> x = counting(8);
  const View view(x.data(), {8});
  std::int8_t byte = 0;
  EXPECT_TRUE(refuses([&] { on_card("x, -x")(view, view, view); }, value, "may overlap"));
  EXPECT_TRUE(refuses([&] { on_card("x")(View(DType::f32, {8}), view); }, value, "null data"));
  EXPECT_TRUE(refuses([&] { on_card("x + n")(View(&byte, {}), 300, View(&byte, {})); }, value,
                      "does not fit"));
  EXPECT_TRUE(refuses([&] { on_card("x[x.astype(i32) + 1]")(view, view); }, index, "out of range"));
  const std::array<Argument, 2> arguments = {view, view};
  EXPECT_TRUE(refuses([&] { std::ignore = on_card("-x").prepare(arguments); }, value,
                      "cannot copy host arrays"));
  const Kernel negate = on_card("-x");
  EXPECT_GT(negate.estimate(arguments).count(), 0);
  EXPECT_FALSE(negate.call_if_brief(arguments));
  EXPECT_EQ(x, counting(8));
}

/// Few bytes and much work, with an exact result. Says how many launches that took.
std::size_t count_matches(bool offload) {
  constexpr int kLength = 1500;
  const std::vector<float> x = counting(kLength);
  std::vector<float> y(kLength);
  launches_run();
  compile("sum((x[:, None] > x).astype(f32), 1)",
          {.target = Target::fallback, .threads = 1, .offload = offload})(
      View(x.data(), {kLength}), View(y.data(), {kLength}));
  EXPECT_EQ(y, x);
  return launches_run();
}

TEST(Offload, SendsOnlyWorkThatPaysForTheTrip) {
  in_fresh_process([] {
    for (const int length : {10, 1'000'000}) {
      std::vector<float> x = counting(length);
      const View view(x.data(), {length});
      compile("x + 1", {.offload = length == 10})(view, view);
      EXPECT_EQ(x.back(), length);
    }
    EXPECT_EQ(count_matches(false), 0);
    EXPECT_FALSE(driver_has_started());
    EXPECT_GT(count_matches(true), 0);
  });
}

TEST(Offload, StaysOnTheCpuWithoutACard) {
  in_fresh_process([] {
    setenv("CUDA_STANDIN_DEVICES", "0", 1);
    EXPECT_EQ(count_matches(true), 0);
  });
}

TEST(Offload, StaysOnTheCpuWhileTheCardIsFull) {
  in_fresh_process([] {
    EXPECT_GT(count_matches(true), 0);
    setenv("CUDA_STANDIN_MEMORY", "1000", 1);
    EXPECT_EQ(count_matches(true), 0);
  });
}

}  // namespace
}  // namespace kiln::cuda_test
