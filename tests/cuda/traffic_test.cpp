// A GPU's speed cannot be measured without one, but what decides it can be counted: the 32-byte
// sectors that each warp touches, how wide its accesses are, and the launches. Each kind of loop
// nest is held to what the best known hand-written schedule for it needs.

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <iostream>
#include <kiln/kiln.hpp>

#include "tests/cuda/standin/standin.h"
#include "tests/support/card.hpp"
#include "tests/support/check.hpp"

namespace kiln::test {
namespace {

using enum DType;

struct Given {
  std::string name;
  DType type;
  Ints shape;
  std::size_t misalignment = 0;
  bool is_dynamic = false;  ///< Along its first axis.
};

/// What a schedule moves one way.
struct Flow {
  double bytes = 0;  ///< Of the large arrays, each time that they are moved.
  int width = 16;    ///< The bytes in each thread's access to those.
};

struct Schedule {
  Flow loads, stores;
  double other_bytes = 0;  ///< In whole sectors: partials, small operands, and what is half used.
  std::size_t launches = 1;
};

std::vector<CuStandinCounters> launches_of(const std::string& text,
                                           const std::vector<Given>& given) {
  const Kernel kernel = compile(text);
  std::vector<std::vector<std::byte>> memory;
  std::vector<DeviceCopy> copies;
  std::vector<Argument> arguments;
  const auto add = [&](const View& form, std::size_t misalignment) {
    const Ints shape(form.shape().begin(), form.shape().end());
    std::byte* zeros = memory.emplace_back(count_of(shape) * size_of(form.type())).data();
    arguments.emplace_back(copies.emplace_back(form.with_data(zeros), misalignment).view());
  };
  for (const std::string& name : kernel.input_names()) {
    const Given& input = *std::ranges::find(given, name, &Given::name);
    const View form(input.type, input.shape);
    add(input.is_dynamic ? form.dynamic(0) : form, input.misalignment);
  }
  for (const View& result : kernel.results(arguments)) add(result, 0);

  std::vector<CuStandinCounters> counters(4096);
  cuStandinTakeCounters(counters.data(), counters.size());
  kernel.call(arguments);
  copies.back().copy_back();
  counters.resize(cuStandinTakeCounters(counters.data(), counters.size()));
  return counters;
}

/// What the accesses of at least that width could have moved.
double capacity(const CuStandinTraffic& traffic, int width) {
  double bytes = 0;
  for (int shift = std::countr_zero(static_cast<unsigned>(width)); shift < 5; ++shift)
    bytes += static_cast<double>(32 * traffic.by_width[shift] << shift);
  return bytes;
}

void expect_traffic(const std::string& text, const std::vector<Given>& given,
                    const Schedule& best) {
  SCOPED_TRACE(text + " of " + to_string(given[0].shape));
  double sectors = 0;
  double wide_loads = 0;
  double wide_stores = 0;
  const std::vector<CuStandinCounters> launches = launches_of(text, given);
  for (const CuStandinCounters& launch : launches) {
    sectors += static_cast<double>(launch.loads.sectors + launch.stores.sectors);
    wide_loads += capacity(launch.loads, best.loads.width);
    wide_stores += capacity(launch.stores, best.stores.width);
    EXPECT_EQ(launch.atomics.bytes, 0);
  }
  const double ratio = 32 * sectors / (best.loads.bytes + best.stores.bytes + best.other_bytes);
  if (setting("KILN_TEST_VERBOSE", 0) != 0) {
    std::cout << ratio << " in " << launches.size() << ": " << text << " of "
              << to_string(given[0].shape) << '\n';
  }
  EXPECT_LE(ratio, 1.1);
  // The ends of rows may go element by element.
  EXPECT_GE(wide_loads, 0.99 * best.loads.bytes);
  EXPECT_GE(wide_stores, 0.99 * best.stores.bytes);
  EXPECT_LE(launches.size(), best.launches);
}

std::vector<Given> floats(const Ints& shape) { return {{"x", f32, shape}}; }
double bytes_of(const Ints& shape, int size = 4) {
  return static_cast<double>(count_of(shape) * size);
}

TEST(Traffic, MapsMoveSixteenBytesOfTheirWidestType) {
  const Ints flat = {200'004};
  const double bytes = bytes_of(flat);
  expect_traffic("relu(x)", floats(flat), {{bytes}, {bytes}});
  expect_traffic("relu(x)", {{"x", f32, {200'003}, 0, true}}, {{bytes}, {bytes}});
  expect_traffic("silu(g) * u", {{"g", bf16, flat}, {"u", bf16, flat}}, {{bytes}, {bytes / 2}});
  expect_traffic("log(x) * erf(x)", {{"x", f64, {50'001}}}, {{bytes / 2}, {bytes / 2}});
  expect_traffic("round(x * 40).astype(i8)", floats(flat), {{bytes}, {bytes / 4, 4}});

  const Ints rows = {64, 3072};
  expect_traffic("gelu_tanh(x + b)", {{"x", f32, rows}, {"b", f32, {3072}}},
                 {{2 * bytes_of(rows)}, {bytes_of(rows)}});
  const Ints heads = {32, 32, 128};
  expect_traffic(
      "a = x[..., :64]; b = x[..., 64:]; concatenate([a * c - b * s, a * s + b * c], axis=-1)",
      {{"x", f32, heads}, {"c", f32, {32, 1, 64}}, {"s", f32, {32, 1, 64}}},
      {{bytes_of(heads)}, {bytes_of(heads)}, bytes_of(heads) / 2});
  const Ints pixels = {240, 320, 3};
  expect_traffic("(x.astype(f32) - m) * s", {{"x", u8, pixels}, {"m", f32, {3}}, {"s", f32, {3}}},
                 {{bytes_of(pixels, 1), 4}, {bytes_of(pixels)}, bytes_of(pixels) / 8});
}

TEST(Traffic, MapsThatCannotUseVectorsStayDense) {
  const double bytes = bytes_of({200'000});
  // Each warp's 128 bytes of the input touch five sectors.
  expect_traffic("relu(x)", {{"x", f32, {200'000}, 4}}, {{bytes, 4}, {bytes, 4}, bytes / 4});
  expect_traffic("x[::-1] + 1", floats({200'000}), {{bytes, 4}, {bytes, 4}});
}

TEST(Traffic, OperandsThatDisagreeMoveAsTiles) {
  const Ints square = {1000, 1000};
  expect_traffic("x + y.T", {{"x", f32, square}, {"y", f32, square}},
                 {{2 * bytes_of(square), 4}, {bytes_of(square), 4}});
}

TEST(Traffic, ARowIsReadOnce) {
  for (const std::int64_t length : {2, 3, 4, 7, 10, 21, 32, 48, 49, 128, 768, 1000, 8192, 32768}) {
    const Ints shape = {std::max<std::int64_t>(131072 / length, 2), length};
    const Flow flow{bytes_of(shape), length < 4 ? 4 : 16};
    expect_traffic("softmax(x)", floats(shape), {flow, flow});
  }
  const Ints rows = {128, 768};
  expect_traffic("layer_norm(x)", floats(rows), {{bytes_of(rows)}, {bytes_of(rows)}});
  expect_traffic("rms_norm(x) * w", {{"x", bf16, {32, 4096}, 0, true}, {"w", bf16, {4096}}},
                 {{bytes_of({32, 4096})}, {bytes_of({32, 4096}, 2)}});
}

TEST(Traffic, AnOddRowThatFillsTheRegistersIsReadOnceInWideAccesses) {
  for (const Ints& shape : {Ints{9, 12'289}, {64, 50'257}})
    expect_traffic("softmax(x)", floats(shape), {{bytes_of(shape)}, {bytes_of(shape)}});
}

TEST(Traffic, LongerRowsAreReadTwiceInTwoLaunches) {
  for (const Ints& shape : {Ints{2, 131'072}, {1, 1'048'576}, {5, 50'257}}) {
    for (const char* text : {"softmax(x)", "layer_norm(x)"})
      expect_traffic(text, floats(shape), {{2 * bytes_of(shape)}, {bytes_of(shape)}, 0, 2});
  }
}

TEST(Traffic, ReductionsAlongRows) {
  for (const std::int64_t length : {3, 16, 128, 1000, 8192, 20'001}) {
    const Ints shape = {262'144 / length, length};
    // Each warp writes the results of its rows, in a sector at least.
    const double results =
        std::clamp(static_cast<double>(length) / 8, 4.0, 32.0) * static_cast<double>(shape[0]);
    expect_traffic("sum(x * x, 1)", floats(shape),
                   {{bytes_of(shape), length < 4 ? 4 : 16}, {}, results});
  }
}

TEST(Traffic, AFewLongRowsAreReducedInPieces) {
  expect_traffic("sum(x)", floats({1'000'000}), {{4e6}, {}, 0, 2});
  expect_traffic("argmax(x, 1)", floats({8, 50'257}), {{bytes_of({8, 50'257})}, {}, 0, 2});
}

TEST(Traffic, ReductionsDownColumns) {
  for (const Ints& shape : {Ints{1024, 1000}, {131'072, 4}, {8192, 64}}) {
    // Every 128 rows have a row of partials, which is written and read.
    const double partials = shape[1] < 128 ? 0 : 2 * bytes_of(shape) / 128;
    expect_traffic("sum(x, 0)", floats(shape), {{bytes_of(shape)}, {}, partials, 2});
  }
  expect_traffic("sum(x, 0)", floats({16, 65'536}),
                 {{bytes_of({16, 65'536})}, {bytes_of({65'536}), 4}});
}

TEST(Traffic, AShortOuterAxisStaysInRegisters) {
  const Ints shape = {2, 21, 64, 64};
  expect_traffic("log_softmax(x, 1)", floats(shape), {{bytes_of(shape), 4}, {bytes_of(shape), 4}});
}

TEST(Traffic, ColumnSumsBesideRowWorkStayInRegisters) {
  const Ints rows = {4224, 256};
  const double partials = 2 * bytes_of({1056, 256});
  expect_traffic(
      "h = (x - mu) * r; g = dy * w;"
      "dx = r * (g - mean(g, -1, True) - h * mean(g * h, -1, True)); dx, sum(dy * h, 0), sum(dy, "
      "0)",
      {{"x", f32, rows},
       {"dy", f32, rows},
       {"w", f32, {256}},
       {"mu", f32, {4224, 1}},
       {"r", f32, {4224, 1}}},
      {{2 * bytes_of(rows)},
       {bytes_of(rows)},
       (2 * partials) + bytes_of({1056, 256}) + (2 * 32 * 4224),
       2});
}

TEST(Traffic, MeanAndVarianceTakeOnePass) {
  const std::string text = "mean(x, (0, 2, 3)), var(x, (0, 2, 3))";
  expect_traffic(text, floats({8, 64, 28, 28}), {{bytes_of({8, 64, 28, 28})}, {}});
  expect_traffic(text, floats({160, 4, 28, 28}), {{bytes_of({160, 4, 28, 28})}, {}, 0, 2});
  expect_traffic("m = mean(x); m, mean((x - m) ** 2)", floats({500'000}), {{2e6}, {}, 0, 2});
  // Every 128 rows write and read 20 bytes of partials a column, and 8 warps read the first row.
  const Ints tall = {2048, 256};
  expect_traffic("std(x, 0)", floats(tall),
                 {{bytes_of(tall)}, {}, bytes_of(tall) * (10 + 8) / 128, 2});
}

TEST(Traffic, NoThreadIsLeftWithMuchOfTheWork) {
  const auto expect_even = [](const std::string& text, const std::vector<Given>& given) {
    for (const CuStandinCounters& launch : launches_of(text, given))
      EXPECT_LE(32 * launch.warp_instructions / launch.threads, 2500) << text;
  };
  expect_even("mean(take_along_axis(log_softmax(x), i, 1))",
              {{"x", f32, {256, 1000}}, {"i", i64, {256, 1}}});
  expect_even("sum(x, 0), sum(x, 1)", floats({100'000, 4}));
  expect_even("sum(x, (0, 2))", floats({300, 130, 7}));
  expect_even("layer_norm(x, (0, 2))", floats({64, 2, 3136}));
}

}  // namespace
}  // namespace kiln::test
