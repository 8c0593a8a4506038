#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "tests/kernels/common.hpp"
#include "tests/support/philox.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RandomNumbers);

/// The stream, as the manual states it.
struct Stream {
  std::uint64_t seed;
  std::uint32_t kind = 0;

  [[nodiscard]] std::uint64_t word(std::uint64_t at) const {
    const Block counter = {static_cast<std::uint32_t>(at / 4),
                           static_cast<std::uint32_t>(at >> 34U), kind, 0};
    return philox(counter, seed)[at % 4];
  }
  [[nodiscard]] Real bits(std::uint64_t at, int count) const {
    return count <= 32 ? word(at) >> (32 - count)
                       : (word(2 * at) | word((2 * at) + 1) << 32U) >> (64 - count);
  }
  [[nodiscard]] Real uniform(std::uint64_t at, int count) const {
    return std::ldexp(bits(at, count), -count);
  }
  [[nodiscard]] Real normal(std::uint64_t at, DType type) const {
    const int count = type == f64 ? 53 : 31;
    const auto held = [&](Real x) {
      return type == f64 ? Real{static_cast<double>(x)} : static_cast<float>(x);
    };
    const Stream own{seed, 1};
    const Real chance = held(held(own.uniform(at / 2 * 2, count)) + std::ldexp(0.5L, -count));
    const Real angle = 2 * std::numbers::pi_v<Real> * (own.uniform(at | 1U, count) - 0.5L);
    return std::sqrt(-2 * std::log(chance)) * (at % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }
};

template <class Element>
Tensor tabulated(DType type, const Ints& shape, Element element) {
  Tensor result = filled(type, shape, 0);
  for (std::size_t at = 0; at < result.values.size(); ++at) result.values[at] = element(at);
  return result;
}

/// From the file `kat_vectors` of Random123, the generator's first implementation.
TEST(Philox, HasThePublishedAnswers) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, ~std::uint64_t{0}),
            (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0'a4093822),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(RandomNumbers, SeedZeroStartsWithThePublishedBlock) {
  EXPECT_THAT(run(compiled("random_bits(0, 4)"), {})[0].values,
              testing::ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
}

TEST_P(RandomNumbers, AreTheStatedStreamInAnyShape) {
  const Stream stream{0xfedc'ba98'7654'3210};
  const Tensor seed = filled(u64, {}, stream.seed);
  struct Row {
    const char* function;
    DType type;
    int bits;
  };
  for (const auto& [function, type, bits] : {Row{"bits", u32, 32},
                                             {"bits", u8, 8},
                                             {"bits", u16, 16},
                                             {"bits", u64, 64},
                                             {"uniform", f32, 24},
                                             {"uniform", f64, 53},
                                             {"uniform", f16, 11},
                                             {"uniform", bf16, 8},
                                             {"normal", f32, 0},
                                             {"normal", f64, 0}}) {
    for (const Ints& shape : {Ints{}, {3, 0}, {404}, {5, 3, 14}, {9, 7}, {33, 4}, {70, 1}}) {
      const Tensor want = tabulated(type, shape, [&](std::size_t at) {
        if (bits == 0) return stream.normal(at, type);
        return is_float(type) ? stream.uniform(at, bits) : stream.bits(at, bits);
      });
      check_in_family(
          {.text = fmt::format("random_{}(seed, want.shape, {})", function, name_of(type)),
           .inputs = {{"seed", seed}, {"want", want}},
           .ulps = bits == 0 ? 8.0 : 0.0,
           .floor = 4,
           .same_as = "want"});
    }
  }
}

TEST_P(RandomNumbers, KeepTheirPlacesThroughViewsReductionsAndDynamicAxes) {
  const Stream stream{~std::uint64_t{0} - 6};
  const Tensor want = tabulated(u32, {6, 40}, [&](std::size_t at) { return stream.bits(at, 32); });
  for (const char* use : {"r.T", "r[::-1, 1::3]", "max(r, 0), sum(r, 1)", "r[:, 1:] - r[:, :-1]"}) {
    check({.text = fmt::format("r = random_bits(-7, want.shape); {}", use),
           .inputs = {{"want", want}},
           .same_as = fmt::format("r = want; {}", use)});
  }
  for (const Ints& symbols : {Ints{0, -1}, {-1, 0}, {0, 1}}) {
    check({.text = "random_bits(-7, want.shape)",
           .inputs = {{"want", want, Layout::c, symbols}},
           .same_as = "want"});
  }
}

TEST_P(RandomNumbers, CountPast32Bits) {
  const Stream stream{5};
  const Tensor want = tabulated(u32, {9}, [&](std::uint64_t at) {
    return stream.bits((std::uint64_t{999'999} * 1'000'001) + at, 32);
  });
  check({.text = "random_bits(5, (1000000, 1000001))[-1, :9] + 0 * want",
         .inputs = {{"want", want}},
         .same_as = "want"});
}

}  // namespace
}  // namespace kiln::test
