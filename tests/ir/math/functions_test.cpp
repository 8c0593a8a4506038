#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "ir/math/function.hpp"
#include "tests/ir/math/runner.hpp"
#include "tools/sweep/reference.hpp"

namespace kiln::ir::math::test {
namespace {

constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
constexpr std::size_t kSamples = 3000;

std::vector<Op> approximated() {
  std::vector<Op> ops;
  for (std::size_t at = 0; at < kOps.size(); ++at) {
    if (is_approximated(static_cast<Op>(at))) ops.push_back(static_cast<Op>(at));
  }
  return ops;
}

const reference::Function& reference_for(Op op) {
  const reference::Function* const function = reference::find(info(op).name);
  ensure(function != nullptr, "a function has no row in tools/sweep/reference.hpp");
  return *function;
}

Lanes edges(Type type) {
  const bool narrow = type == Type::f32;
  const Real largest =
      narrow ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const Real tiny = narrow ? 0x1p-126L : 0x1p-1022L;
  const Real pi = std::numbers::pi_v<Real>;
  Lanes lanes = {to_lane(kNan, type), to_lane(-kNan, type) | 0x155};
  for (const Real size : {0.0L, to_number(1, type), tiny, 0.5L, 1.0L, 2.0L, 3.0L, pi / 2, pi,
                          std::log(largest), 0x1p24L, 0x1p53L, largest, kInfinity}) {
    lanes.insert(lanes.end(), {to_lane(size, type), to_lane(-size, type)});
  }
  return lanes;
}

Lanes samples(Type type, unsigned seed) {
  Lanes lanes;
  const auto take = [&](const auto& numbers) {
    for (const auto number : numbers) lanes.push_back(to_lane(number, type));
  };
  if (type == Type::f32) take(reference::samples<float>(kSamples, seed));
  if (type == Type::f64) take(reference::samples<double>(kSamples, seed));
  return lanes;
}

std::vector<Argument> arguments_for(Op op, Type type) {
  std::vector<Argument> arguments = {{samples(type, 1)}, {samples(type, 2)}};
  const Lanes all_edges = edges(type);
  for (const std::uint64_t x : all_edges) {
    arguments[0].lanes.insert(arguments[0].lanes.end(), all_edges.size(), x);
    arguments[1].lanes.insert(arguments[1].lanes.end(), all_edges.begin(), all_edges.end());
  }
  arguments.resize(info(op).arity);
  return arguments;
}

template <class T>
void expect_promise_kept(const Operation& operation, const std::vector<Argument>& arguments,
                         const Lanes& results) {
  const reference::Promise<T> promise(reference_for(operation.op),
                                      static_cast<reference::Tier>(operation.accuracy));
  const auto number = [&](const Lanes& lanes, std::size_t at) {
    return static_cast<T>(to_number(lanes[at % lanes.size()], operation.operand));
  };
  for (std::size_t at = 0; at < results.size(); ++at) {
    const T x = number(arguments.front().lanes, at);
    const T y = number(arguments.back().lanes, at);
    if (emulator_errs(operation, x, y)) continue;
    if (sizeof(T) == sizeof(double) && under_bochs()) {
      // Its x87 logarithm and arctangent are many ULPs off, so the `double` reference counts too.
      const double want = reference_for(operation.op).for_f32(x, y);
      if (std::abs(number(results, at) - want) <= (promise.bound() - 1) * promise.ulp(x, want))
        continue;
    }
    ASSERT_LE(promise.error(x, y, number(results, at)), promise.bound())
        << name_of(operation.operand) << " " << info(operation.op).name << " of " << std::hexfloat
        << x << ", " << y << " gave " << number(results, at);
  }
}

void expect_accurate(const Target& target, Op op, Type type, const std::vector<Argument>& arguments,
                     Accuracy accuracy = Accuracy::precise) {
  const Operation operation{op, type, type, accuracy};
  const Lanes results = run(target, operation, arguments);
  if (type == Type::f32) expect_promise_kept<float>(operation, arguments, results);
  if (type == Type::f64) expect_promise_kept<double>(operation, arguments, results);
}

using Approximation = OnTarget;

TEST_P(Approximation, KeepsTheBoundOfEveryTier) {
  for (const Op op : approximated()) {
    for (const Accuracy accuracy : {Accuracy::precise, Accuracy::fast, Accuracy::coarse}) {
      expect_accurate(GetParam(), op, Type::f32, arguments_for(op, Type::f32), accuracy);
    }
    // An f64 is precise whatever the tier.
    expect_accurate(GetParam(), op, Type::f64, arguments_for(op, Type::f64), Accuracy::coarse);
  }
}

TEST_P(Approximation, KeepsTheBoundWithTheShortcutsThatRangesAllow) {
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Range range : {Range{.high = 0}, Range{.high = 64}, Range{-86, 86, false}}) {
      for (const Op op : {Op::exp, Op::exp2, Op::expm1}) {
        Argument argument{arguments_for(op, type)[0].lanes, range};
        std::erase_if(argument.lanes, [&](std::uint64_t lane) {
          const Real x = to_number(lane, type);
          return std::isnan(x) ? !range.nan : x < range.low || x > range.high;
        });
        for (const Accuracy accuracy : {Accuracy::precise, Accuracy::fast, Accuracy::coarse}) {
          expect_accurate(GetParam(), op, type, {argument}, accuracy);
        }
      }
    }
  }
}

TEST_P(Approximation, TakesMaskedScoresToZeroWithoutUnderflow) {
  for (const Type type : {Type::f32, Type::f64}) {
    const Lanes masked = {to_lane(-kInfinity, type), to_lane(-1e30, type), to_lane(-1e4, type)};
    for (const Accuracy accuracy : {Accuracy::precise, Accuracy::fast, Accuracy::coarse}) {
      std::feclearexcept(FE_ALL_EXCEPT);
      EXPECT_EQ(run(GetParam(), {Op::exp, type, type, accuracy}, {{masked, Range{.high = 0}}}),
                Lanes(masked.size(), 0));
      EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0);
    }
  }
}

TEST_P(Approximation, RaisesToConstantPowers) {
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Real y : {-2.0L, -1.0L, 0.0L, 0.5L, 1.0L, 2.2L, 3.0L, 4.0L, 5.0L}) {
      expect_accurate(GetParam(), Op::power, type,
                      {arguments_for(Op::power, type)[0], {{to_lane(y, type)}, {}, true}});
    }
  }
}

TEST_P(Approximation, ReducesTheAnglesNearestToAMultipleOfHalfPi) {
  for (const Op op : {Op::sin, Op::cos, Op::tan}) {
    expect_accurate(GetParam(), op, Type::f64,
                    {{{to_lane(std::ldexp(6381956970095103.0L, 797), Type::f64)}}});
    expect_accurate(GetParam(), op, Type::f32,
                    {{{to_lane(std::ldexp(16367173.0L, 72), Type::f32)}}});
  }
}

TEST_P(Approximation, IsExactAtZeroAndInfinity) {
  for (const auto& [type, accuracy] : {std::pair(Type::f32, Accuracy::precise),
                                       {Type::f32, Accuracy::fast},
                                       {Type::f64, Accuracy::precise}}) {
    Lanes lanes;
    for (const Real x : {0.0L, -0.0L, kInfinity, -kInfinity}) lanes.push_back(to_lane(x, type));
    for (const Op op : approximated()) {
      if (info(op).arity != 1) continue;
      const Lanes results = run(GetParam(), {op, type, type, accuracy}, {{lanes}});
      for (std::size_t at = 0; at < lanes.size(); ++at) {
        const Real x = to_number(lanes[at], type);
        const Real want = to_number(to_lane(reference_for(op).for_f64(x, 0), type), type);
        const Real got = to_number(results[at], type);
        if (std::isnan(want) || (op == Op::softplus && x == 0)) continue;
        EXPECT_EQ(got, want) << info(op).name << " of " << name_of(type) << " " << x;
        if (x == 0) {
          EXPECT_EQ(std::signbit(got), std::signbit(want)) << info(op).name << " of " << x;
        }
      }
    }
  }
}

TEST_P(Approximation, GivesTheSameBitsBesideAnyNeighbours) {
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Op op : approximated()) {
      // Ordinary numbers, alone and then with every kind of lane that takes a rare branch.
      std::vector<Argument> alone(info(op).arity);
      for (Argument& argument : alone) {
        for (int i = 1; i <= 256; ++i) argument.lanes.push_back(to_lane(i / 37.0L, type));
      }
      std::vector<Argument> mixed = alone;
      const Lanes odd = edges(type);
      for (std::size_t at = 0; at < 256; at += 2) mixed[0].lanes[at] = odd[at / 2 % odd.size()];
      const Lanes want = run(GetParam(), {op, type, type}, alone);
      const Lanes got = run(GetParam(), {op, type, type}, mixed);
      for (std::size_t at = 1; at < 256; at += 2) {
        if (std::isnan(to_number(want[at], type))) continue;
        ASSERT_EQ(got[at], want[at]) << info(op).name << " " << name_of(type);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Approximation, testing::ValuesIn(targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace kiln::ir::math::test
