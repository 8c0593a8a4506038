// Random programs, exact against the oracle.

#include "tests/support/exact_programs.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RandomPrograms);

void check_programs(Theme theme, std::int64_t usual_count, Target target) {
  int failures = 0;
  for (const std::int64_t seed : seeds(usual_count)) {
    if (failures >= 20) break;
    Case failing = exact_program(seed, theme);
    if (target == Target::cuda && is_refused_by_cuda(failing)) continue;
    if (find_fault(failing, target).empty()) continue;
    for (const Case& part : parts_of_exact_program(seed, theme)) {
      if (find_fault(part, target).empty()) continue;
      failing = part;
      break;
    }
    ++failures;
    ADD_FAILURE() << "KILN_TEST_SEED=" << seed << (failing.stored_over.empty() ? "" : ", in place")
                  << "\n"
                  << failing.text << "\n  " << find_fault(failing, target);
  }
}

TEST_P(RandomPrograms, AgreeWithTheOracle) {
  check_programs(Theme::any, is_slow() ? 20 : 400, GetParam());
}

TEST_P(RandomPrograms, WithWindowsAgreeWithTheOracle) {
  check_programs(Theme::windows, is_slow() ? 5 : 120, GetParam());
}

TEST_P(RandomPrograms, WithScansScattersAndSortsAgreeWithTheOracle) {
  if (GetParam() == Target::cuda) GTEST_SKIP() << "it refuses most of these";
  check_programs(Theme::serial, is_slow() ? 8 : 150, GetParam());
}

TEST_P(RandomPrograms, OfTheWholeLanguageAgreeWithTheOracle) {
  check_programs(Theme::mixed, is_slow() ? 6 : 150, GetParam());
}

}  // namespace
}  // namespace kiln::test
