// Complex arrays through C++. The Python tests hold the functions' values.

#include <array>
#include <complex>
#include <kiln/kiln.hpp>
#include <vector>

#include "tests/support/check.hpp"

namespace kiln::test {
namespace {

using Single = std::complex<float>;
using Double = std::complex<double>;

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(ComplexNumbers);

std::vector<Single> whole_numbers(int count) {
  std::vector<Single> numbers;
  numbers.reserve(count);
  for (int at = 0; at < count; ++at) numbers.emplace_back((at % 7) - 3, (at % 11) - 5);
  return numbers;
}

TEST_P(ComplexNumbers, PassAsArraysNumbersAndLiterals) {
  const Kernel kernel = jit(
      [](const Expr& z, const Expr& k) {
        const Expr product = (z * k) + Double(0.5, -1);
        return std::tuple(product, imag(conj(z)), sum(product.astype(DType::c128)));
      },
      {.target = GetParam()});
  for (const int count : {1, 37, 5000}) {
    const std::vector<Single> z = whole_numbers(count);
    std::vector<Single> products(count);
    std::vector<float> parts(count);
    Double total;
    kernel(View(z.data(), {count}), Double(2, -3), View(products.data(), {count}),
           View(parts.data(), {count}), View(&total, {}));
    Double want;
    for (int at = 0; at < count; ++at) {
      ASSERT_EQ(products[at], z[at] * Single(2, -3) + Single(0.5, -1));
      ASSERT_EQ(parts[at], -z[at].imag());
      want += products[at];
    }
    EXPECT_EQ(total, want);
  }
}

TEST_P(ComplexNumbers, MayBeWrittenOverTheirInput) {
  const std::vector<Single> first = whole_numbers(99);
  for (const char* text : {"z * 1j", "flip(z) * 1j"}) {
    std::vector<Double> z(first.begin(), first.end());
    compiled(text)(View(z.data(), {99}), View(z.data(), {99}));
    for (int at = 0; at < 99; ++at) {
      ASSERT_EQ(z[at], Double(first[text[0] == 'z' ? at : 98 - at]) * Double(0, 1));
    }
  }
}

TEST(ComplexArguments, APreparedRunReadsBothPartsOfANumber) {
  const std::array<Argument, 4> arguments = {Double(), View(DType::f64, {}), 0.0,
                                             View(DType::c128, {})};
  const Prepared prepared = compile("k * x + b").prepare(arguments);
  const Double k(2, -3);
  const double x = 4;
  const double b = 1;
  Double y;
  const std::array<const void*, 4> data = {&k, &x, &b, &y};
  alignas(64) std::array<std::byte, 1 << 14> workspace{};
  ASSERT_EQ(prepared.run(data, workspace), Status::ok);
  EXPECT_EQ(y, Double(9, -12));
}

}  // namespace
}  // namespace kiln::test
