// The opcodes that only a machine with all widths has.

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "tests/backends/harness.hpp"

namespace kiln::backends_test {
namespace {

using enum Opcode;

constexpr std::array kIntegers = {Kind::i8, Kind::i16, Kind::i32, Kind::i64};

/// Every other byte is one of those that the ends of a range are made of.
void favour_ends(const Arena& arena) {
  constexpr std::array<std::uint8_t, 5> kEnds = {0, 1, 0x7F, 0x80, 0xFF};
  std::minstd_rand random(3);
  for (std::uint8_t& byte : arena.as<std::uint8_t>()) {
    if (random() % 2 == 0) byte = kEnds[random() % kEnds.size()];
  }
  std::fill_n(arena.as<std::uint16_t>().begin(), 4, 0x8000);
  std::fill_n(arena.as<std::uint16_t>().begin() + 4, 4, 0x8080);
}

/// With as many lanes as a register has elements of the kind.
Sketch filled_by(Kind kind, const ir::Machine& machine) {
  return {machine, 4 * machine.lanes / size_of(kind)};
}

TEST_P(Backend, NarrowLanesHaveEveryOperation) {
  if (!machine().all_widths) GTEST_SKIP();
  favour_ends(in_);
  for (const auto& [lanes, kind] :
       {std::pair(Kind::i8, Kind::i8), {Kind::i8, Kind::i16}, {Kind::i16, Kind::i16}}) {
    std::vector<Opcode> opcodes = {
        add, sub, mul, min, max, umin, umax,    bit_and, bit_or,   bit_xor,  and_not,
        eq,  lt,  le,  ne,  nle, ult,  add_sat, sub_sat, uadd_sat, usub_sat, average};
    if (kind == Kind::i16) opcodes.push_back(umul_high);
    for (const Opcode opcode : opcodes) {
      Sketch build = filled_by(lanes, machine());
      for (int at = 0; at < 16; ++at)
        build.output(build.apply(opcode, {build.input(kind, at), build.input(kind, 16 + at)}));
      for (const std::int64_t bits : {0, -1, 3, 127, -128, 32767}) {
        build.output(build.apply(opcode, {build.input(kind, 0), build.constant(kind, bits)}));
        build.output(build.apply(opcode, {build.constant(kind, bits), build.input(kind, 1)}));
      }
      ASSERT_TRUE(agrees(build.done()));
    }
    Sketch build = filled_by(lanes, machine());
    for (const Opcode opcode : {shl, shr, sar}) {
      for (const int count : {0, 1, 3, 7, 8, 15, 16})
        build.output(build.apply(opcode, {build.input(kind, count), build.constant(kind, count)}));
    }
    build.output(build.apply(
        select, {build.input(mask_for(kind), 0), build.input(kind, 1), build.input(kind, 2)}));
    for (const Opcode opcode : {add, min, max, umin, umax, bit_or})
      build.output(
          build.emit(fold, kind, {build.input(kind, 3)}, static_cast<std::int64_t>(opcode)));
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, IntegersChangeWidthAndCountBits) {
  if (!machine().all_widths) GTEST_SKIP();
  favour_ends(in_);
  for (const Kind from : kIntegers) {
    for (const Kind to : kIntegers) {
      Sketch build = filled_by(size_of(from) < size_of(to) ? from : to, machine());
      // A sum, since a load would be widened as it is read.
      const ValueId x = build.apply(add, {build.input(from, 0), build.constant(from, 1)});
      if (from == to) {
        build.output(build.apply(count_bits, {x}));
      } else {
        build.output(build.emit(convert, to, {x}));
        build.output(build.emit(convert, mask_for(to), {build.input(mask_for(from), 1)}));
      }
      if (size_of(to) > size_of(from)) {
        build.output(build.emit(uconvert, to, {x}));
        build.output(build.emit(uconvert, to, {build.input(from, 2)}));
      } else if (from != to && !is_wide(from)) {
        const ValueId small =
            build.apply(sar, {x, build.constant(from, 8 * (size_of(from) - size_of(to)) - 1)});
        for (const Opcode opcode : {saturate, usaturate}) {
          for (const ValueId each : {x, small}) build.output(build.emit(opcode, to, {each}));
        }
      }
      ASSERT_TRUE(agrees(build.done()));
    }
  }
}

TEST_P(Backend, TotalsAddNarrowLanes) {
  if (!machine().all_widths) GTEST_SKIP();
  favour_ends(in_);
  Sketch build = filled_by(Kind::i8, machine());
  const auto output = [&](ValueId a, ValueId b) {
    const ValueId total = build.apply(add, {a, b});
    build.output(
        build.emit(fold, integer_for(build.kind(total)), {total}, static_cast<std::int64_t>(add)));
  };
  for (const Kind kind : {Kind::t32, Kind::t64}) {
    output(build.emit(tally, kind, {build.input(Kind::i8, 0)}),
           build.emit(tally, kind, {build.input(Kind::i8, 1)}));
  }
  const auto products = [&](int a, int b) {
    return build.emit(dot, Kind::t32, {build.input(Kind::i16, a), build.input(Kind::i16, b)});
  };
  output(products(0, 0), products(1, 2));
  EXPECT_TRUE(agrees(build.done()));
}

TEST_P(Backend, WordsHaveDotProducts) {
  if (!machine().all_widths) GTEST_SKIP();
  favour_ends(in_);
  for (int at_once = 0; at_once <= (machine().byte_dots ? 1 : 0); ++at_once) {
    Sketch build = sketch();
    const auto masked = [&](int at, std::int64_t byte) {
      return build.apply(
          bit_and, {build.input(Kind::i32, at), build.constant(Kind::i32, byte * 0x01010101)});
    };
    ValueId total = build.input(Kind::i32, 40);
    for (int at = 0; at < 16; ++at) {
      const ValueId b = build.input(Kind::i32, 2 * at);
      const auto product = [&](Opcode opcode, ValueId a) {
        return build.emit(opcode, Kind::i32, {a, b}, at_once);
      };
      const ValueId bytes = product(dot_bytes, masked(at, at_once != 0 ? 0xFF : 0x7F));
      const ValueId halves = product(dot_halves, build.input(Kind::i32, at));
      total = build.apply(add, {bytes, build.apply(add, {total, halves})});
      if (at % 2 == 0) build.output(bytes);
      build.output(product(dot_bytes, masked(at, 0x80)));
      build.output(build.apply(count_nibbles, {masked(at, 15)}));
    }
    build.output(total);
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, NeighboursAreGatheredTogether) {
  if (!machine().all_widths) GTEST_SKIP();
  Sketch build = sketch();
  // Half of the lanes end with the memory.
  const auto up_to = [&](std::int64_t last) {
    const ValueId any =
        build.apply(shr, {build.input(Kind::i32, 0), build.constant(Kind::i32, 18)});
    return build.apply(min, {any, build.constant(Kind::i32, last)});
  };
  for (int words = 2; words <= 5; ++words) {
    const ValueId offsets = up_to(Arena::kSize - std::int64_t{4} * words);
    std::vector<ValueId> columns(words);
    for (int at = 0; at < words; ++at)
      columns[at] =
          build.gather(Type::i32, {build.argument(0), -1, 1, std::int64_t{4} * at}, offsets, 1);
    for (const ValueId each : columns) build.output(each);
  }
  for (int lane = 0; lane < 4; ++lane) {
    const ValueId blocks =
        build.emit(gather_blocks, Kind::i32, {build.argument(0), up_to(Arena::kSize - 16)}, lane);
    build.output(blocks);
    build.output(build.apply(shuffle_bytes, {blocks, build.input(Kind::i32, 1 + lane)}));
  }
  EXPECT_TRUE(agrees(build.done()));
}

TEST_P(Backend, TablesInRegistersEndWithTheirLastEntry) {
  if (!machine().all_widths) GTEST_SKIP();
  const auto below = [](Sketch& build, Kind kind, int count) {
    return build.apply(umin,
                       {build.apply(bit_and, {build.input(kind, 0), build.constant(kind, 15)}),
                        build.constant(kind, count - 1)});
  };
  for (int count = 1; count <= 16; ++count) {
    for (const Type element : {Type::u8, Type::i16, Type::i32}) {
      const Kind kind = element == Type::u8 ? Kind::i8 : Kind::i32;
      if (count > table_length(kind, machine().lanes)) continue;
      Sketch build = filled_by(kind, machine());
      const ir::Address last{build.argument(0), -1, 1,
                             Arena::kSize - std::int64_t{count} * size_of(element)};
      build.output(build.emit(pick, kind,
                              {build.load_table(element, last, count), below(build, kind, count)}));
      ASSERT_TRUE(agrees(build.done()));
    }
    Sketch build = sketch();
    const ValueId index = below(build, Kind::i32, count);
    const ValueId indices =
        build.apply(bit_or, {index, build.constant(Kind::i32, (count - 1) << 24 | count / 2 << 8)});
    const ValueId last = build.apply(add, {build.argument(0), build.scalar(Arena::kSize - count)});
    build.output(build.emit(pick_bytes, Kind::i32, {last, indices}, count));
    ASSERT_TRUE(agrees(build.done()));
  }
}

}  // namespace
}  // namespace kiln::backends_test
