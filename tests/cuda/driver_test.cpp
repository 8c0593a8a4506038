// When kiln uses the driver, what it leaves there, and how it fails.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/cuda/floats.hpp"

namespace kiln::cuda_test {
namespace {

using testing::HasSubstr;

/// Gives 3, if the target can run.
float three(Target target) {
  float value = 2;
  compile("x + 1", {.target = target})(View(&value, {}), View(&value, {}));
  return value;
}

CUgraphExec captured(CUstream stream, const std::function<void()>& work) {
  const Current current;
  CUgraph graph = nullptr;
  CUgraphExec runnable = nullptr;
  KILN_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  KILN_CU(cuStreamEndCapture(stream, &graph));
  KILN_CU(cuGraphInstantiate(&runnable, graph, 0));
  return runnable;
}

TEST(Driver, IsLeftAloneUntilItIsAskedFor) {
  in_fresh_process([] {
    EXPECT_THAT(targets(), testing::Not(testing::Contains(Target::cuda)));
    EXPECT_EQ(three(Target::automatic), 3);
    const std::array<Argument, 1> x = {View(DType::f32, {1000})};
    const Kernel kernel = compile("x + 1", {.target = Target::cuda});
    EXPECT_THAT(kernel.dump(x, Level::ptx), HasSubstr(".entry"));
    EXPECT_EQ(kernel.results(x).size(), 1);
    EXPECT_FALSE(driver_has_started());

    ASSERT_EQ(devices().size(), 1);
    EXPECT_TRUE(driver_has_started());
    EXPECT_THAT(devices()[0].name, testing::Not(testing::IsEmpty()));
    EXPECT_GE(devices()[0].capability, 75);
  });
}

void expect_unusable(const char* variable, const char* value, const char* words) {
  in_fresh_process([&] {
    setenv(variable, value, 1);
    EXPECT_THAT(why_unusable(Target::cuda), HasSubstr(words));
    EXPECT_TRUE(devices().empty());
    EXPECT_TRUE(refuses([] { three(Target::cuda); }, Error::Kind::target, words));
    EXPECT_EQ(three(Target::automatic), 3);
  });
}

TEST(Driver, WithoutACardSaysSo) { expect_unusable("CUDA_STANDIN_DEVICES", "0", "finds no card"); }

TEST(Driver, ThatIsTooOldSaysSo) {
  expect_unusable("CUDA_STANDIN_VERSION", "11010", "for CUDA 11.1, and kiln needs 11.2");
}

TEST(Driver, OutOfMemoryWritesNothingAndRecovers) {
  in_fresh_process([] {
    setenv("CUDA_STANDIN_MEMORY", "100000", 1);
    std::vector<float> x = counting(20'000);
    const View view(x.data(), {x.size()});
    EXPECT_TRUE(refuses([&] { compile("x + 1", {.target = Target::cuda})(view, view); },
                        Error::Kind::memory, "could not allocate"));
    EXPECT_EQ(x, counting(20'000));
    EXPECT_EQ(three(Target::cuda), 3);
  });
}

void in_forked_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Driver, RefusesAForkedChildOnlyIfTheParentUsedIt) {
  in_fresh_process([] {
    EXPECT_EQ(three(Target::automatic), 3);
    in_forked_child([] { EXPECT_EQ(three(Target::cuda), 3); });

    const Floats x(counting(4));  // As another library would, unseen by kiln.
    in_forked_child(
        [] { EXPECT_TRUE(refuses([] { three(Target::cuda); }, Error::Kind::target, "forked")); });

    std::optional kernel = compile("x + 1");
    (*kernel)(x.all(), x.all());
    const std::array<Argument, 2> arguments = {x.all(), x.all()};
    const Prepared prepared = kernel->prepare(arguments);
    in_forked_child([&] {
      EXPECT_TRUE(refuses([&] { kernel->call(arguments); }, Error::Kind::target, "forked"));
      EXPECT_TRUE(refuses([] { three(Target::cuda); }, Error::Kind::target, "forked"));
      EXPECT_EQ(prepared.run(arguments, {}), Status::device_failed);
      kernel.reset();
      EXPECT_EQ(three(Target::automatic), 3);
    });
    EXPECT_EQ(x.read(), (std::vector<float>{1, 2, 3, 4}));
  });
}

TEST(Driver, KeepsFreedMemoryInItsPool) {
  EXPECT_EQ(three(Target::cuda), 3);
  CUmemoryPool pool = nullptr;
  std::uint64_t threshold = 0;
  KILN_CU(cuDeviceGetDefaultMemPool(&pool, 0));
  KILN_CU(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
  EXPECT_EQ(threshold, 256 << 20);
}

TEST(Driver, UnloadsEvictedCodeOnlyWhenItLoadsMore) {
  const jit_test::ScopedBudget budget(0);
  const Floats x(counting(20));
  const Kernel kernel = compile("x + 1");
  kernel(x.all(), x.all());
  const std::size_t loaded = cuStandinLoadedModules();
  for (int length = 1; length < 10; ++length) kernel(x.part(0, {length}), x.part(0, {length}));
  EXPECT_EQ(x.read()[0], 10);
  EXPECT_LE(cuStandinLoadedModules(), loaded + 1);

  const std::size_t left = cuStandinLoadedModules();
  set_cache_budget(0);
  EXPECT_EQ(cuStandinLoadedModules(), left);
}

TEST(Driver, AGraphCapturesCallsAndKeepsTheirCode) {
  constexpr int kLength = 100'000;
  const jit_test::ScopedBudget budget(0);
  const CUstream stream = new_stream();
  const Floats x(counting(kLength), stream);
  compile("x * 1.0")(x.all(), x.all());  // Its module waits to be unloaded.
  const CUgraphExec graph = captured(stream, [&] {
    compile("max(x) - x + 1")(x.all(), x.all());
    EXPECT_EQ(three(Target::cuda), 3);  // This loads, unloads and waits, on another stream.
  });
  EXPECT_EQ(x.read(), counting(kLength));
  EXPECT_EQ(three(Target::cuda), 3);
  KILN_CU(cuGraphLaunch(graph, stream));
  KILN_CU(cuGraphLaunch(graph, stream));
  EXPECT_EQ(x.read(), tabulated(kLength, [](float i) { return i + 1; }));
}

TEST(Driver, ALookUpIsRefusedDuringACaptureAndDoesNotSpoilIt) {
  const CUstream stream = new_stream();
  const Floats x(counting(4), stream);
  const Floats y(counting(4), stream);
  captured(stream, [&] {
    EXPECT_TRUE(refuses([&] { compile("x[x.astype(i32)]")(x.all(), y.all()); }, Error::Kind::value,
                        "cannot be captured"));
  });
}

}  // namespace
}  // namespace kiln::cuda_test
