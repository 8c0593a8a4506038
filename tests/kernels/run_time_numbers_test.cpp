// A divisor or an exponent that comes with each call takes the short ways that a constant takes.

#include <fmt/core.h>

#include <cmath>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RunTimeNumbers);

std::vector<DType> divided_types() {
  if (emulator() == "bochs") return {i32, u32, i64};  // It takes 2^63 to be too large for a u64.
  return {i32, u32, i64, u64};
}

/// The edges, every power of two with its neighbours, and numbers of every size.
Tensor hard_integers(DType type, Random& random) {
  Tensor all = edge_values(type);
  const auto add = [&](Real value) {
    for (const Real each : {value, -value}) {
      if (each >= lowest(type) && each <= highest(type)) all.values.push_back(each + 0.0L);
    }
  };
  for (int bits = 0; bits < 64; ++bits) {
    const Real power = std::ldexp(1.0L, bits);
    for (const Real value : {power - 1, power, power + 1}) add(value);
    for (int draw = 0; draw < 2; ++draw) {
      add(power + std::floor(std::ldexp(Real(random.between(0, INT64_MAX)), bits - 63)));
    }
  }
  all.shape = {std::ssize(all.values)};
  return all;
}

TEST_P(RunTimeNumbers, ADivisorForEachRowDividesExactly) {
  constexpr std::int64_t kRow = 301;
  for (const DType type : divided_types()) {
    const Tensor divisors = hard_integers(type, random_);
    Tensor dividends{type, {divisors.shape[0], kRow}};
    for (const Real divisor : divisors.values) {
      // A reciprocal that is a little off shows first beside the largest multiples.
      Tensor row = edge_values(type);
      const Real size = std::max(std::abs(divisor), 1.0L);
      while (std::ssize(row.values) < kRow) {
        const Real near = random_.one_in(2) ? random_.pick(divisors.values)
                                            : random_.pick(std::array{lowest(type), highest(type)});
        const Real value = near - std::fmod(near, size) + Real(random_.between(-1, 2));
        if (value >= lowest(type) && value <= highest(type)) row.values.push_back(value);
      }
      dividends.values.insert(dividends.values.end(), row.values.begin(), row.values.end());
    }
    check({"a // d, a % d", {{"a", dividends}, {"d", reshape(divisors, {-1, 1})}}});
  }
}

TEST_P(RunTimeNumbers, OneDivisorDividesExactly) {
  for (const DType type : divided_types()) {
    const Tensor a = hard_integers(type, random_);
    for (const Real d :
         {0.0L, 1.0L, 7.0L, is_signed(type) ? -1 : 2.0L, lowest(type), highest(type)}) {
      check_in_family({"a // d, a % d", {{"a", a}, {"d", {type, {}, {d}}}}});
    }
  }
}

Tensor bases(DType type, Random& random) {
  Tensor x = random.uniform(type, {83}, -9, 9);
  for (const Real edge : edge_values(type).values) x.values.push_back(edge);
  x.shape = {std::ssize(x.values)};
  return x;
}

TEST_P(RunTimeNumbers, AnExponentGivesTheBitsOfAConstant) {
  const Kernel passed = compiled("x ** p");
  for (const DType type : {f32, f64}) {
    const Tensor x = bases(type, random_);
    for (const double p : {-3.0, -2.0, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0}) {
      const Tensor got = run(passed, {{"x", x}, {"p", number(p)}})[0];
      const Tensor want = run(compiled(fmt::format("x ** {:.1f}", p)), {{"x", x}})[0];
      EXPECT_EQ(difference(got, want, {.text = "", .zero_sign = true}), "") << p;
    }
  }
}

TEST_P(RunTimeNumbers, AnyExponentIsAccurate) {
  for (const DType type : {f32, f64}) {
    const Tensor x = bases(type, random_);
    for (const double p : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 4.0, 7.0, HUGE_VAL,
                           -HUGE_VAL, std::nan("")}) {
      // Bochs's `vrsqrt14ps` is far off at odd powers of two.
      if (type == f32 && p == -0.5 && emulator() == "bochs") continue;
      check_in_family({"x ** p", {{"x", x}, {"p", number(p)}}, 5, 0, true});
    }
  }
}

TEST_P(RunTimeNumbers, AnElementOfAnArrayIsRaisedAsTheOthersAre) {
  const Tensor x = random_.uniform(f64, {40, 8}, 1, 9);
  const Tensor got = run(compiled("z = x ** p; (z - z[:, :1])[:, ::4] * (arange(2) == 0)"),
                         {{"x", x}, {"p", filled(f64, {8}, 4)}})[0];
  EXPECT_THAT(got.values, testing::Each(0));
}

}  // namespace
}  // namespace kiln::test
