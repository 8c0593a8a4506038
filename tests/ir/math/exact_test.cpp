#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "tests/ir/math/runner.hpp"

namespace kiln::ir::math::test {
namespace {

__extension__ using Wide = __int128;

constexpr std::array kIntegers = {Type::i8, Type::i16, Type::i32, Type::i64,
                                  Type::u8, Type::u16, Type::u32, Type::u64};

Wide to_wide(std::uint64_t lane, Type type) { return static_cast<Wide>(to_number(lane, type)); }

std::uint64_t wrapped(Wide value, Type type) {
  const int unused = 64 - 8 * size_of(type);
  const std::uint64_t top = static_cast<std::uint64_t>(value) << unused;
  if (is_unsigned(type)) return top >> unused;
  return to_lane(static_cast<Real>(static_cast<std::int64_t>(top) >> unused), type);
}

/// Numbers of every size, many of them beside a power of two or a tie in rounding.
Lanes numbers(Type type, std::size_t count, unsigned seed) {
  if (type == Type::boolean) return {0, 1};
  std::mt19937_64 random(seed);
  Lanes lanes;
  if (is_float(type)) {
    for (const Real x : {0.0L, 0.5L, 1.0L, 3.0L, 0x1p-149L, 0x1p-1074L, 65520.0L, kInfinity,
                         std::numeric_limits<Real>::quiet_NaN()}) {
      lanes.insert(lanes.end(), {to_lane(x, type), to_lane(-x, type)});
    }
  } else {
    const Wide half = Wide{1} << (8 * size_of(type) - 1);
    for (const Wide x : {Wide{0}, Wide{1}, Wide{2}, Wide{3}, Wide{7}, Wide{10}, half - 1, half}) {
      lanes.insert(lanes.end(), {wrapped(x, type), wrapped(-x, type)});
    }
  }
  while (lanes.size() < count) {
    const Wide power = Wide{1} << random() % 66;
    const std::array<Wide, 3> sizes = {static_cast<Wide>(random() >> random() % 64), power,
                                       power + (power >> (random() % 2 == 0 ? 24 : 53))};
    const Wide size = sizes[random() % 3] + static_cast<int>(random() % 3) - 1;
    const Wide value = random() % 2 == 0 ? size : -size;
    if (is_float(type)) {
      const Real scale = random() % 2 == 0 ? 1 : std::ldexp(1.0L, -static_cast<int>(random() % 80));
      lanes.push_back(to_lane(static_cast<Real>(value) * scale, type));
      lanes.push_back(to_lane(to_number(random(), type), type));
    } else {
      lanes.push_back(wrapped(value, type));
    }
  }
  return lanes;
}

std::vector<Argument> all_pairs(const Lanes& firsts, const Lanes& seconds) {
  std::vector<Argument> pairs(2);
  for (const std::uint64_t a : firsts) {
    pairs[0].lanes.insert(pairs[0].lanes.end(), seconds.size(), a);
    pairs[1].lanes.insert(pairs[1].lanes.end(), seconds.begin(), seconds.end());
  }
  return pairs;
}

/// Tells the math the true bounds of the lanes.
Argument with_range(const Lanes& lanes, Type type) {
  Range range{static_cast<double>(kInfinity), static_cast<double>(-kInfinity), false};
  for (const std::uint64_t lane : lanes) {
    const auto x = static_cast<double>(to_number(lane, type));
    range = {std::fmin(range.low, x), std::fmax(range.high, x), range.nan || std::isnan(x)};
  }
  return {lanes, range};
}

/// `expected` maps two lanes to one.
template <class Oracle>
void expect_lanes(const Target& target, const Operation& operation, std::vector<Argument> arguments,
                  Oracle expected) {
  arguments.resize(info(operation.op).arity);
  const Lanes results = run(target, operation, arguments);
  for (std::size_t at = 0; at < results.size(); ++at) {
    const std::uint64_t a = arguments.front().lanes[at];
    const std::uint64_t b = arguments.back().lanes[arguments.back().constant ? 0 : at];
    const std::uint64_t want = expected(a, b);
    const Real got_number = to_number(results[at], operation.result);
    const Real want_number = to_number(want, operation.result);
    if (results[at] == want || (std::isnan(got_number) && std::isnan(want_number))) continue;
    const bool either_zero = operation.op == Op::minimum || operation.op == Op::maximum;
    if (either_zero && got_number == want_number) continue;
    const Type type = operation.operand;
    if (emulator_errs(operation, to_number(a, type), to_number(b, type))) continue;
    FAIL() << info(operation.op).name << " from " << name_of(operation.operand) << " to "
           << name_of(operation.result) << std::hex << " of " << a << ", " << b << " gave "
           << results[at] << ", not " << want;
  }
}

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const auto half = static_cast<std::uint64_t>(integer_power(base, exponent / 2));
  return half * half * (exponent % 2 == 0 ? 1 : static_cast<std::uint64_t>(base));
}

// clang-format off
Wide on_integers(Op op, Wide a, Wide b) {
  const bool rounds_up = b != 0 && a % b != 0 && (a < 0) != (b < 0);
  const int shift = b < 0 || b > 64 ? 64 : static_cast<int>(b);
  switch (op) {
    case Op::add:          return a + b;
    case Op::subtract:     return a - b;
    case Op::multiply:     return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
    case Op::floor_divide: return b == 0 ? 0 : a / b - (rounds_up ? 1 : 0);
    case Op::remainder:    return b == 0 ? 0 : a % b + (rounds_up ? b : 0);
    case Op::power:        return integer_power(a, b);
    case Op::negative:     return -a;
    case Op::bitwise_and:  return a & b;
    case Op::bitwise_or:   return a | b;
    case Op::bitwise_xor:  return a ^ b;
    case Op::invert:       return ~a;
    case Op::left_shift:   return a << shift;
    case Op::right_shift:  return a >> shift;
    case Op::bitwise_count: return std::popcount(static_cast<std::uint64_t>(a < 0 ? -a : a));
    case Op::abs:          return a < 0 ? -a : a;
    case Op::sign:         return std::clamp<Wide>(a, -1, 1);
    case Op::minimum:      return std::min(a, b);
    case Op::maximum:      return std::max(a, b);
    default:               return a;
  }
}

bool holds(Op op, Real a, Real b) {
  switch (op) {
    case Op::less:       return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal:      return a == b;
    case Op::not_equal:  return a != b;
    case Op::isnan:      return std::isnan(a);
    case Op::isinf:      return std::isinf(a);
    default:             return std::isfinite(a);
  }
}
// clang-format on

// The references repeat some of ir/graph/arithmetic.cpp on purpose: they share no code with kiln.

/// Python's `divmod`, as NumPy has it.
template <class T>
std::pair<T, T> divmod(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = (a - rest) / b;
  if (rest == 0) {
    rest = std::copysign(T{0}, b);
  } else if ((b < 0) != (rest < 0)) {
    rest += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(T{0}, a / b), rest};
  const T below = std::floor(quotient);
  return {quotient - below > T{0.5} ? below + 1 : below, rest};
}

// clang-format off
template <class T>
T on_floats(Op op, T a, T b) {
  switch (op) {
    case Op::add:          return a + b;
    case Op::subtract:     return a - b;
    case Op::multiply:     return a * b;
    case Op::divide:       return a / b;
    case Op::floor_divide: return divmod(a, b).first;
    case Op::remainder:    return divmod(a, b).second;
    case Op::negative:     return -a;
    case Op::abs:          return std::abs(a);
    case Op::sign:         return a > 0 ? 1 : (a < 0 ? -1 : a);
    case Op::minimum:      return a < b || std::isnan(a) ? a : b;
    case Op::maximum:      return a > b || std::isnan(a) ? a : b;
    case Op::floor:        return std::floor(a);
    case Op::ceil:         return std::ceil(a);
    case Op::trunc:        return std::trunc(a);
    case Op::round:        return std::nearbyint(a);
    case Op::sqrt:         return std::sqrt(a);
    default:               return std::copysign(a, b);
  }
}
// clang-format on

void expect_arithmetic(const Target& target, Op op, Type type,
                       const std::vector<Argument>& arguments) {
  expect_lanes(target, {op, type, type}, arguments, [&](std::uint64_t a, std::uint64_t b) {
    if (is_integer(type)) return wrapped(on_integers(op, to_wide(a, type), to_wide(b, type)), type);
    const auto x = static_cast<double>(to_number(a, type));
    const auto y = static_cast<double>(to_number(b, type));
    if (type == Type::f64) return to_lane(on_floats(op, x, y), type);
    return to_lane(on_floats(op, static_cast<float>(x), static_cast<float>(y)), type);
  });
}

/// The nearest 16-bit float to the nearest `f32`.
Real round_to_16_bits(Real number, Type type) {
  const Real x = static_cast<float>(number);
  if (x == 0 || !std::isfinite(x)) return x;
  const bool half = type == Type::f16;
  const int last_place = std::max(std::ilogb(x), half ? -14 : -126) - (half ? 10 : 7);
  const Real rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
  return std::abs(rounded) >= (half ? 0x1p16L : 0x1p128L) ? x * kInfinity : rounded;
}

std::uint64_t cast(std::uint64_t lane, Type from, Type to) {
  const Real x = to_number(lane, from);
  if (to == Type::boolean) return x != 0 ? 1 : 0;
  if (is_float(to)) return to_lane(size_of(to) == 2 ? round_to_16_bits(x, to) : x, to);
  if (!is_float(from)) return wrapped(to_wide(lane, from), to);
  const Real count = std::ldexp(1.0L, 8 * size_of(to));
  const Real low = is_signed(to) ? -count / 2 : 0;
  return to_lane(std::isnan(x) ? 0 : std::clamp(std::trunc(x), low, low + (count - 1)), to);
}

using Exact = OnTarget;

TEST_P(Exact, IntegersWrapAndNeverTrap) {
  for (const Type type : kIntegers) {
    const Lanes small = {0, 1, 2, 5, 11};
    const auto any = all_pairs(numbers(type, 60, 1), numbers(type, 60, 2));
    auto bounded = all_pairs(small, small);
    for (Argument& argument : bounded) argument = with_range(argument.lanes, type);
    for (const Op op : {Op::add, Op::subtract, Op::multiply, Op::floor_divide, Op::remainder,
                        Op::power, Op::negative, Op::bitwise_and, Op::bitwise_or, Op::bitwise_xor,
                        Op::invert, Op::left_shift, Op::right_shift, Op::abs, Op::sign, Op::minimum,
                        Op::maximum, Op::round, Op::bitwise_count}) {
      expect_arithmetic(GetParam(), op, type, any);
      expect_arithmetic(GetParam(), op, type, bounded);
    }
  }
}

TEST_P(Exact, IntegersMeetConstants) {
  for (const Type type : kIntegers) {
    const Argument any{numbers(type, 200, 3)};
    const Argument bounded = with_range({0, 1, 6, 7, 99, 100, 127}, type);
    for (const std::uint64_t constant : numbers(type, 28, 4)) {
      for (const Op op :
           {Op::floor_divide, Op::remainder, Op::multiply, Op::power, Op::left_shift}) {
        expect_arithmetic(GetParam(), op, type, {any, {{constant}, {}, true}});
        expect_arithmetic(GetParam(), op, type, {bounded, {{constant}, {}, true}});
      }
    }
  }
}

TEST_P(Exact, FloatsAreDividedByConstants) {
  std::mt19937_64 random(8);
  for (const Type type : {Type::f32, Type::f64}) {
    const int digits = type == Type::f32 ? 24 : 53;
    const int least = type == Type::f32 ? -149 : -1074;
    const Real odd = 2 - std::ldexp(1.0L, 1 - digits);
    for (const Real wanted : {3.0L, 7.0L, 255.0L, 1000.0L, 0.9L, 1e-9L, 4e9L, odd, odd / 1024}) {
      const std::uint64_t divisor = to_lane(wanted, type);
      // One unusual lane has all its neighbours divided, so each kind gets a call of its own.
      std::vector<Lanes> kinds = {numbers(type, 200, 9), {}, {}, {}};
      for (int at = 0; at < 600; ++at) {
        const Real tie = 1 + std::ldexp(static_cast<Real>(random() >> (64 - digits) | 1), -digits);
        kinds[1].push_back(to_lane(tie * to_number(divisor, type), type));
        kinds[2].push_back(to_lane(std::ldexp(tie, least + at / 4), type));
        kinds[3].push_back(to_lane(at % 2 == 0 ? 0.0L : -0.0L, type));
      }
      for (const Lanes& dividends : kinds)
        expect_arithmetic(GetParam(), Op::divide, type, {{dividends}, {{divisor}, {}, true}});
    }
  }
}

TEST_P(Exact, FloatsFollowIeeeAndNumPy) {
  for (const Type type : {Type::f32, Type::f64}) {
    const Lanes ordinary = {to_lane(-2.5, type), to_lane(0.1, type), to_lane(7, type)};
    const auto any = all_pairs(numbers(type, 80, 5), numbers(type, 80, 6));
    auto one_bounded = all_pairs(numbers(type, 20, 7), ordinary);
    one_bounded[1] = with_range(one_bounded[1].lanes, type);
    for (const Op op : {Op::add, Op::subtract, Op::multiply, Op::divide, Op::floor_divide,
                        Op::remainder, Op::negative, Op::abs, Op::sign, Op::minimum, Op::maximum,
                        Op::floor, Op::ceil, Op::trunc, Op::round, Op::sqrt, Op::copysign}) {
      expect_arithmetic(GetParam(), op, type, any);
      expect_arithmetic(GetParam(), op, type, one_bounded);
      expect_arithmetic(GetParam(), op, type, {one_bounded[1], one_bounded[0]});
      expect_arithmetic(GetParam(), op, type, {one_bounded[1], one_bounded[1]});
    }
    for (const Real divisor : {0.25L, 3.0L, 0x1p-149L, 0x1p127L, -8.0L}) {
      expect_arithmetic(GetParam(), Op::divide, type,
                        {any[0], {{to_lane(divisor, type)}, {}, true}});
    }
  }
}

TEST_P(Exact, EveryTypeCompares) {
  for (std::size_t index = 0; index < kTypeCount; ++index) {
    const auto type = static_cast<Type>(index);
    const auto pairs = all_pairs(numbers(type, 24, 8), numbers(type, 24, 8));
    for (const Op op :
         {Op::less, Op::less_equal, Op::equal, Op::not_equal, Op::isnan, Op::isinf, Op::isfinite}) {
      expect_lanes(GetParam(), {op, type, Type::boolean}, pairs, [&](auto a, auto b) {
        return holds(op, to_number(a, type), to_number(b, type)) ? 1 : 0;
      });
    }
  }
}

TEST_P(Exact, BoolsOfBothWidthsCombine) {
  for (const auto& [op, table] : {std::pair<Op, Lanes>{Op::add, {0, 1, 1, 1}},
                                  {Op::multiply, {0, 0, 0, 1}},
                                  {Op::bitwise_xor, {0, 1, 1, 0}},
                                  {Op::minimum, {0, 0, 0, 1}}}) {
    EXPECT_EQ(run(GetParam(), {op, Type::boolean, Type::boolean}, all_pairs({0, 1}, {0, 1})),
              table);
  }
  EXPECT_EQ(run(GetParam(), {Op::where, Type::boolean, Type::boolean},
                {{{0, 0, 1, 1}}, {{0, 1, 0, 1}}, {{1, 0, 1, 0}}}),
            (Lanes{1, 0, 0, 1}));
}

TEST_P(Exact, CastsRoundOnceAndSaturate) {
  for (std::size_t pair = 0; pair < kTypeCount * kTypeCount; ++pair) {
    const auto from = static_cast<Type>(pair / kTypeCount);
    const auto to = static_cast<Type>(pair % kTypeCount);
    const auto oracle = [&](std::uint64_t a, std::uint64_t) { return cast(a, from, to); };
    Lanes lanes = numbers(from, 1000, 9);
    expect_lanes(GetParam(), {Op::cast, from, to}, {{lanes}}, oracle);
    for (const Real limit : {0x1p31L - 1, 127.0L}) {
      std::erase_if(lanes, [&](auto lane) { return std::abs(to_number(lane, from)) > limit; });
      expect_lanes(GetParam(), {Op::cast, from, to}, {with_range(lanes, from)}, oracle);
    }
  }
}

TEST_P(Exact, EverySixteenBitFloatSurvivesBitcasts) {
  Lanes all(1U << 16U);
  for (std::size_t bits = 0; bits < all.size(); ++bits) all[bits] = bits;
  for (const Type type : {Type::f16, Type::bf16}) {
    const Lanes floats = run(GetParam(), {Op::bitcast, Type::u16, type}, {{all}});
    const Lanes back = run(GetParam(), {Op::bitcast, type, Type::u16}, {{floats}});
    const int fraction_bits = type == Type::f16 ? 10 : 7;
    const int top = (1 << (15 - fraction_bits)) - 1;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const int field = bits >> fraction_bits & top;
      const int fraction = bits & ((1 << fraction_bits) - 1);
      const Real got = to_number(floats[bits], type);
      if (field == top && fraction != 0) {
        ASSERT_TRUE(std::isnan(got) && std::isnan(to_number(floats[back[bits]], type))) << bits;
        continue;
      }
      const Real digits = fraction + (field == 0 ? 0 : 1 << fraction_bits);
      const Real size = std::ldexp(digits, std::max(field, 1) - top / 2 - fraction_bits);
      ASSERT_EQ(got, (field == top ? kInfinity : size) * (bits >> 15 == 0 ? 1 : -1)) << bits;
      ASSERT_EQ(back[bits], bits);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Exact, testing::ValuesIn(targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace kiln::ir::math::test
