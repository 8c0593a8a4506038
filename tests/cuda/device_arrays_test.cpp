// Calls on arrays that are on a device already.
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <array>
#include <thread>

#include "tests/cuda/floats.hpp"

namespace kiln::cuda_test {
namespace {

using testing::HasSubstr;

TEST(DeviceArrays, RunOnTheirStreamWithoutAWait) {
  const CUstream stream = new_stream();
  const Floats x(counting(1000), stream);
  const Floats y(counting(1000), stream);
  const Kernel kernel = compile("x * a + n", {.target = Target::fallback});
  launches_run();
  kernel(x.all(), 0.5, 3, y.all());
  kernel(y.all(), 2.0, -1, y.all());
  EXPECT_EQ(launches_run(), 0);
  EXPECT_EQ(y.read(), tabulated(1000, [](float i) { return i + 5; }));
  EXPECT_EQ(launches_run(), 2);
}

TEST(DeviceArrays, NeedNoContextAndLeaveNone) {
  const Kernel kernel = compile("x + 1");
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      const Floats x(counting(64), new_stream());
      for (int call = 0; call < 20; ++call) kernel(x.all(), x.all());
      CUcontext context = nullptr;
      KILN_CU(cuCtxGetCurrent(&context));
      EXPECT_EQ(context, nullptr);
      EXPECT_EQ(x.read(), tabulated(64, [](float i) { return i + 20; }));
    });
  }
}

TEST(DeviceArrays, OneKernelServesTheHostAndEachDevice) {
  in_fresh_process([] {
    setenv("CUDA_STANDIN_DEVICES", "2", 1);
    const Kernel kernel = compile("x * 2");
    const Floats first(counting(8));
    const Floats second(counting(8), nullptr, 1);
    std::vector<float> host = counting(8);
    const View on_host(host.data(), {8});
    for (int round = 0; round < 2; ++round) {
      for (const View& view : {first.all(), on_host, second.all()}) kernel(view, view);
    }
    const auto want = tabulated(8, [](float i) { return 4 * i; });
    EXPECT_EQ(host, want);
    EXPECT_EQ(first.read(), want);
    EXPECT_EQ(second.read(), want);

    using enum Error::Kind;
    EXPECT_TRUE(refuses([&] { kernel(first.all(), second.all()); }, value,
                        "input x is on device 0, but output 0 is on device 1"));
    EXPECT_TRUE(refuses([&] { compile("a + b")(on_host, second.all(), on_host); }, value,
                        "input a is in the host's memory, but input b is on device 1"));
    EXPECT_TRUE(refuses([&] { kernel(second.all().on_device(0), first.all()); }, value,
                        "input x is marked as on device 0, but"));
    EXPECT_TRUE(refuses([&] { kernel(first.all(), on_host.on_device(0)); }, value,
                        "output 0 is marked as on device 0, but"));
    EXPECT_TRUE(refuses([&] { kernel(first.all(), first.all().on_device(0, new_stream())); }, value,
                        "different streams"));
    EXPECT_TRUE(refuses([&] { kernel(on_host.on_device(2), on_host.on_device(2)); }, target,
                        "there is no device 2"));
    EXPECT_EQ(first.read(), want);
  });
}

TEST(DeviceArrays, ResultsBelongWhereTheInputsAre) {
  const CUstream stream = new_stream();
  const std::array<Argument, 2> inputs = {2.0, View(DType::f32, {4, 8}).on_device(0, stream)};
  const Kernel kernel = compile("a * x");
  const View result = kernel.results(inputs).at(0);
  EXPECT_EQ(result.device(), 0);
  EXPECT_EQ(result.stream(), stream);
  EXPECT_EQ(kernel.dump(inputs, Level::plan), kernel.dump(inputs, Level::plan, Target::cuda));
  EXPECT_NE(kernel.dump(inputs, Level::plan), kernel.dump(inputs, Level::plan, Target::fallback));
}

TEST(DeviceArrays, EachAlignmentGetsCodeOfItsOwn) {
  const Kernel kernel = compile("x + 1");
  const Floats x(counting(1040));
  const Floats y(counting(1024));
  const std::uint64_t before = cache_statistics().compiles;
  for (const int first : {0, 1, 2, 3, 4, 6, 0}) {
    kernel(x.part(first, {1024}), y.all());
    EXPECT_EQ(y.read(), tabulated(1024, [&](float i) { return i + float(first) + 1; }));
  }
  EXPECT_EQ(cache_statistics().compiles - before, 3);
}

TEST(DeviceArrays, ANewLengthCompilesNothing) {
  const Kernel kernel = compile("x[::-1] + 1");
  const Floats x(counting(2 * 70));
  const std::uint64_t before = cache_statistics().compiles;
  for (const int n : {64, 2, 67, 70}) {
    const Floats y(counting(2 * n));
    kernel(x.part(0, {2, n}).dynamic(1), y.part(0, {2, n}));
    EXPECT_EQ(y.read(), tabulated(2 * n, [&](float i) { return (int(i) + n) % (2 * n) + 1; }));
  }
  EXPECT_EQ(cache_statistics().compiles - before, 1);
}

TEST(DeviceArrays, EmptyOnesNeedNoAddress) {
  const Floats y(counting(3));
  compile("sum(x, 1)")(View(DType::f32, {3, 0}).on_device(0), y.all());
  EXPECT_EQ(y.read(), std::vector<float>(3));
  const View empty = View(DType::f32, {0}).on_device(0);
  compile("x + 1")(empty, empty);
}

TEST(DeviceArrays, OverlapsGiveWhatTheHostDoes) {
  struct Part {
    std::int64_t first;
    Dims shape, strides;
  };
  struct Case {
    const char* text;
    Part input, output;
  };
  constexpr std::size_t kCount = 64 * 300;
  for (const auto& [text, input, output] : std::vector<Case>{
           {"x + 1", {0, {5000}, {1}}, {1, {5000}, {1}}},
           {"x + 1", {4999, {5000}, {-1}}, {0, {5000}, {1}}},
           {"x + 1", {4000, {3998}, {-1}}, {0, {3998}, {1}}},
           {"x.T", {3, {70, 70}, {70, 1}}, {3, {70, 70}, {70, 1}}},
           {"x - max(x, 0)", {0, {64, 300}, {300, 1}}, {0, {64, 300}, {300, 1}}},
           {"x[::-1] * 2", {7, {64}, {300}}, {7, {64}, {300}}},
           {"x * 2", {18907, {3, 64}, {0, -300}}, {7, {3, 64}, {64, 1}}},
           {"sum(x, 1)", {0, {64, 2}, {300, 1}}, {1, {64}, {1}}},
       }) {
    const Kernel kernel = compile(text);
    std::vector<float> host = counting(kCount);
    const Floats device(host, new_stream());
    const std::size_t before = bytes_in_use();
    kernel(View(&host[input.first], input.shape, input.strides),
           View(&host[output.first], output.shape, output.strides));
    launches_run();
    kernel(device.part(input.first, input.shape, input.strides),
           device.part(output.first, output.shape, output.strides));
    EXPECT_EQ(launches_run(), 0) << text;
    EXPECT_EQ(device.read(), host) << text;
    EXPECT_EQ(bytes_in_use(), before) << text;
  }
}

TEST(DeviceArrays, AnOverlappingColumnIsCopiedWithoutItsMatrix) {
  in_fresh_process([] {
    setenv("CUDA_STANDIN_MEMORY", "500000", 1);
    const Floats matrix(counting(100 * 1000));
    const View column = matrix.part(0, {100}, {1000});
    compile("x[::-1]")(column, column);
    EXPECT_EQ(matrix.read()[1000], 98'000);
  });
}

TEST(DeviceArrays, ScratchIsBoundedHoweverManyTasksNeedIt) {
  const Kernel kernel = compile("m = max(x, 2); m - max(m, 1, keepdims=True)");
  const Floats x(counting(20 * 100 * 3));
  const Floats y(counting(20 * 100));
  const std::array<Argument, 2> arguments = {x.part(0, {20, 100, 3}), y.part(0, {20, 100})};
  ASSERT_THAT(kernel.dump(arguments, Level::plan), HasSubstr("scratch"));
  kernel.call(arguments);
  EXPECT_EQ(y.read(), tabulated(20 * 100, [](float i) { return 3 * (int(i) % 100 - 99); }));

  const std::array<Argument, 1> vast = {View(DType::f32, {1'000'000, 100, 3}).on_device(0)};
  EXPECT_EQ(kernel.prepare(vast).workspace_bytes() >> 20, 64);
}

TEST(DeviceArrays, ABadIndexIsReportedAndForgotten) {
  const Floats table(counting(10));
  const Floats y(counting(3));
  const Kernel kernel = compile("t[i.astype(i32)]");
  EXPECT_TRUE(refuses([&] { kernel(table.all(), Floats({1, 10, 2}).all(), y.all()); },
                      Error::Kind::index, "out of range"));
  const Floats good({1, 9, 2});
  EXPECT_FALSE(kernel.call_if_brief(std::array<Argument, 3>{table.all(), good.all(), y.all()}));
  kernel(table.all(), good.all(), y.all());
  EXPECT_EQ(y.read(), good.read());
}

TEST(DeviceArrays, AStoppedCallLaunchesNothing) {
  const Floats x(counting(8));
  const std::atomic<bool> stop = true;
  const std::array<Argument, 2> arguments = {x.all(), x.all()};
  EXPECT_TRUE(refuses([&] { compile("x + 1").call(arguments, stop); }, Error::Kind::stopped, ""));
  EXPECT_EQ(x.read(), counting(8));
}

TEST(DeviceArrays, APreparedRunAllocatesNothing) {
  constexpr int kLength = 100'000;
  const CUstream stream = new_stream();
  const Floats x(counting(kLength + 1), stream);
  const Floats y(counting(kLength), stream);
  const View layout = View(DType::f32, {kLength}).on_device(0, stream);
  const Prepared prepared =
      compile("max(x) * a - x").prepare(std::array<Argument, 2>{layout.dynamic(0), 1.0});
  ASSERT_EQ(prepared.stages(), 1);
  const Floats memory(counting(prepared.workspace_bytes() / sizeof(float) + 2));
  const auto workspace = memory.bytes().subspan(4, prepared.workspace_bytes());
  const double two = 2;
  const std::array<const void*, 3> data = {x.data(), &two, y.data()};
  const std::array<Argument, 3> shorter = {x.part(0, {11}), 3.0, y.part(0, {11})};

  const auto allocated = [] {
    const Current current;
    std::size_t free = 0;
    std::size_t total = 0;
    KILN_CU(cuMemGetInfo(&free, &total));
    return total - free;
  };
  const std::size_t on_device = allocated();
  const jit_test::Probe before = jit_test::probe();
  EXPECT_EQ(prepared.run(data, workspace), Status::ok);
  EXPECT_EQ(prepared.run(shorter, workspace, {0, 0, 2}), Status::ok);
  EXPECT_EQ(prepared.run(shorter, workspace, {0, 1, 2}), Status::ok);
  EXPECT_EQ(jit_test::probe().allocations, before.allocations);
  EXPECT_EQ(jit_test::probe().locks, before.locks);
  EXPECT_EQ(allocated(), on_device);
  const auto want = tabulated(kLength, [](float i) { return (i < 11 ? 30 : 2 * kLength - 2) - i; });
  EXPECT_EQ(y.read(), want);

  std::vector<float> host(kLength);
  const auto run_on = [&](const void* input) {
    return prepared.run(std::array<const void*, 3>{input, &two, y.data()}, workspace);
  };
  EXPECT_EQ(run_on(x.data() + 1), Status::mismatch);
  EXPECT_EQ(run_on(host.data()), Status::mismatch);
  EXPECT_EQ(run_on(y.data() + 4), Status::overlap);
  EXPECT_EQ(prepared.run(data, workspace.first(8)), Status::small_workspace);
  EXPECT_EQ(prepared.run(data, std::as_writable_bytes(std::span(host))), Status::small_workspace);
  EXPECT_EQ(prepared.run(data, workspace, {1, 0, 1}), Status::no_such_part);
  EXPECT_EQ(y.read(), want);
}

TEST(DeviceArrays, ComeThroughDlpackInC) {
  const CUstream stream = new_stream();
  const Floats x(counting(6), stream);
  std::int64_t length = 3;
  const DLTensor low = {x.data(), {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, 0};
  DLTensor high = low;
  high.byte_offset = 3 * sizeof(float);
  std::array arguments = {kiln_tensor_on_stream(&low, stream), kiln_real(10),
                          kiln_tensor_on_stream(&high, stream)};
  kiln_kernel* kernel = nullptr;
  ASSERT_EQ(kiln_compile("x * a", nullptr, &kernel), KILN_OK);
  EXPECT_EQ(kiln_call(kernel, arguments.data(), 3), KILN_OK) << kiln_last_error();
  EXPECT_EQ(x.read(), (std::vector<float>{0, 1, 2, 0, 10, 20}));

  high.device.device_type = kDLCPU;
  EXPECT_EQ(kiln_call(kernel, arguments.data(), 3), KILN_ERROR_VALUE);
  EXPECT_THAT(kiln_last_error(), HasSubstr("output 0 is in the host's memory"));
  kiln_kernel_free(kernel);
}

}  // namespace
}  // namespace kiln::cuda_test
