// A stage with many long functions shares their code, and gets the results that it would without.

#include <algorithm>
#include <array>
#include <string>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Subroutines);

std::string program_of(const Kernel& kernel, const Tensor& x) {
  const Array array(x);
  return kernel.dump(std::array{Argument(array.view())}, Level::program);
}

TEST_P(Subroutines, AFewFunctionsAreWrittenOut) {
  const Kernel kernel = compiled(repeated("x = sin(x);", 64) + "x");
  EXPECT_THAT(program_of(kernel, filled(f32, {8}, 1)), Not(HasSubstr("call")));
}

TEST_P(Subroutines, EachFurtherFunctionTakesAFewInstructions) {
  const auto lines = [&](int links) {
    const Kernel kernel = compiled(repeated("x = sin(x) ** x;", links) + "x");
    return std::ranges::count(program_of(kernel, filled(f64, {99}, 1)), '\n');
  };
  EXPECT_LT(lines(200) - lines(100), 100 * 40);
}

TEST_P(Subroutines, AChainGetsTheBitsOfItsLinksOneByOne) {
  const std::string link =
      "s = sin(x); x = exp(-abs(s)) ** p + arctan2(y, x) * s + log(y) ** 2.5 + x % y + 2.5 ** s;";
  constexpr int kLinks = 16;
  const Kernel chain = compiled(repeated(link, kLinks) + "x");
  const Kernel one = compiled(link + "x");
  for (const DType type : {f32, f64}) {
    for (const Ints& symbols : {Ints{}, Ints{-1, 0}}) {
      std::vector<Input> inputs = {
          {"x", random_.uniform(type, {3, 301}, -9, 9), Layout::c, symbols},
          {"p", number(type == f32 ? 2 : 1.5)},
          {"y", random_.uniform(type, {3, 1}, 1, 9)}};
      inputs[0].tensor.values[7] = 0x1p70L;  // Takes the rare paths.
      const Tensor got = run(chain, inputs)[0];
      for (int at = 0; at < kLinks; ++at) inputs[0].tensor = run(one, inputs)[0];
      EXPECT_EQ(difference(got, inputs[0].tensor, {}), "") << type_name(type);
    }
  }
}

// The chain contracts, so its errors do not grow. Its rows are kept in scratch beside the operands
// of the calls, and the sums and all the other inputs outlive them.
TEST_P(Subroutines, CallsLeaveKeepsAndAccumulatorsAlone) {
  const std::string text = "e = exp(x); z = e / sum(e, axis=-1, keepdims=True) + x;" +
                           repeated("z = cos(z) * 0.25 + tanh(x);", 70) +
                           "sum(z, axis=-1, keepdims=True) + z + e";
  for (const Ints& symbols : {Ints{}, Ints{0, 1}}) {
    for (const DType type : {f32, f64}) {
      check_in_family(
          {text, {{"x", random_.uniform(type, {5, 77}, 0, 1), Layout::c, symbols}}, 32});
    }
  }
}

}  // namespace
}  // namespace kiln::test
