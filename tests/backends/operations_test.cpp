// Every opcode that does not touch the caller's memory, for each kind that it takes.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "tests/backends/harness.hpp"

namespace kiln::backends_test {
namespace {

using enum Opcode;

constexpr std::array kVectorKinds = {Kind::i32, Kind::i64, Kind::f32,
                                     Kind::f64, Kind::m32, Kind::m64};
constexpr int kInputs = 24;

template <class T>
std::vector<T> edge_cases() {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    return {0,
            1,
            -1,
            5,
            31,
            32,
            63,
            64,
            -7,
            Limits::min(),
            Limits::max(),
            Limits::max() / 3,
            Limits::min() / 5};
  } else {
    return {0,
            -0.0,
            1,
            -1,
            0.5,
            1.5,
            -2.5,
            1 / T{3},
            65520,
            T{1e-6F},
            T{1e18F},
            Limits::max(),
            Limits::denorm_min(),
            Limits::infinity(),
            -Limits::infinity(),
            Limits::quiet_NaN()};
  }
}

template <class T, class Choices>
void fill_from(const Arena& arena, const Choices& choices) {
  std::minstd_rand random(2);
  for (T& element : arena.as<T>()) element = static_cast<T>(choices[random() % choices.size()]);
}

void fill_with_edges(const Arena& arena, Kind kind) {
  if (kind == Kind::f32) return fill_from<float>(arena, edge_cases<float>());
  if (kind == Kind::f64) return fill_from<double>(arena, edge_cases<double>());
  if (is_wide(kind)) return fill_from<std::int64_t>(arena, edge_cases<std::int64_t>());
  fill_from<std::int32_t>(arena, edge_cases<std::int32_t>());
}

void fill_with(const Arena& arena, Kind kind, const std::vector<double>& numbers) {
  if (kind == Kind::f32) return fill_from<float>(arena, numbers);
  if (kind == Kind::f64) return fill_from<double>(arena, numbers);
  if (is_wide(kind)) return fill_from<std::int64_t>(arena, numbers);
  fill_from<std::int32_t>(arena, numbers);
}

std::vector<ValueId> constants_of(Sketch& build, Kind kind) {
  std::vector<ValueId> constants = {build.constant(kind, 0), build.number(kind, -1)};
  if (is_mask(kind)) return constants;
  for (const double number : {5.0, 63.0, 64.0, -1234567.0})
    constants.push_back(build.number(kind, number));
  if (is_wide(kind)) constants.push_back(build.number(kind, 0x1.00001p40));
  return constants;
}

std::vector<Opcode> binary_opcodes(Kind kind) {
  std::vector<Opcode> opcodes;
  if (!is_float(kind)) opcodes = {bit_and, bit_or, bit_xor, and_not};
  if (is_mask(kind)) return opcodes;
  opcodes.insert(opcodes.end(), {add, sub, mul, min, max, eq, lt, le, ne, nle});
  if (is_float(kind)) opcodes.insert(opcodes.end(), {Opcode::div, unordered});
  if (!is_float(kind)) opcodes.insert(opcodes.end(), {umin, umax, shl, shr, sar, ult});
  if (kind == Kind::i32) opcodes.push_back(umul_high);
  if (kind == Kind::i64) opcodes.push_back(mul_wide);
  return opcodes;
}

TEST_P(Backend, BinaryOperationsTakeValuesAndConstantsOnEitherSide) {
  for (const Kind kind : kVectorKinds) {
    fill_with_edges(in_, kind);
    for (const Opcode opcode : binary_opcodes(kind)) {
      // Bochs's vpsravq reads only the low half of each count.
      if (opcode == sar && kind == Kind::i64 && is_emulated("bochs")) continue;
      Sketch build = sketch();
      for (int at = 0; at < kInputs; ++at) {
        build.output(build.apply(opcode, {build.input(kind, at), build.input(kind, kInputs + at)}));
      }
      int next = 2 * kInputs;
      for (const ValueId number : constants_of(build, kind)) {
        build.output(build.apply(opcode, {build.input(kind, next++), number}));
        build.output(build.apply(opcode, {number, build.input(kind, next++)}));
      }
      ASSERT_TRUE(agrees(build.done()));
    }
  }
}

TEST_P(Backend, FloatOperationsRoundOnce) {
  for (const Kind kind : {Kind::f32, Kind::f64}) {
    fill_with_edges(in_, kind);
    Sketch build = sketch();
    for (int at = 0; at < 6; ++at) {
      const ValueId x = build.input(kind, at);
      for (const Opcode opcode :
           {Opcode::sqrt, Opcode::floor, Opcode::ceil, Opcode::trunc, Opcode::round}) {
        build.output(build.apply(opcode, {x}));
      }
      for (const Opcode opcode : {Opcode::fma, fms, fnma}) {
        build.output(
            build.apply(opcode, {x, build.input(kind, at + 6), build.input(kind, at + 12)}));
      }
      if (kind == Kind::f32) build.output(build.apply(round_to_half, {x}));
    }
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, PairsOfBitwiseOperations) {
  for (const Kind kind : kVectorKinds) {
    // No mixture of these has the exponent of a NaN.
    if (is_float(kind)) fill_with(in_, kind, {0.1, -0.3, 0.7, 1e-5, -1.25});
    Sketch build = sketch();
    int next = 0;
    const auto input = [&] { return build.input(kind, next++ % 61); };
    for (const Opcode outer : {bit_and, bit_or, bit_xor, and_not}) {
      for (const Opcode inner : {bit_and, bit_or, bit_xor, and_not}) {
        const ValueId number = build.number(kind, -1);
        build.output(build.apply(outer, {build.apply(inner, {input(), input()}), input()}));
        build.output(build.apply(outer, {input(), build.apply(inner, {input(), number})}));
        const ValueId twice = input();
        build.output(build.apply(outer, {twice, build.apply(inner, {input(), twice})}));
      }
    }
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, ComparisonsCombineWithMasks) {
  for (const Kind kind : {Kind::i32, Kind::i64, Kind::f32, Kind::f64}) {
    fill_with_edges(in_, kind);
    Sketch build = sketch();
    int next = 0;
    for (const Opcode opcode : binary_opcodes(kind)) {
      if (opcode < eq) continue;
      const auto compared = [&] {
        next += 2;
        return build.apply(opcode,
                           {build.input(kind, next % 61), build.input(kind, next % 59 + 3)});
      };
      build.output(build.apply(bit_xor, {compared(), build.constant(mask_for(kind), -1)}));
      build.output(build.apply(bit_and, {compared(), compared()}));
      build.output(build.apply(and_not, {compared(), compared()}));
    }
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, SelectTakesAnyMaskAndArms) {
  for (const Kind kind : kVectorKinds) {
    fill_with_edges(in_, kind);
    Sketch build = sketch();
    const Kind mask_kind = mask_for(kind);
    const Opcode combine = is_mask(kind) ? bit_xor : sub;
    int next = 0;
    const auto input = [&](Kind of) { return build.input(of, next++ % 61); };
    for (int form = 0; form < 4; ++form) {
      const auto mask = [&] {
        if (form == 0) return input(mask_kind);
        if (form == 1)
          return build.apply(bit_xor, {input(mask_kind), build.constant(mask_kind, -1)});
        if (form == 2) return build.apply(le, {input(integer_for(kind)), input(integer_for(kind))});
        return build.constant(mask_kind, -(next % 2));
      };
      const ValueId x = input(kind);
      for (const ValueId other : {x, build.constant(kind, 0), build.constant(kind, -1)}) {
        build.output(build.apply(Opcode::select, {mask(), input(kind), other}));
        build.output(build.apply(Opcode::select, {mask(), other, input(kind)}));
        build.output(
            build.apply(Opcode::select, {mask(), build.apply(combine, {input(kind), x}), other}));
      }
    }
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, Conversions) {
  for (const Kind from : kVectorKinds) {
    for (const Kind to : kVectorKinds) {
      if (from == to || is_mask(from) != is_mask(to)) continue;
      const bool mixes = is_float(from) != is_float(to);
      if (mixes && (from == Kind::i64 || to == Kind::i64) && !machine().wide_converts) continue;
      for (const Opcode opcode : {convert, uconvert}) {
        const bool has_unsigned =
            mixes ? machine().wide_converts : from == Kind::i32 && to == Kind::i64;
        if (opcode == uconvert && !has_unsigned) continue;
        fill_with_edges(in_, from);
        if (mixes && is_float(from)) {
          // Bochs takes 2^63 to be too large for a u64.
          const double to_64 = is_emulated("bochs") ? 0x1p31 : 0x1p32;
          const double extreme =
              (opcode == convert ? -0x1.8p30 : 0x1.8p31) * (is_wide(to) ? to_64 : 1);
          fill_with(in_, from,
                    {0, 0.75, 1.5, 2.5, 1e6 + 0.5, opcode == convert ? -3.75 : 3.75, extreme});
        }
        Sketch build = sketch();
        for (int at = 0; at < 4; ++at)
          build.output(build.emit(opcode, to, {build.input(from, at)}));
        const ValueId x = build.input(from, 5);
        build.output(build.emit(opcode, to, {build.apply(bit_or, {x, x})}));
        build.output(build.emit(opcode, to, {build.number(from, is_mask(from) ? -1 : 7)}));
        ASSERT_TRUE(agrees(build.done()));
      }
    }
  }
}

TEST_P(Backend, FoldsCombineEveryLane) {
  for (const Kind kind : kVectorKinds) {
    // Their sums and products are exact, so the order does not matter.
    fill_with(in_, kind, {1, -1, 2, -2, 4, 8, -16, 1, 1});
    for (const Opcode combiner : {add, mul, min, max, umin, umax, bit_and, bit_or}) {
      if (is_mask(kind) ? combiner < bit_and : is_float(kind) && combiner >= umin) continue;
      Sketch build = sketch();
      for (int at = 0; at < kInputs; ++at) {
        ValueId x = build.input(kind, at);
        for (int more = 1; is_mask(kind) && more < (combiner == bit_or ? 3 : 7); ++more) {
          x = build.apply(combiner == bit_or ? bit_and : bit_or, {x, build.input(kind, at + more)});
        }
        build.output(build.emit(fold, kind, {x}, static_cast<int>(combiner)));
      }
      ASSERT_TRUE(agrees(build.done()));
    }
  }
}

TEST_P(Backend, FoldsOfNanAndZerosLeaveLanesEqual) {
  fill_with(in_, Kind::f32, {0.0, -0.0, NAN, 0.0, -0.0});
  Sketch build = sketch();
  for (int at = 0; at < kInputs; ++at) {
    build.output(build.emit(fold, Kind::f32, {build.input(Kind::f32, at)},
                            static_cast<int>(at % 2 == 0 ? min : max)));
  }
  const ir::Program program = build.done();
  run(*GetParam().compile({&program, 1}), std::array{in_.begin(), out_.begin()});
  const auto bits = out_.as<std::uint32_t>();
  for (int at = 0; at < kInputs * lanes(); ++at) ASSERT_EQ(bits[at], bits[at - at % lanes()]);
}

TEST_P(Backend, TablesAndLaneData) {
  Sketch build = sketch();
  for (const Kind kind : kVectorKinds) {
    std::vector<std::int64_t> entries(64);
    for (std::size_t at = 0; at < entries.size(); ++at) {
      const std::int64_t bits = in_.as<std::int64_t>()[at + static_cast<std::size_t>(kind)];
      entries[at] = is_mask(kind) ? bits >> 63 : is_wide(kind) ? bits : bits >> 32;
    }
    const std::int64_t data = build.add_data(entries);
    build.output(build.emit(lane_data, kind, {}, data + 3));
    if (is_mask(kind)) continue;
    const Kind index = integer_for(kind);
    const ValueId any = build.input(index, 1);
    build.output(
        build.emit(table, kind, {build.apply(bit_and, {any, build.constant(index, 63)})}, data));
  }
  ir::Program program = build.done();
  for (const bool slow_gathers : {false, true}) {
    program.slow_gathers = slow_gathers;
    EXPECT_TRUE(agrees(program));
  }
}

TEST_P(Backend, ExponentOperations) {
  if (!machine().exponent_ops) GTEST_SKIP() << "the machine has none";
  for (const Kind kind : {Kind::f32, Kind::f64}) {
    fill_with(in_, kind, {0.1, 0.75, 1, 1.5, -2.5, 30, 1e-20});
    Sketch build = sketch();
    for (int at = 0; at < 8; ++at) {
      build.output(build.apply(scale, {build.input(kind, at), build.input(kind, at + 8)}));
      build.output(build.apply(exponent, {build.input(kind, at + 16)}));
      build.output(build.apply(mantissa, {build.input(kind, at + 24)}));
    }
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, EstimatesHaveElevenBits) {
  if (!machine().estimates) GTEST_SKIP() << "the machine has none";
  fill_with(in_, Kind::f32, {0.1, 0.75, 1, 1.5, 3, 1e20, 1e-20});
  Sketch build = sketch();
  build.output(build.apply(rsqrt_estimate, {build.input(Kind::f32, 0)}));
  const ir::Program program = build.done();
  run(*GetParam().compile({&program, 1}), std::array{in_.begin(), out_.begin()});
  for (int lane = 0; lane < lanes(); ++lane) {
    const double x = in_.as<float>()[lane];
    EXPECT_NEAR(out_.as<float>()[lane] * std::sqrt(x), 1, 0x1p-11);
  }
}

TEST_P(Backend, Scalars) {
  constexpr std::array<std::int64_t, 9> kNumbers = {
      2, 3, 5, 64, 1000, -9, -0x80000000LL, 0x80000000, 0x123456789A};
  for (const Opcode opcode : {add, sub, mul, Opcode::div, min, max}) {
    Sketch build = sketch();
    const ValueId a = build.argument(2);
    const ValueId b = build.argument(3);
    build.output(build.apply(opcode, {a, b}));
    build.output(build.apply(opcode, {build.emit(end_task, Kind::scalar, {}),
                                      build.emit(first_task, Kind::scalar, {})}));
    for (const std::int64_t number : kNumbers) {
      if (opcode == Opcode::div && number < 0) continue;
      build.output(build.apply(opcode, {a, build.scalar(number)}));
      build.output(build.apply(opcode, {build.scalar(number), b}));
    }
    build.output(build.emit(splat, Kind::i32, {a}));
    build.output(build.emit(first_lane, Kind::scalar, {build.input(Kind::i32, 1)}));
    build.output(build.emit(first_lane, Kind::scalar, {build.input(Kind::i64, 1)}));
    const std::int64_t sign = opcode == Opcode::div ? 1 : -1;
    ASSERT_TRUE(agrees(build.done(), {{in_.begin(), out_.begin(), 0x7654321FEDCBA987, 77},
                                      {in_.begin(), out_.begin(), sign * 999, 0x10000000000}}));
  }
}

TEST_P(Backend, OneSetLaneTakesABranchOrFails) {
  for (const Kind kind : {Kind::m32, Kind::m64}) {
    Sketch build = sketch();
    std::array carried = {build.scalar(1)};
    build.open_branch(build.apply(bit_or, {build.input(kind, 0), build.input(kind, 1)}), carried);
    carried[0] = build.scalar(2);
    build.close(carried);
    build.fail_if(build.input(kind, 2));
    build.output(carried[0]);
    const ir::Program program = build.done();
    for (int lane = 0; lane <= 3 * lanes(); ++lane) {
      std::ranges::fill(in_.as<std::int32_t>(), 0);
      in_.as<std::int32_t>()[is_wide(kind) ? 2 * lane + 1 : lane] = -1;
      ASSERT_TRUE(agrees(program)) << "lane " << lane;
    }
  }
}

TEST_P(Backend, ASetFlagLeavesNestedLoopsAtOnce) {
  Sketch build = sketch();
  const ValueId flag = build.argument(1);
  const ValueId row = build.open_loop(build.scalar(0), build.scalar(3), 1, {});
  const ValueId column = build.open_loop(build.scalar(0), build.scalar(5), 1, {});
  // Each turn sets one byte, from the last to the first. The flag is among them.
  const ValueId turn = build.apply(add, {build.apply(mul, {row, build.scalar(5)}), column});
  build.store(Type::u8, {.base = build.apply(sub, {build.argument(0), turn})}, build.scalar(1),
              build.scalar(1), build.constant(Kind::i32, 128));
  build.stop_if(flag);
  build.close({});
  build.close({});
  const auto executable = GetParam().compile(std::array{build.done()});

  for (const int flag_turn : {0, 7, 14, 15}) {
    const std::span bytes = out_.as<std::uint8_t>();
    std::ranges::fill(bytes, 0);
    const int status =
        run(*executable, std::array{out_.begin() + 15, out_.begin() + 15 - flag_turn});
    EXPECT_EQ(status, flag_turn < 15 ? ir::kStopped : 0);
    EXPECT_EQ(std::ranges::count(bytes, 128), std::min(flag_turn + 1, 15));
  }
}

}  // namespace
}  // namespace kiln::backends_test
