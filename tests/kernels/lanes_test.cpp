// Integers in lanes of every width: what narrowing rewrites, and the accesses and reductions that
// only narrow lanes have.

#include <fmt/core.h>

#include <array>
#include <string>
#include <vector>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Lanes);

constexpr std::array kNarrow = {u8, i8, u16, i16};

/// Numbers from the whole of an integer type, with many at its ends.
Tensor any_of(DType type, const Ints& shape, Random& random) {
  const auto low = static_cast<std::int64_t>(std::max<Real>(lowest(type), -0x1p40L));
  const auto high = static_cast<std::int64_t>(std::min<Real>(highest(type), 0x1p40L));
  return random.whole(type, shape, low - (high - low) / 8, high + 1 + (high - low) / 8);
}

/// An expression of a type that the inputs are cast to, in which some steps wrap and some cannot.
std::string expression(DType type, int depth, Random& random) {
  const std::string name = type_name(type);
  if (depth == 0)
    return fmt::format("{}.astype({})", random.pick(std::array{"a", "a", "b", "b", "c", "d"}),
                       name);
  constexpr std::array kForms = {"({0} + {1})",
                                 "({0} - {1})",
                                 "({0} * {1})",
                                 "({0} * {2})",
                                 "({0} + {2})",
                                 "({0} // {2})",
                                 "({0} % {2})",
                                 "({0} >> {3})",
                                 "({0} << {3})",
                                 "({0} & {2})",
                                 "({0} | {1})",
                                 "({0} ^ {1})",
                                 "({0} // {1})",
                                 "({0} >> ({1} & 7))",
                                 "({0} << {1})",
                                 "(~{0})",
                                 "abs({0} - {1})",
                                 "minimum({0}, {1})",
                                 "maximum({0}, {2})",
                                 "minimum({0} + {1}, {4})",
                                 "maximum({0} - {1}, 0)",
                                 "clip({0}, 0, {4})",
                                 "clip({0} - {1}, {7}, {4})",
                                 "(({0} + {1} + 1) >> 1)",
                                 "(({0} * {1}) >> 16)",
                                 "where({0} < {1}, {2}, {0})",
                                 "where({0} >= {2}, {1}, {3})",
                                 "({0} == {1}).astype({5})",
                                 "{6}.astype({5})",
                                 "{6}.astype({5})",
                                 "{6}.astype({5})"};
  const std::string_view form = random.pick(kForms);
  const auto operand = [&](DType of, std::string_view field) {
    return form.find(field) == std::string_view::npos
               ? ""
               : expression(of, random.one_in(2) ? 0 : depth - 1, random);
  };
  const std::string first = operand(type, "{0}");
  const std::string second = operand(type, "{1}");
  const std::string other =
      operand(random.pick(std::array{u8, i8, u16, i16, i32, u32, i64}), "{6}");
  const std::int64_t factor = random.pick(std::array{1, 2, 3, 7, 16, 25, 100, 127});
  const std::int64_t count = random.between(0, 10);
  const auto bound =
      std::min<Real>(random.pick(std::array{100, 127, 255, 255, 32767, 65535}), highest(type));
  return fmt::format(fmt::runtime(form), first, second, factor, count, static_cast<int>(bound),
                     name, other, is_signed(type) ? -1 - static_cast<int>(bound) : 3);
}

TEST_P(Lanes, RandomIntegerExpressions) {
  constexpr std::array kWorking = {u8, i8, u16, i16, i16, i32, i32, u32, i64, u64};
  constexpr std::array kEndings = {"{}",
                                   "{}",
                                   "{}",
                                   "{}",
                                   "{}.astype(f32)",
                                   "sum({}, 1)",
                                   "sum({}, 0)",
                                   "max({}, 1)",
                                   "argmin({}, 1)",
                                   "argmax({}, 0)"};
  for (std::int64_t left = setting("KILN_TEST_PROGRAMS", is_slow() ? 30 : 400); left > 0; --left) {
    const Ints shape = {random_.between(1, 5), random_.between(60, 150)};
    const DType narrow = random_.pick(std::array{u8, u8, i8, u16, i16});
    const std::string inner = expression(random_.pick(kWorking), 3, random_);
    const std::string value =
        fmt::format("{}.astype({})", inner, type_name(random_.pick(kWorking)));
    check({fmt::format(fmt::runtime(random_.pick(kEndings)), value),
           {{"a", any_of(narrow, shape, random_)},
            {"b", any_of(narrow, shape, random_)},
            {"c", any_of(random_.pick(kNarrow), shape, random_)},
            {"d", any_of(random_.pick(kWorking), {shape[0], 1}, random_)}}});
  }
}

TEST_P(Lanes, EveryLengthOfBytes) {
  for (std::int64_t length = 1; length <= 135; length += length < 70 ? 1 : 13) {
    for (const Ints& symbols : {Ints{}, Ints{-1, 0}}) {
      const std::vector<Input> inputs = {
          {"a", any_of(u8, {3, length}, random_), Layout::padded, symbols},
          {"b", any_of(i16, {3, length}, random_), Layout::c, symbols}};
      check_in_family({"a + 1, a > 9, a * b", inputs});
      check_in_family({"sum(a, 1), max(a, 1), argmin(a, 1), sum(a.astype(i32) * b, 1)", inputs});
      check_in_family({.text = "a[:, ::-1] // 3",
                       .inputs = {{"a", inputs[0].tensor}},
                       .output_layout = Layout::reversed});
    }
  }
}

TEST_P(Lanes, AnEmptyPieceDoesNotWin) {
  for (const DType type : {u8, i8, u16}) {
    const std::vector<Input> inputs = {
        {"x", random_.whole(type, {10, 6}, 1, 100), Layout::fortran, {-1, 0}}};
    for (const char* text : {"max(sum(x, 0))", "argmax(sum(x, 0))", "min(sum(x, 0))",
                             "max((x[0].astype(i16) & 63).astype(u64))",
                             "min((x[0].astype(u32) >> 1 & 63).astype(i32))",
                             "min((x[0].astype(i32) % 7).astype(i8))"}) {
      check({text, inputs});
    }
  }
}

TEST_P(Lanes, BitsAreCounted) {
  for (const DType type : {u8, i8, u16, i16, u32, i64}) {
    check({.text = "bitwise_count(x)",
           .inputs = {{"x", any_of(type, {150}, random_)}},
           .same_as = "sum((abs(x.astype(i64))[:, None] >> arange(62)) & 1, 1).astype(u8)"});
  }
}

TEST_P(Lanes, Channels) {
  for (const DType type : kNarrow) {
    for (std::int64_t channels = 2; channels <= 9; ++channels) {
      const std::vector<Input> inputs = {
          {"x", any_of(type, {random_.between(64, 200), channels}, random_)},
          {"m", any_of(type, {channels}, random_)}};
      for (const char* text :
           {"x[:, ::-1]", "x.T.reshape(-1)", "x[:, 1]", "x[:, 0].astype(i16) - x[:, -1]",
            "x.T.astype(f32).reshape(-1)", "sum(x, 1)", "x.reshape({0}, -1).T.reshape(-1)",
            "(x.reshape({0}, -1).T * 0.5).astype(u8).reshape(-1)"}) {
        check_in_family({fmt::format(fmt::runtime(text), channels), inputs});
      }
      check_in_family({.text = "x[:, ::-1]", .inputs = inputs, .stored_over = {"x"}});
      check_in_family({"concatenate([x[:, 1:], x[:, :1]], 1)", inputs});
      check_in_family({"x + m", {{"x", any_of(type, {600, channels}, random_)}, inputs[1]}});
    }
    check_in_family({"x.T.reshape(-1)", {{"x", any_of(type, {70, 83}, random_)}}});
  }
}

TEST_P(Lanes, Tables) {
  for (const DType type : {u8, i8, boolean, i16, f16, f32, i64}) {
    for (const std::int64_t entries : {1, 5, 16, 17, 32, 100, 256, 300}) {
      const Input table{"t", random_.whole(type, {entries}, -100, 200)};
      check_in_family(
          {"t[i]",
           {table, {"i", random_.whole(u8, {150}, 0, std::min<std::int64_t>(entries, 256))}}});
      check_in_family({"t[i]", {table, {"i", random_.whole(i64, {77}, -entries, entries)}}});
      check_in_family({"take(t, i, 1)",
                       {{"t", random_.whole(type, {4, entries}, -100, 200)},
                        {"i", random_.whole(i16, {70}, -entries, entries)}}});
    }
    for (std::int64_t columns = 2; columns <= 5; ++columns) {
      Tensor rows = random_.whole(i32, {90}, 0, 11);
      rows.values[3] = 0;
      rows.values[4] = 10;
      check_in_family({"t[i].astype(f32).T.reshape(-1)",
                       {{"t", random_.whole(type, {11, columns}, -100, 200)}, {"i", rows}}});
    }
  }
}

TEST_P(Lanes, ABadIndexFailsEvenWhereTheAnswerIsKnown) {
  Tensor indices = filled(u8, {5000}, 1);
  indices.values.back() = 20;
  for (const char* text : {"t[i]", "any(t[i] > 0)"}) {
    EXPECT_THAT([&] { return run(compiled(text), {{"t", filled(u8, {20}, 1)}, {"i", indices}}); },
                throws(Error::Kind::index))
        << text;
  }
}

TEST_P(Lanes, SearchesFindTheFirstWhereverItIs) {
  for (const std::int64_t length : {600, 5001, 140'000}) {
    if (length > 10'000 && (is_slow() || !emulator().empty())) continue;
    for (const std::int64_t at : {std::int64_t{0}, length / 7, length / 2, length - 1, length}) {
      Tensor flags = filled(boolean, {length}, 0);
      for (std::int64_t set = at; set < length; set += 1 + length / 5) flags.values[set] = 1;
      const Ints symbols = at % 2 == 0 ? Ints{} : Ints{0};
      for (const char* text : {"any(x)", "all(~x)", "argmax(x)"})
        check({text, {{"x", flags, Layout::c, symbols}}});
    }
  }
}

TEST_P(Lanes, SearchesLookEverywhere) {
  for (std::int64_t length = 270; length < 9000; length += length / 6) {
    Tensor flags = filled(boolean, {8, length}, 0);
    for (std::int64_t row = 0; row < 8; ++row)
      flags.values[row * length + (row + 1) * (length - 1) / 8] = 1;
    for (const char* text : {"any(x, 1)", "argmax(x, 1)"}) check_in_family({text, {{"x", flags}}});
  }
}

TEST(LanePlans, OneStepServesEverySpelling) {
  const std::vector<Argument> bytes = {View(u8, {1000}), View(u8, {1000})};
  for (const auto& [text, opcode] :
       TextPairs{{"u8(minimum(u16(a) + b, 255))", "i8 = uadd_sat"},
                 {"u8(clip(i64(a) + b, 0, 255))", "i8 = uadd_sat"},
                 {"u8(maximum(0, i32(a) - b))", "i8 = usub_sat"},
                 {"u8((1 + i32(a) + b) // 2)", "i8 = average"},
                 {"u8(clip(3 * i32(a) - b, 0, 255))", "i8 = usaturate"},
                 {"sum(abs(i32(a) - b))", "t32 = tally"},
                 {"sum(i32(a) * b)", "t32 = dot"}}) {
    EXPECT_THAT(dump(text, bytes, Level::program), HasSubstr(opcode)) << text;
  }
}

TEST(LanePlans, EachStageHasTheLanesOfItsElements) {
  const auto plan = [](const char* text, DType type) { return dump(text, {View(type, {4000})}); };
  EXPECT_THAT(plan("x + 1", u8), HasSubstr(" 32 lanes"));
  EXPECT_THAT(plan("x + 1", i16), HasSubstr(" 16 lanes"));
  EXPECT_THAT(plan("exp(x)", u8), HasSubstr(" 8 lanes"));
  EXPECT_THAT(plan("x + 1", f64), HasSubstr(" 4 lanes"));
  EXPECT_THAT(plan("any(x > 0)", f32), HasSubstr("until it is known"));
  EXPECT_THAT(plan("max(x)", u8), Not(HasSubstr("until it is known")));
  EXPECT_THAT(dump("t[i]", {View(u8, {256}), View(u8, {999})}), HasSubstr("a table in registers"));
}

}  // namespace
}  // namespace kiln::test
