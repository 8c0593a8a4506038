#include <gmock/gmock.h>

#include "tests/support/check.hpp"

namespace kiln::test {
namespace {

using enum DType;
using testing::HasSubstr;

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

}  // namespace
}  // namespace kiln::test
