#include <malloc.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

/// Negates the first row of a broadcast array. Each `shape` is another signature.
void call_with_shape(const Kernel& first_two, std::int64_t shape) {
  const std::array<float, 2> x = {1, 2};
  std::array<float, 2> y{};
  first_two(View(x.data(), {shape + 2, 2}, {0, 1}), View(y.data(), {2}));
  ASSERT_EQ(y, (std::array<float, 2>{-1, -2}));
}

void expect_flat_memory(int shapes) {
  const ScopedBudget budget(1 << 20);
  const Kernel first_two = compile("-x[0]");
  constexpr int kWarmUp = 1000;
  for (int shape = 0; shape < kWarmUp; ++shape) call_with_shape(first_two, shape);
  const CacheStatistics before = cache_statistics();
  const int mappings = mappings_in_process();
  const std::int64_t kilobytes = process_status("VmRSS");

  for (int shape = 0; shape < shapes; ++shape) call_with_shape(first_two, kWarmUp + shape);
  const CacheStatistics after = cache_statistics();
  EXPECT_EQ(after.compiles - before.compiles, shapes);
  EXPECT_EQ(after.evictions - before.evictions + after.kernels - before.kernels, shapes);
  EXPECT_LE(after.bytes, after.budget_bytes);
  EXPECT_GT(after.bytes, after.budget_bytes / 2);
  if (is_sanitized()) return;
  EXPECT_LT(mappings_in_process(), mappings + 200);
  EXPECT_LT(process_status("VmRSS"), kilobytes + 1024);
}

TEST(Cache, TextAndTracedKernelsKeepTheirOwnCode) {
  in_fresh_process([] {  // There each is the first of its kind.
    const Kernel text = compile("x + 1");
    const Kernel traced = jit([](const Expr& x) { return x * 3; });
    const float x = 5;
    float y = 0;
    text(View(&x, {}), View(&y, {}));
    EXPECT_EQ(y, 6);
    traced(View(&x, {}), View(&y, {}));
    EXPECT_EQ(y, 15);
  });
}

TEST(Cache, ManyShapesLeaveMemoryAndMappingsFlat) {
  KILN_SKIP_IF_EMULATED();
  expect_flat_memory(4000);
}

// Too long for every run: use --gtest_also_run_disabled_tests.
TEST(Cache, DISABLED_TwoHundredThousandShapesLeaveMemoryAndMappingsFlat) {
  expect_flat_memory(200'000);
}

TEST(Cache, KeepsWhatIsUsedWhileOtherShapesStreamPast) {
  const ScopedBudget budget(256 << 10);
  const Kernel hot = compile("-x[0]");
  const Kernel cold = compile("-x[0]");
  const CacheStatistics before = cache_statistics();
  for (int shape = 0; shape < 300; ++shape) {
    call_with_shape(hot, 0);
    call_with_shape(cold, shape);
  }
  EXPECT_GT(cache_statistics().evictions, before.evictions);
  EXPECT_EQ(cache_statistics().compiles, before.compiles + 301);
}

TEST(Cache, ServesOtherThreadsAndLetsGoWithTheLastCopyOfAKernel) {
  const CacheStatistics before = cache_statistics();
  {
    const Kernel first_two = compile("-x[0]");
    const auto all_shapes = [first_two] {
      for (int shape = 0; shape < 20; ++shape) call_with_shape(first_two, shape);
    };
    all_shapes();
    std::thread(all_shapes).join();
    all_shapes();
    EXPECT_EQ(cache_statistics().compiles, before.compiles + 20);
    EXPECT_EQ(cache_statistics().kernels, before.kernels + 20);
  }
  EXPECT_EQ(cache_statistics().kernels, before.kernels);
  EXPECT_EQ(cache_statistics().bytes, before.bytes);
}

TEST(Cache, AKernelLargerThanTheBudgetIsNotCompiledForEachCall) {
  const ScopedBudget budget(0);
  const Kernel first_two = compile("-x[0]");
  const auto before = cache_statistics().compiles;
  for (int call = 0; call < 3; ++call) call_with_shape(first_two, 0);
  EXPECT_EQ(cache_statistics().compiles, before + 1);
  EXPECT_EQ(cache_statistics().bytes, 0U);
}

KILN_TEST_ON_EVERY_TARGET(Concurrent);

TEST_P(Concurrent, ThreadsCallCompileAndEvictOneKernel) {
  const ScopedBudget budget(64 << 10);
  const Kernel softmax = kernel("softmax(x)", 3);
  const int rounds = GetParam() == Target::llvm ? 2 : 12;
  const auto before = cache_statistics().evictions;
  constexpr int kThreads = 5;
  std::vector<std::thread> callers;
  callers.reserve(kThreads);
  for (int caller = 0; caller < kThreads; ++caller) {
    callers.emplace_back([&, caller] {
      for (int round = 0; round < rounds; ++round) {
        EXPECT_TRUE(run_long_softmax(softmax, 100 + (caller + round) % 7 * 40));
        set_cache_budget(round % 2 == 0 ? 0 : 64 << 10);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_GT(cache_statistics().evictions, before);
}

TEST(Cache, AnEvictionDoesNotRunATracedFunctionAgain) {
  double offset = 0;
  const Kernel shifted = jit([&](const Expr& x) {
    EXPECT_THROW(reshape(x, {999, 999}), Error);
    return (x[Slice{.step = -1}] + ++offset) * x.shape(0);
  });
  const std::vector<float> x(40, 2);
  std::vector<float> y(x.size());
  const ScopedBudget nothing(0);
  for (int round = 0; round < 3; ++round) {
    for (int length = 1; length <= 40; ++length) {
      shifted(View(x.data(), {length}), View(y.data(), {length}));
      ASSERT_EQ(y[0], (2 + length) * length);
    }
  }
  EXPECT_EQ(offset, 40);
}

TEST(Cache, ThreadsThatTraceAtOnceAgreeOnOneRun) {
  std::atomic<int> runs = 0;
  const Kernel numbered = jit([&](const Expr& x) {
    const int run = ++runs;
    while (runs < 2) std::this_thread::yield();
    return x + run;
  });
  const ScopedBudget nothing(0);
  const float x = 0;
  std::array<float, 2> y{};
  std::thread other([&] { numbered(View(&x, {}), View(y.data(), {})); });
  numbered(View(&x, {}), View(&y[1], {}));
  other.join();
  EXPECT_EQ(y[0], y[1]);
}

TEST(Cache, ATracedKernelKeepsLittleForEachShape) {
  KILN_SKIP_IF_EMULATED();
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer has an allocator of its own";
  const Kernel norm = jit([](const Expr& x) { return softmax(layer_norm(x)) / x.shape(0); });
  const ScopedBudget nothing(0);
  constexpr std::size_t kShapes = 5000;
  const std::size_t before = mallinfo2().uordblks;
  for (std::size_t rows = 1; rows <= kShapes; ++rows) {
    ASSERT_EQ(norm.results(std::array{Argument(View(DType::f32, {rows, 8}))})[0].size(), 8 * rows);
  }
  EXPECT_LT(mallinfo2().uordblks, before + 250 * kShapes);
}

}  // namespace
}  // namespace kiln::jit_test
