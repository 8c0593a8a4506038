// Random programs, exact against the oracle. KILN_TEST_PROGRAMS sets how many are run, and
// KILN_TEST_SEED the seed of the first.

#include "tests/support/exact_programs.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RandomPrograms);

TEST_P(RandomPrograms, AgreeWithTheOracle) {
  const std::int64_t first = setting("KILN_TEST_SEED", 1);
  const std::int64_t count = setting("KILN_TEST_PROGRAMS", is_slow() ? 20 : 400);
  int failures = 0;
  for (std::int64_t seed = first; seed < first + count && failures < 20; ++seed) {
    Case failing = exact_program(seed);
    if (find_fault(failing, GetParam()).empty()) continue;
    for (const Case& part : parts_of_exact_program(seed)) {
      if (find_fault(part, GetParam()).empty()) continue;
      failing = part;
      break;
    }
    ++failures;
    ADD_FAILURE() << "KILN_TEST_SEED=" << seed << (failing.stored_over.empty() ? "" : ", in place")
                  << "\n"
                  << failing.text << "\n  " << find_fault(failing, GetParam());
  }
}

}  // namespace
}  // namespace kiln::test
