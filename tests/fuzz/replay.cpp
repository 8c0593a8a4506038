// The fuzzers' seeds, and all that they have found, as ordinary tests.

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "ir/lang/functions.hpp"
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
    const auto on_each_target = [&] {
      return try_kernel_text(line) && try_kernel_text(line + " ") && try_kernel_text(line + "  ");
    };
    EXPECT_NO_THROW(EXPECT_EQ(on_each_target(), accepted));
  }
  EXPECT_GT(count, 0);
}

TEST(KernelText, CompilesAndRuns) { expect_each_line("accepted.txt", true); }

TEST(KernelText, IsRefusedCleanly) { expect_each_line("refused.txt", false); }

// The fuzzer's dictionary is made of the seeds' words.
TEST(KernelText, SeedsNameEveryFunction) {
  std::string text = cli::read_text(kSeeds / "accepted.txt", 1 << 20);
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  std::istringstream stream(text);
  const std::set<std::string> words(std::istream_iterator<std::string>(stream), {});
  for (const std::string_view name : ir::lang::function_names()) {
    EXPECT_TRUE(words.contains(std::string(name))) << name;
  }
}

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
