// The fuzzers' seeds, and all that they have found, as ordinary tests.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/fuzz/fuzz.hpp"
#include "tools/cli/files.hpp"

namespace kiln::fuzz {
namespace {

const std::filesystem::path kSeeds = KILN_SEEDS;

void expect_each_line(const char* file, bool accepted) {
  std::ifstream lines(kSeeds / file);
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(EXPECT_EQ(try_kernel_text(line), accepted));
  }
  EXPECT_GT(count, 0);
}

TEST(KernelText, CompilesAndRuns) { expect_each_line("accepted.txt", true); }

TEST(KernelText, IsRefusedCleanly) { expect_each_line("refused.txt", false); }

TEST(Npy, IsReadOrRefusedCleanly) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(kSeeds / "npy")) {
    const std::string name = entry.path().filename();
    EXPECT_EQ(try_npy(cli::read_text(entry.path(), 1 << 20)), !name.starts_with("refused")) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace kiln::fuzz
