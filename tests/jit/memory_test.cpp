#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <memory>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Kind = Error::Kind;
constexpr std::int64_t kGigabyte = std::int64_t{1} << 30;

/// Zeros that take no memory until they are written.
auto sparse_mapping(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, bytes, MADV_HUGEPAGE);
  const auto unmap = [bytes](std::uint8_t* data) { munmap(data, bytes); };
  return std::unique_ptr<std::uint8_t, decltype(unmap)>(static_cast<std::uint8_t*>(start), unmap);
}

/// Lets the process map only this much more.
void limit_growth(std::int64_t bytes) {
  const auto most = static_cast<rlim_t>(process_status("VmSize") * 1024 + bytes);
  const rlimit limit = {most, most};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (; count > 0; --count) text += piece;
  return text;
}

KILN_TEST_ON_EVERY_TARGET(Memory);

TEST_P(Memory, ArraysMayHaveMoreThanTwoToThe31Elements) {
  KILN_SKIP_IF_EMULATED();
  if (is_sanitized()) GTEST_SKIP() << "the sanitizer would shadow every byte";
  constexpr std::int64_t kLength = 2 * kGigabyte + 1001;
  const auto x = sparse_mapping(kLength);
  x.get()[kLength - 7] = 9;
  std::uint8_t most = 0;
  kernel("max(x)", 2)(View(x.get(), {kLength}), View(&most, {}));
  EXPECT_EQ(most, 9);
  if (GetParam() != targets().front()) return;  // The next takes seconds on the slower targets.
  std::int64_t position = 0;
  kernel("argmax(x)", 2)(View(x.get(), {kLength}), View(&position, {}));
  EXPECT_EQ(position, kLength - 7);
}

TEST_P(Memory, StridesMayExceedFourGigabytes) {
  KILN_SKIP_IF_EMULATED();
  constexpr std::int64_t kStride = kGigabyte + 64;  // In floats.
  constexpr int kRows = 9;
  const auto memory = sparse_mapping(kRows * kStride * sizeof(float));
  auto* x = reinterpret_cast<float*>(memory.get());
  for (int row = 0; row < kRows; ++row) x[row * kStride] = static_cast<float>(row);

  const Kernel step = kernel("x + sum(x)");
  step(View(x, {kRows}, {kStride}), View(x + 1, {kRows}, {kStride}));
  step(View(x + (kRows - 1) * kStride, {kRows, 2}, {-kStride, 1}).dynamic(1),
       View(x + 2, {kRows, 2}, {kStride, 1}));
  for (int row = 0; row < kRows; ++row) {
    EXPECT_EQ(x[row * kStride + 1], row + 36);
    EXPECT_EQ(x[row * kStride + 3], (kRows - 1 - row + 36) + 2 * 36 + kRows * 36);
  }
}

TEST(Overflow, OfAResultsSizeIsRefused) {
  const View column(DType::f32, {4 * kGigabyte, 1}, {0, 0});
  const View row(DType::f32, {4 * kGigabyte}, {0});
  const Kernel add = compile("a + b");
  for (const auto& inputs :
       {std::array<Argument, 2>{column, row}, {column.dynamic(0, 0), row.dynamic(0, 1)}}) {
    EXPECT_TRUE(refuses([&] { (void)add.results(inputs); }, Kind::limit, ""));
    EXPECT_TRUE(refuses([&] { (void)compile("sum(a + b)").prepare(inputs); }, Kind::limit, ""));
  }
}

TEST(Allocation, AnyOneMayFailAndKilnStillWorks) {
  for (const Target target : {default_target(), Target::fallback}) {
    if (target == Target::llvm) continue;  // LLVM ends the process if it runs out of memory.
    const std::vector<float> x = random_floats(41);
    bool failed = true;
    std::int64_t failures = 0;
    for (; failed; ++failures) {
      std::vector<float> y = x;
      probe() = {.failing_allocation = failures};
      try {
        compile("softmax(x * s)", {.target = target, .threads = 1})(View(&y[0], {2, 20}), 1.0,
                                                                    View(&y[1], {2, 20}));
        failed = probe().allocations > failures;
        probe() = {};
        ASSERT_TRUE(is_softmax(&y[1], x.data(), 2, 20, 20));
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), Kind::memory) << error.what();
        ASSERT_EQ(y, x);
      }
    }
    EXPECT_GT(failures, 20);
  }
}

TEST(Allocation, OfAHugeTemporaryIsGivenBackOrFailsCleanly) {
  KILN_SKIP_IF_EMULATED();
  if (is_sanitized()) GTEST_SKIP() << "the sanitizer has its own allocator";
  in_fresh_process([] {
    // It is read from both ends, so no ring can stand in for it.
    const Kernel kernel =
        compile("t = exp(x).T.reshape(-1, 3); sum(t[1:] * t[:0:-1])", {.threads = 1});
    const float zero = 0;
    float sum = 0;
    const auto run = [&](std::int64_t rows) {
      kernel(View(&zero, {rows, 3001}, {0, 0}), View(&sum, {}));
    };
    limit_growth(200 << 20);
    const auto kilobytes = process_status("VmSize");
    EXPECT_TRUE(refuses([&] { run(300'000); }, Kind::memory, "out of memory"));
    EXPECT_EQ(sum, 0);
    run(3000);
    EXPECT_EQ(sum, 3000 * 3001 - 3);
    EXPECT_LT(process_status("VmSize"), kilobytes + 8192);
  });
}

TEST(Limits, InputPastEachIsRefusedIn200Megabytes) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    std::string many_inputs = "x";
    for (int input = 0; input < 100'000; ++input) many_inputs += "+x" + std::to_string(input);
    const std::array<std::string, 7> texts = {
        "x" + repeated(" ", 1 << 20),
        repeated("(", 500'000) + "x" + repeated(")", 500'000),
        repeated("-", 1'000'000) + "x",
        "x" + repeated("+x", 500'000),
        "x[" + repeated("None,", 8) + "]",
        many_inputs,
        repeated("x,", 256),
    };
    if (!is_sanitized()) limit_growth(200 << 20);
    const std::array<Argument, 1> input = {View(DType::f32, {4})};
    for (const std::string& text : texts) {
      EXPECT_TRUE(refuses([&] { (void)compile(text).prepare(input); }, Kind::limit, ""))
          << text.substr(0, 20);
    }
  });
}

TEST_P(Memory, TheCompilerAndKernelsRunOnASmallStack) {
  if (is_sanitized()) GTEST_SKIP() << "the sanitizer makes every frame larger";
  const auto body = [](void*) -> void* {
    const int links = GetParam() == Target::llvm ? 200 : 5000;
    std::vector<int> x(100, 1);
    const View view(x.data(), {100});
    kernel("x" + repeated(" + x", links))(view, view);
    EXPECT_EQ(x[99], links + 1);
    kernel(repeated("abs(1 - ", 98) + "x" + repeated(")", 98))(view, view);
    EXPECT_EQ(x[99], links + 1 - 98);
    kernel(repeated("(", 199) + "x" + repeated(")", 199))(view, view);
    kernel(repeated("x = x - max(x) + 1\n", links / 50) + "x")(view, view);
    EXPECT_EQ(x[99], 1);
    EXPECT_TRUE(run_long_softmax(kernel("softmax(x)", 3)));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, body, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace kiln::jit_test
