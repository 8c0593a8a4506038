#include <kiln/kiln.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

#include "tests/jit/harness.hpp"

// The endless calls here would take hours, so one that ignores its flag runs into the time limit.
namespace kiln::jit_test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Stop);

constexpr std::int64_t kHuge = std::int64_t{1} << 46;
constexpr float kOne = 1;

/// Sets a flag once the call under test has had the time to begin.
class Alarm {
 public:
  std::atomic<bool> flag = false;

 private:
  std::jthread thread_{[this] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    flag = true;
  }};
};

View ones(const Dims& shape) {
  Dims strides = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = 0;
  return {&kOne, shape, strides};
}

TEST_P(Stop, EndsAnEndlessCall) {
  constexpr std::int64_t kLong = 1 << 12;
  const std::vector<float> row = random_floats(kLong);
  const std::array<std::pair<const char*, View>, 7> cases = {{
      {"sum(sin(x))", ones({kHuge})},
      {"max(x, 1)", ones({3, kHuge}).dynamic(1)},
      {"argmax(x, 0)", View(row.data(), {kHuge, 40}, {0, 1}).dynamic(0)},
      {"sum(x, 0)", View(row.data(), {kHuge / kLong, kLong}, {0, 1}).dynamic(0)},
      {"sum(softmax(x), 1)", ones({2, kHuge}).dynamic(1)},
      {"max(x[:, None, None, None, None] + x[:, None, None, None] * x[:, None, None] - x[:, None] "
       "/ x)",
       View(row.data(), {1000})},
      {"sum(max(x[:, None, None, None, None] * x[:, None, None, None] + x[:, None, None] * x[:, "
       "None] - x, -1))",
       View(row.data(), {1000})},
  }};
  for (const auto& [text, x] : cases) {
    for (const int threads : {1, 3}) {
      const Kernel endless = kernel(text, threads);
      std::vector<std::int64_t> y(kLong);
      const View result = endless.results(std::array{Argument(x)})[0].with_data(y.data());
      const std::array<Argument, 2> arguments = {x, result};
      EXPECT_GT(endless.estimate(arguments), std::chrono::seconds(1)) << text;
      const Alarm alarm;
      EXPECT_TRUE(
          refuses([&] { endless.call(arguments, alarm.flag); }, Error::Kind::stopped, "stopped"))
          << text;
    }
  }
}

TEST_P(Stop, CodeThatPollsGivesTheRightResult) {
  const std::int64_t length = test::emulator().empty() ? 9'000'011 : 1'500'007;
  std::vector<std::int8_t> x(length, 1);
  x[length - 77] = 9;
  const Kernel long_row = kernel("sum(i32(x), 1), argmax(x, 1)");
  const View row(x.data(), {1, length});
  for (const View& input : {row, row.dynamic(0, 1).dynamic(1)}) {
    std::vector<Argument> arguments = {input};
    std::array<std::int64_t, 2> y{};
    std::int64_t* next = y.data();
    for (const View& result : long_row.results(arguments))
      arguments.emplace_back(result.with_data(next++));
    long_row.call(arguments, std::atomic<bool>(false));
    EXPECT_EQ(y, (std::array{length + 8, length - 77}));
  }
}

TEST_P(Stop, AFlagThatIsSetAlreadyAndAnEstimateWriteNothing) {
  const Kernel doubled = kernel("x * 2");
  float y = 7;
  const std::array<Argument, 2> arguments = {ones({}), View(&y, {})};
  EXPECT_LT(doubled.estimate(arguments), std::chrono::microseconds(10));
  EXPECT_TRUE(refuses([&] { doubled.call(arguments, std::atomic<bool>(true)); },
                      Error::Kind::stopped, "stopped"));
  EXPECT_EQ(y, 7);
  doubled.call(arguments);
  EXPECT_EQ(y, 2);
}

TEST_P(Stop, EndsAPreparedRun) {
  float y = 0;
  const std::array<Argument, 2> arguments = {ones({kHuge}).dynamic(0), View(&y, {})};
  const Prepared sum = kernel("sum(x)").prepare(arguments);
  std::vector<std::byte> workspace(sum.workspace_bytes(2));
  EXPECT_EQ(sum.run(arguments, workspace, {0, 0, 2}, Alarm().flag), Status::stopped);
  const std::array<const void*, 2> data = {&kOne, &y};
  EXPECT_EQ(sum.run(data, workspace, {}, Alarm().flag), Status::stopped);
}

TEST_P(Stop, OnlyCodeThatMayRunLongPolls) {
  const auto polls = [](const View& x) {
    return kernel("softmax(x)").dump(std::array{Argument(x)}, Level::program).find("stop_if") !=
           std::string::npos;
  };
  EXPECT_FALSE(polls(View(DType::f32, {64, 1000})));
  EXPECT_TRUE(polls(View(DType::f32, {64, 1000}).dynamic(1)));
}

TEST(StopInC, EndsACallAndAPreparedRun) {
  std::array<float, 2> data = {1, 0};
  std::int64_t length = kHuge;
  std::int64_t stride = 0;
  const DLTensor x = {data.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, &stride, 0};
  const DLTensor y = {&data[1], {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0};
  std::array arguments = {kiln_tensor(&x), kiln_tensor(&y)};
  arguments[0].dynamic[0] = 1;
  const auto byte_of = [](const Alarm& alarm) {
    return reinterpret_cast<const std::uint8_t*>(&alarm.flag);
  };
  kiln_kernel* sum = nullptr;
  kiln_prepared* prepared = nullptr;
  ASSERT_EQ(kiln_compile("sum(x)", nullptr, &sum), KILN_OK);
  ASSERT_EQ(kiln_prepare(sum, arguments.data(), 2, &prepared), KILN_OK);
  EXPECT_EQ(kiln_call_until(sum, arguments.data(), 2, byte_of(Alarm())), KILN_ERROR_STOPPED);
  EXPECT_STREQ(kiln_last_error(), kiln_status_message(KILN_ERROR_STOPPED));

  std::vector<std::byte> workspace(kiln_workspace_bytes(prepared, 1));
  const kiln_part part = {sizeof(part), 0, 0, 1};
  EXPECT_EQ(kiln_run_tensors_until(prepared, arguments.data(), 2, workspace.data(),
                                   workspace.size(), &part, byte_of(Alarm())),
            KILN_ERROR_STOPPED);
  const std::array<const void*, 2> addresses = {x.data, y.data};
  for (const kiln_part* some : {&part, static_cast<const kiln_part*>(nullptr)}) {
    EXPECT_EQ(kiln_run_until(prepared, addresses.data(), 2, workspace.data(), workspace.size(),
                             some, byte_of(Alarm())),
              some != nullptr ? KILN_ERROR_STOPPED : KILN_ERROR_PART);
  }

  length = 5;
  EXPECT_EQ(kiln_call_until(sum, arguments.data(), 2, nullptr), KILN_OK);
  EXPECT_EQ(data[1], 5);
  kiln_prepared_free(prepared);
  kiln_kernel_free(sum);
}

}  // namespace
}  // namespace kiln::jit_test
