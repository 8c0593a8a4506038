// Products that feed each other within one stage, and the turns that masks rule out.

#include <fmt/format.h>

#include <array>
#include <kiln/process.hpp>

#include "tests/kernels/common.hpp"
#include "tests/support/masked_programs.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Attention);

/// `weights` is an expression in the scores `s` and the positions of the keys `j` and queries `i`.
/// The queries stand at the last of the keys' positions.
Case attention(const char* weights, std::vector<Input> inputs) {
  const std::string indices =
      "j = arange(k.shape[1]); i = arange(q.shape[1])[:, None] + (k.shape[1] - q.shape[1])";
  return {.text = fmt::format("{}; s = q @ swapaxes(k, 1, 2) * 0.25; ({}) @ v", indices, weights),
          .inputs = std::move(inputs),
          .ulps = 64,
          .floor = 1,
          .same_as = fmt::format("{}; s = sum(q[:, :, None] * k[:, None], -1) * 0.25;"
                                 "sum(({})[..., None] * v[:, None], -2)",
                                 indices, weights)};
}

constexpr const char* kCausal = "softmax(where(j <= i, s, -inf))";

TEST_P(Attention, AgreesWithTheOracleUnderAnyMask) {
  for (int round = 0; round < (is_slow() ? 6 : 40); ++round) {
    const std::int64_t heads = random_.between(1, 3);
    const std::int64_t queries = random_.pick(std::array{4, 16, 19, 45});
    const std::int64_t keys = random_.pick(std::array{40, 97, 120});
    const std::int64_t depth = random_.pick(std::array{8, 11});
    const DType type = random_.pick(std::array{f32, f32, f64});
    const DType cache = type == f32 && random_.one_in(3) ? f16 : type;
    const bool varies = random_.one_in(3);
    const Ints seen = varies ? Ints{-1, 1, -1} : Ints{};
    check_in_family(attention(
        random_.pick(std::array{kCausal, kCausal, "softmax(s)", "tanh(s) * (j < i) / 8",
                                "softmax(where((j <= i) & (i - j < 20), s, -inf))"}),
        {{"q", random_.uniform(type, {heads, queries, depth}, -1, 1), Layout::c,
          varies ? Ints{-1, 0, -1} : Ints{}},
         {"k", random_.uniform(cache, {heads, keys, depth}, -1, 1),
          random_.pick(std::array{Layout::c, Layout::fortran}), seen},
         {"v", random_.uniform(cache, {heads, keys, random_.pick(std::array{8, 13})}, -1, 1),
          Layout::c, seen}}));
  }
}

TEST_P(Attention, GivesNaNWhereAMaskedValueIsInfinite) {
  Tensor values = random_.uniform(f32, {2, 100, 8}, -1, 1);
  values.values.back() = kInfinity;
  check(attention(kCausal, {{"q", random_.uniform(f32, {2, 100, 8}, -1, 1)},
                            {"k", random_.uniform(f32, {2, 100, 8}, -1, 1)},
                            {"v", values}}));
}

TEST_P(Attention, MasksChangeNoValue) {
  for (int round = 0; round < (is_slow() ? 10 : 300); ++round) check(masked_program(random_));
}

TEST(CausalAttention, SkipsWhatIsMasked) {
  if (!why_unusable(Target::avx2).empty()) GTEST_SKIP();
  const View array(f32, {2, 512, 64});
  EXPECT_THAT(dump(attention(kCausal, {}).text, {array, array, array}), HasSubstr("live from 0"));
}

}  // namespace
}  // namespace kiln::test
