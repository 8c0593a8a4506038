#pragma once

#include <gtest/gtest.h>

#include <kiln/kernel.hpp>
#include <string>
#include <vector>

#include "tests/support/array.hpp"

namespace kiln::test {

struct Input {
  std::string name;
  Tensor tensor;
  Layout layout = Layout::c;
  Ints symbols = {};  ///< For each axis its symbol, or -1; nothing if none is dynamic.
};

/// The types and shapes of a kernel's results. The inputs need no values.
std::vector<View> results_for(const Kernel& kernel, const std::vector<Input>& inputs);

/// A kernel, its inputs, and how closely it must agree with the oracle.
struct Case {
  std::string text;
  std::vector<Input> inputs = {};  ///< Those that the kernel does not name are left out.
  double ulps = 0;                 ///< 0 asks for the exact result.
  double floor = 0;                ///< A smaller result may err as much as one of this size.
  bool zero_sign = false;          ///< Whether -0 and +0 count as different.
  std::string same_as = {};        ///< What the oracle evaluates, where it cannot read the kernel.
  Layout output_layout = Layout::c;
  std::vector<std::string> stored_over = {};  ///< For the first results, an input each, or "".
  std::uint64_t seed = 0;                     ///< Of random layouts.
};

/// What the oracle says the case should give.
std::vector<Tensor> oracle_results(const Case& test);

/// What is wrong with a result, or nothing.
std::string difference(const Tensor& got, const Tensor& want, const Case& tolerance);

/// Runs the case twice: on one thread with each array ending at a guard page, then on three with
/// each starting at one. Says what was wrong, if the results differ from the oracle's or from each
/// other, or if any other byte was written.
/// For `cuda` the arrays are copies on the stand-in's device, first aligned and then less so.
std::string find_fault(const Case& test, Target target);

/// Runs a kernel once, with new packed outputs.
std::vector<Tensor> run(const Kernel& kernel, const std::vector<Input>& inputs);

/// The positions, in order, of the cases to check when not all can be: all of a small family, and
/// of a large one a draw that has each kernel's text at least once.
std::vector<std::size_t> sample_of(const std::vector<Case>& family, Random& random);

/// What a kernel compiles to for `avx2`, which needs no such CPU.
inline std::string dump(const std::string& text, const std::vector<Argument>& inputs,
                        Level level = Level::plan) {
  return compile(text).dump(inputs, level, Target::avx2);
}

/// A fixture for every target, which skips those that this process cannot run. Its random numbers
/// depend on the test's name and on `KILN_TEST_SEED`.
class OnEveryTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;
  void TearDown() override;

  void check(const Case& test) const;
  /// For one of the test's family of cases. If `is_slow`, a sample is checked as the test ends.
  void check_in_family(const Case& test);
  /// Whether to check only a sample: under an emulator or the stand-in for the CUDA driver, and
  /// with LLVM, which takes long to compile. Never if `KILN_TEST_FULL` is 1.
  [[nodiscard]] bool is_slow() const;
  [[nodiscard]] Kernel compiled(const std::string& text) const;

  Random random_{0};

 private:
  std::vector<Case> family_;
};

}  // namespace kiln::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define KILN_TEST_ON_TARGETS(Suite, ...)                          \
  class Suite : public OnEveryTarget {};                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& target) { return std::string(name_of(target.param)); })
#define KILN_TEST_ON_EVERY_TARGET(Suite) \
  KILN_TEST_ON_TARGETS(Suite, Target::avx512, Target::avx2, Target::llvm, Target::fallback)
#define KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Suite)                                           \
  KILN_TEST_ON_TARGETS(Suite, Target::avx512, Target::avx2, Target::llvm, Target::fallback, \
                       Target::cuda)
// NOLINTEND(bugprone-macro-parentheses)
