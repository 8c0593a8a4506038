#include <gmock/gmock.h>

#include <set>

#include "tests/support/check.hpp"

namespace kiln::test {
namespace {

using testing::SizeIs;

TEST(Sampler, TakesASmallFamilyWhole) {
  Random random(1);
  EXPECT_THAT(sample_of(std::vector<Case>(16, {"x"}), random), SizeIs(16));
}

TEST(Sampler, TakesEveryKernelOfALargeFamily) {
  std::vector<Case> family(400, {"x"});
  for (int rare = 0; rare < 30; ++rare) family.push_back({"x + " + std::to_string(rare)});
  Random random(1);
  std::multiset<std::string> texts;
  for (const std::size_t at : sample_of(family, random)) texts.insert(family[at].text);
  EXPECT_THAT(texts, SizeIs(31));
  EXPECT_EQ(texts.count("x"), 1U);
}

TEST(Sampler, ReachesEveryCaseOverManySeeds) {
  const std::vector<Case> family(100, {"x"});
  std::set<std::size_t> reached;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Random random(seed);
    for (const std::size_t at : sample_of(family, random)) reached.insert(at);
  }
  EXPECT_THAT(reached, SizeIs(family.size()));
}

}  // namespace
}  // namespace kiln::test
