#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <kiln/kiln.hpp>
#include <string>
#include <vector>

#include "tests/support/check.hpp"

namespace kiln::jit_test {

using test::OnEveryTarget;

/// For the target of the test that is running.
inline Kernel kernel(std::string_view text, int threads = 1) {
  return compile(text, {.target = OnEveryTarget::GetParam(), .threads = threads});
}

#define KILN_SKIP_IF_EMULATED() \
  if (!test::emulator().empty()) GTEST_SKIP() << "this needs a real process on a real machine"

/// Sanitizers bring threads, mappings and memory of their own.
bool is_sanitized();

/// 0, 1, 2 and so on.
std::vector<float> counting(std::size_t count);

/// Seeded, in [-4, 4).
std::vector<float> random_floats(std::size_t count, unsigned seed = 1);

/// Checks rows of `length` against the softmax of `x`, whose rows start `x_stride` apart.
testing::AssertionResult is_softmax(const float* y, const float* x, std::int64_t rows,
                                    std::int64_t length, std::int64_t x_stride);

/// Whether `action` throws an `Error` of this kind whose message has `words` in it.
testing::AssertionResult refuses(const std::function<void()>& action, Error::Kind kind,
                                 std::string_view words);

/// What this thread has asked of the system, and what the system should refuse.
struct Probe {
  std::int64_t allocations = 0;
  std::size_t largest_allocation = 0;
  std::int64_t locks = 0;
  std::int64_t thread_starts = 0;
  std::int64_t failing_allocation = -1;  ///< The value of `allocations` at which one fails.
  bool deny_threads = false;
};
Probe& probe();

int threads_in_process();
int mappings_in_process();
/// A field of /proc/self/status, such as "VmRSS".
std::int64_t process_status(std::string_view field);

/// Runs `body`, which may use EXPECT, in a new process in which kiln has done nothing yet.
void in_fresh_process(const std::function<void()>& body);

/// Sets the cache's budget for a scope.
class ScopedBudget {
 public:
  explicit ScopedBudget(std::size_t bytes) { set_cache_budget(bytes); }
  ~ScopedBudget() { set_cache_budget(before_); }

 private:
  std::size_t before_ = cache_statistics().budget_bytes;
};

/// A softmax that is long enough to be worth several threads. Says whether it came out right.
testing::AssertionResult run_long_softmax(const Kernel& softmax, std::int64_t length = 1000);

}  // namespace kiln::jit_test
