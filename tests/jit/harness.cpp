#include "tests/jit/harness.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <new>
#include <numeric>
#include <random>

namespace kiln::jit_test {

bool is_sanitized() { return dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") != nullptr; }

std::vector<float> counting(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

std::vector<float> random_floats(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 8192) / 1024 - 4;
  return values;
}

testing::AssertionResult is_softmax(const float* y, const float* x, std::int64_t rows,
                                    std::int64_t length, std::int64_t x_stride) {
  for (std::int64_t row = 0; row < rows; ++row, x += x_stride, y += length) {
    double sum = 0;
    for (std::int64_t at = 0; at < length; ++at) sum += std::exp(double{x[at]});
    for (std::int64_t at = 0; at < length; ++at) {
      const double want = std::exp(double{x[at]}) / sum;
      if (std::abs(y[at] - want) <= 4e-6 * want) continue;
      return testing::AssertionFailure() << "row " << row << ", " << at << " of " << length << ": "
                                         << y[at] << ", not " << want;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult run_long_softmax(const Kernel& softmax, std::int64_t length) {
  constexpr std::int64_t kRows = 200;
  const std::vector<float> x = random_floats(kRows * length);
  std::vector<float> y(x.size());
  softmax(View(x.data(), {kRows, length}), View(y.data(), {kRows, length}));
  return is_softmax(y.data(), x.data(), kRows, length, length);
}

testing::AssertionResult refuses(const std::function<void()>& action, Error::Kind kind,
                                 std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "the error is of kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

Probe& probe() {
  static constinit thread_local Probe probe;
  return probe;
}

std::int64_t process_status(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stoll(line.substr(field.size() + 1));
  }
  ADD_FAILURE() << "/proc/self/status has no " << field;
  return 0;
}

int threads_in_process() { return static_cast<int>(process_status("Threads")); }

int mappings_in_process() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) ++count;
  return count;
}

void in_fresh_process(const std::function<void()>& body) {
  const auto run_and_exit = [&] {
    body();
    // The child's failures reach the parent only as text.
    const auto* result = testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int at = 0; at < result->total_part_count(); ++at) {
      const testing::TestPartResult& part = result->GetTestPartResult(at);
      std::fprintf(stderr, "line %d: %s\n", part.line_number(), part.message());
    }
    std::exit(result->Failed() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

namespace {

void count_allocation(std::size_t bytes) {
  probe().largest_allocation = std::max(probe().largest_allocation, bytes);
  if (probe().allocations++ == probe().failing_allocation) throw std::bad_alloc();
}

}  // namespace

// See CMakeLists.txt. The first two are `operator new` and its aligned form.
extern "C" {
void* __real__Znwm(std::size_t);
void* __real__ZnwmSt11align_val_t(std::size_t, std::align_val_t);
int __real_pthread_mutex_lock(pthread_mutex_t*);
int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

void* __wrap__Znwm(std::size_t bytes) {
  count_allocation(bytes);
  return __real__Znwm(bytes);
}

void* __wrap__ZnwmSt11align_val_t(std::size_t bytes, std::align_val_t alignment) {
  count_allocation(bytes);
  return __real__ZnwmSt11align_val_t(bytes, alignment);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++probe().locks;
  return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*entry)(void*), void* argument) {
  ++probe().thread_starts;
  return probe().deny_threads ? EAGAIN : __real_pthread_create(thread, attributes, entry, argument);
}
}

}  // namespace kiln::jit_test
