// The checks that the other tests rely on can fail, and their samples miss nothing.

#include <set>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

TEST(Harness, FindsWrongResults) {
  const std::vector<Input> inputs = {{"x", filled(f32, {9}, 3)}};
  const auto fault = [&](const char* text, const char* same_as, double ulps = 0) {
    return find_fault({text, inputs, ulps, 0, true, same_as}, Target::fallback);
  };
  EXPECT_EQ(fault("x + 1", "x * 2 - 2"), "");
  EXPECT_THAT(fault("x", "x + (arange(9) == 8) * 2.0 ** -22"), HasSubstr("at 8 is 3"));
  EXPECT_THAT(fault("x", "x + 2.0 ** -20", 3), HasSubstr("9 of 9 wrong"));
  EXPECT_THAT(fault("x * 0", "x * -0.0"), HasSubstr("not -0"));
  EXPECT_THAT(fault("x", "x * nan", 3), HasSubstr("not nan"));
  EXPECT_THAT(fault("x", "x.astype(f64)"), HasSubstr("not f64"));
  EXPECT_THAT(fault("x +", "x"), HasSubstr("expected an expression"));

  const Array spaced(f32, {2}, {8});
  EXPECT_TRUE(spaced.gaps_are_untouched());
  spaced.data()[5] = std::byte{0};
  EXPECT_FALSE(spaced.gaps_are_untouched());
}

TEST(Sampler, TakesASmallFamilyWhole) {
  Random random(1);
  EXPECT_THAT(sample_of(std::vector<Case>(16, {"x"}), random), testing::SizeIs(16));
}

TEST(Sampler, TakesEveryKernelOfALargeFamily) {
  std::vector<Case> family(400, {"x"});
  for (int rare = 0; rare < 30; ++rare) family.push_back({"x + " + std::to_string(rare)});
  Random random(1);
  std::multiset<std::string> texts;
  for (const std::size_t at : sample_of(family, random)) texts.insert(family[at].text);
  EXPECT_THAT(texts, testing::SizeIs(31));
  EXPECT_EQ(texts.count("x"), 1U);
}

TEST(Sampler, ReachesEveryCaseOverManySeeds) {
  const std::vector<Case> family(100, {"x"});
  std::set<std::size_t> reached;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Random random(seed);
    for (const std::size_t at : sample_of(family, random)) reached.insert(at);
  }
  EXPECT_THAT(reached, testing::SizeIs(family.size()));
}

}  // namespace
}  // namespace kiln::test
