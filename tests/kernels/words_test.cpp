// Narrow elements that are taken a word at a time: in dot products, and in look-ups of neighbours.

#include <string>
#include <vector>

#include "tests/kernels/common.hpp"
#include "tests/support/narrow_programs.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Words);

TEST_P(Words, RandomProducts) {
  for (std::int64_t left = setting("KILN_TEST_PROGRAMS", is_slow() ? 12 : 150); left > 0; --left)
    check(narrow_product(random_));
}

TEST_P(Words, RandomResamplings) {
  for (std::int64_t left = setting("KILN_TEST_PROGRAMS", is_slow() ? 12 : 150); left > 0; --left)
    check(resampling(random_));
}

TEST_P(Words, ProductsAreExactForEveryPairOfEnds) {
  for (const DType first : {i8, u8, i16}) {
    for (const DType second : {i8, u8, i16}) {
      for (const std::int64_t rows : {4, 24}) {
        const auto ends = [](DType type, std::int64_t count) {
          const std::array<Real, 4> values = {lowest(type), highest(type), lowest(type) + 1, 1};
          Tensor x = filled(type, {count, 16}, 0);
          for (std::size_t at = 0; at < x.values.size(); ++at) x.values[at] = values[at / 16 % 4];
          return x;
        };
        check_in_family({.text = "a @ b.T",
                         .inputs = {{"a", ends(first, rows)}, {"b", ends(second, 32)}},
                         .same_as = "sum(a[:, None].astype(i32) * b, -1).astype(i32)"});
      }
    }
  }
}

TEST_P(Words, TasksTakeBlocksOfColumns) {
  check({.text = "vecdot(w[..., 2:], x) * s",
         .inputs = {{"w", random_.whole(i8, {2, 300, 34}, -128, 128)},
                    {"x", random_.whole(i8, {2, 1, 32}, -128, 128)},
                    {"s", random_.whole(i32, {300}, -9, 9)}},
         .same_as = "sum(w[..., 2:].astype(i32) * x, -1).astype(i32) * s"});
}

TEST_P(Words, ABadNeighbourFails) {
  Tensor columns = filled(i32, {40}, 3);
  columns.values[17] = 19;
  EXPECT_THAT(
      [&] {
        return run(compiled("x[j] + x[j + 1]"), {{"x", filled(u8, {20, 3}, 1)}, {"j", columns}});
      },
      throws(Error::Kind::index));
}

TEST(WordPlans, ServeEverySpellingOfAProduct) {
  for (const std::int64_t rows : {1, 4, 64}) {
    const std::vector<Argument> inputs = {View(i8, {rows, 96}), View(i8, {500, 96})};
    for (const char* text :
         {"a @ b.T", "einsum('ik,jk', a, b >> 4)", "sum(i32(a[:, None]) * b, -1)"}) {
      EXPECT_THAT(dump(text, inputs),
                  testing::AllOf(HasSubstr("dot_bytes"), HasSubstr("register tile")))
          << text;
    }
  }
  EXPECT_THAT(
      dump("sum(bitwise_count(a[:, None] ^ b), -1)", {View(u8, {40, 32}), View(u8, {500, 32})}),
      HasSubstr("count_nibbles"));
  EXPECT_THAT(dump("a @ t[b & 15].T", {View(i8, {32}), View(i8, {16}), View(u8, {500, 32})}),
              HasSubstr("moved by each byte"));
}

TEST(WordPlans, JoinOnlyLookUpsThatAreLikelyNear) {
  const std::vector<Argument> inputs = {View(u8, {900, 3}), View(i32, {500}), View(i32, {500})};
  const auto span = HasSubstr(" bytes, near ");
  EXPECT_THAT(dump("x[j] + x[minimum(j + 1, 899)] + x[k]", inputs), span);
  EXPECT_THAT(dump("x[j] + x[j + 9] + x[k]", inputs), Not(span));
  const View image(u8, {50, 900});
  EXPECT_THAT(dump("x[:, arange(500) * 9 // 5]", {image}, Level::program),
              HasSubstr("gather_blocks"));
  EXPECT_THAT(dump("x[:, j]", {image, inputs[1]}, Level::program), Not(HasSubstr("gather_blocks")));
}

}  // namespace
}  // namespace kiln::test
