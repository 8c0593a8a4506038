// What the fallback does in its own way: padded vectors, and rounding by plain arithmetic.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "ir/error.hpp"
#include "ir/op.hpp"
#include "ir/program/builder.hpp"
#include "tests/fallback/harness.hpp"

namespace kiln::fallback::test {
namespace {

using ir::Kind;
using ir::Opcode;
using ir::ProgramBuilder;
using ir::Type;
using ir::ValueId;

/// Loads `in` a vector at a time, the last perhaps partial, and stores `body` of each.
template <class Out, class In, class Body>
std::vector<Out> map(Type from, Type to, const std::vector<In>& in, int lanes, Body body) {
  ProgramBuilder build(machine(), lanes);
  const auto argument = [&](int at) { return build.emit(Opcode::argument, Kind::scalar, {}, at); };
  const ValueId at = build.open_loop(build.scalar(0), argument(2), lanes, {});
  const ValueId left = build.emit(Opcode::sub, Kind::scalar, {argument(2), at});
  const ValueId count = build.emit(Opcode::min, Kind::scalar, {left, build.scalar(lanes)});
  const ValueId loaded = build.load(from, {argument(0), at, sizeof(In)}, build.scalar(sizeof(In)),
                                    count, ir::Memory::fixed);
  build.store(to, {argument(1), at, sizeof(Out)}, build.scalar(sizeof(Out)), count,
              body(build, loaded));
  build.close({});
  std::vector<Out> out(in.size());
  EXPECT_EQ(interpret(std::move(build).finish(),
                      {address_of(in.data()), address_of(out.data()), std::ssize(in)}),
            0);
  return out;
}

ValueId unchanged(ProgramBuilder& /*build*/, ValueId value) { return value; }

template <class T>
bool same(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
void check_unary(Opcode opcode, std::int64_t immediate, T (*expected)(T)) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> in{0, Limits::denorm_min(), Limits::max(), Limits::infinity(),
                    Limits::quiet_NaN()};
  for (int power = -3; power < 66; ++power) {
    for (const double offset : {-1.5, -0.5, 0.0, 0.5, 1.0}) {
      const auto x = static_cast<T>(std::ldexp(1, power) + offset);
      in.insert(in.end(), {x, std::nextafter(x, T{0}), std::nextafter(x, Limits::max())});
    }
  }
  for (std::size_t at = in.size(); at-- > 0;) in.push_back(-in[at]);
  const Type type = sizeof(T) == 4 ? Type::f32 : Type::f64;
  const auto out = map<T>(type, type, in, 64, [&](ProgramBuilder& build, ValueId x) {
    return build.emit(opcode, kind_of(type), {x}, immediate);
  });
  for (std::size_t at = 0; at < in.size(); ++at) {
    ASSERT_PRED2(same<T>, out[at], expected(in[at])) << "of " << in[at];
  }
}

template <class T>
void check_like_the_c_library() {
  check_unary<T>(Opcode::floor, 0, std::floor);
  check_unary<T>(Opcode::ceil, 0, std::ceil);
  check_unary<T>(Opcode::trunc, 0, std::trunc);
  check_unary<T>(Opcode::round, 0, std::nearbyint);
  check_unary<T>(Opcode::library, static_cast<int>(ir::Op::sin), std::sin);
  check_unary<T>(Opcode::library, static_cast<int>(ir::Op::arctan), std::atan);
}

TEST(Lanes, RoundAsTheCLibraryDoes) {
  check_like_the_c_library<float>();
  check_like_the_c_library<double>();
}

/// Decodes a 16-bit float that is not negative. Infinity comes out as the next power of two.
double decode(int bits, int fraction_bits) {
  const int exponent = bits >> fraction_bits;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int fraction = bits - (std::max(exponent - 1, 0) << fraction_bits);
  return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
}

TEST(Lanes, ConvertEvery16BitFloatAndEveryTie) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const auto& [type, fraction_bits] : {std::pair{Type::f16, 10}, {Type::bf16, 7}}) {
    const int infinity = 0x7FFF >> fraction_bits << fraction_bits;
    std::vector<std::uint16_t> all(0x10000);
    std::iota(all.begin(), all.end(), 0);
    const auto widened = map<float>(type, Type::f32, all, 256, unchanged);
    std::vector<float> in{kInfinity, std::numeric_limits<float>::max()};
    std::vector<int> expected{infinity, infinity};
    for (int bits = 0; bits < 0x8000; ++bits) {
      ASSERT_PRED2(same<float>, widened[bits + 0x8000], -widened[bits]);
      if (bits >= infinity) {
        ASSERT_PRED2(same<float>, widened[bits], bits == infinity ? kInfinity : std::nanf(""));
        continue;
      }
      ASSERT_EQ(widened[bits], decode(bits, fraction_bits));
      const auto tie = static_cast<float>((widened[bits] + decode(bits + 1, fraction_bits)) / 2);
      in.insert(in.end(),
                {-widened[bits], std::nextafter(tie, 0.0F), tie, std::nextafter(tie, kInfinity)});
      expected.insert(expected.end(), {bits + 0x8000, bits, bits + bits % 2, bits + 1});
    }
    in.push_back(std::bit_cast<float>(0x7F80'0001));  // A NaN that truncation would make infinite.
    const auto narrowed = map<std::uint16_t>(Type::f32, type, in, 256, unchanged);
    for (std::size_t at = 0; at < expected.size(); ++at) ASSERT_EQ(narrowed[at], expected[at]);
    EXPECT_GT(narrowed.back() & 0x7FFF, infinity);
  }
}

TEST(Lanes, FoldCountsEachOnce) {
  for (int lanes = 1; lanes <= machine().lanes; ++lanes) {
    std::vector<double> in(lanes);
    std::iota(in.begin(), in.end(), 1);
    const auto fold = [&](Opcode opcode, Kind kind) {
      return map<double>(Type::f64, Type::f64, in, lanes, [&](ProgramBuilder& build, ValueId x) {
        const auto convert = [&](ValueId value, Kind to) {
          return kind == Kind::f64 ? value : build.emit(Opcode::convert, to, {value});
        };
        return convert(build.emit(Opcode::fold, kind, {convert(x, kind)}, static_cast<int>(opcode)),
                       Kind::f64);
      });
    };
    for (const Kind kind : {Kind::f32, Kind::f64, Kind::i32, Kind::i64}) {
      ASSERT_EQ(fold(Opcode::add, kind), std::vector<double>(lanes, lanes * (lanes + 1) * 0.5));
      ASSERT_EQ(fold(Opcode::max, kind), std::vector<double>(lanes, lanes));
      ASSERT_EQ(fold(Opcode::min, kind), std::vector<double>(lanes, 1));
    }
    in.assign(lanes, 2);
    ASSERT_EQ(fold(Opcode::mul, Kind::f64)[0], std::ldexp(1, lanes));
    in.assign(lanes, -0.0);
    ASSERT_PRED2(same<double>, fold(Opcode::add, Kind::f64)[0], -0.0);
  }
}

TEST(Lanes, PaddingRaisesNoFailure) {
  const std::vector<int> in(21, 7);
  const auto fail_unless_seven = [](ProgramBuilder& build, ValueId x) {
    build.fail_if(build.emit(Opcode::ne, Kind::m32, {x, build.constant(Kind::i32, 7)}));
    return x;
  };
  EXPECT_EQ(map<int>(Type::i32, Type::i32, in, 21, fail_unless_seven), in);
}

TEST(Frame, DoesNotGrowWithTheLengthOfAChain) {
  const auto frame_bytes = [](int length) {
    ProgramBuilder build(machine(), machine().lanes);
    const ir::Address address{build.emit(Opcode::argument, Kind::scalar, {}, 0)};
    const ValueId all = build.scalar(build.lanes());
    ValueId x = build.load(Type::f32, address, build.scalar(4), all, ir::Memory::changing);
    for (int link = 0; link < length; ++link) {
      x = build.emit(Opcode::add, Kind::f32, {x, build.emit(Opcode::sqrt, Kind::f32, {x})});
    }
    build.store(Type::f32, address, build.scalar(4), all, x);
    const ir::Program program = std::move(build).finish();
    return compile({&program, 1})->frame_bytes();
  };
  EXPECT_EQ(frame_bytes(10'000), frame_bytes(2));
}

TEST(Frame, RefusesTooManyLanes) {
  const ir::Program program = ProgramBuilder(machine(), machine().lanes + 1).finish();
  EXPECT_THROW(compile({&program, 1}), ir::Error);
}

}  // namespace
}  // namespace kiln::fallback::test
