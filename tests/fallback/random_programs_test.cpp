// Fusion, shared registers and work in the caller's memory must change nothing. Random programs
// that load and store overlapping parts of one array are compared with a plain evaluation.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "ir/program/builder.hpp"
#include "tests/backends/reference.hpp"
#include "tests/fallback/harness.hpp"

namespace kiln::fallback::test {
namespace {

using ir::Kind;
using ir::Opcode;
using ir::ValueId;

/// In floats. Accesses start up to this far from the middle of the array.
constexpr int kReach = 40;
constexpr int kMiddle = 1024;

class Generator {
 public:
  Generator(unsigned seed, int lanes) : random_(seed), build_(machine(), lanes) {}

  ir::Program run() && {
    base_ = build_.emit(Opcode::argument, Kind::scalar, {}, 0);
    values_ = {load(), build_.number(Kind::f32, 0.5)};
    block(0);
    store(values_.back());
    return std::move(build_).finish();
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  /// Mostly a recent one, so that lives are short and there is much to fuse.
  ValueId value() {
    const std::size_t choices = below(3) == 0 ? values_.size() : std::min(values_.size(), 2UL);
    return values_[values_.size() - 1 - below(choices)];
  }
  ValueId apply(Opcode opcode, ValueId a, ValueId b) {
    return build_.emit(opcode, Kind::f32, {a, b});
  }
  ValueId mask() {
    constexpr std::array kComparisons{Opcode::lt, Opcode::le, Opcode::eq, Opcode::nle};
    return build_.emit(kComparisons[below(4)], Kind::m32, {value(), value()});
  }
  ir::Address address() {
    return {base_, counter_, 4, std::int64_t{4} * (below(2) == 0 ? 0 : below(kReach) - kReach / 2)};
  }
  ValueId stride() { return build_.scalar(std::array{4, 4, 4, 4, 8, -4}[below(6)]); }

  ValueId load() {
    const ValueId step = below(5) == 0 ? build_.scalar(0) : stride();
    return build_.load(ir::Type::f32, address(), step, build_.scalar(build_.lanes()),
                       ir::Memory::changing);
  }
  void store(ValueId stored) {
    const int count = below(4) == 0 ? 1 + below(build_.lanes()) : build_.lanes();
    build_.store(ir::Type::f32, address(), stride(), build_.scalar(count), stored);
  }

  ValueId polynomial() {
    const ValueId x = value();
    ValueId p = value();
    for (int terms = 1 + below(11); terms > 0; --terms) {
      const ValueId factor = below(6) == 0 ? value() : x;
      const ValueId product =
          below(2) == 0 ? apply(Opcode::mul, p, factor) : apply(Opcode::mul, factor, p);
      p = apply(Opcode::add, product, build_.number(Kind::f32, 0.1 * below(9)));
    }
    // Bounded, or else later values would all be infinite.
    return apply(Opcode::min, apply(Opcode::max, p, build_.number(Kind::f32, -2)),
                 build_.number(Kind::f32, 2));
  }

  void nested_block(int depth) {
    std::vector<ValueId> carried(below(4));
    std::ranges::generate(carried, [&] { return value(); });
    const std::vector<ValueId> outside = values_;
    const ValueId outer_counter = counter_;
    if (below(3) == 0) {
      build_.open_branch(mask(), carried);
    } else {
      counter_ = build_.open_loop(build_.scalar(0), build_.scalar(below(4)), 1, carried);
    }
    values_.insert(values_.end(), carried.begin(), carried.end());
    block(depth + 1);
    std::ranges::generate(carried, [&] { return value(); });
    build_.close(carried);
    counter_ = outer_counter;
    values_ = outside;
    values_.insert(values_.end(), carried.begin(), carried.end());
  }

  void block(int depth) {
    constexpr std::array kArithmetic{Opcode::add, Opcode::sub, Opcode::mul,
                                     Opcode::div, Opcode::min, Opcode::max};
    for (int left = below(depth == 0 ? 24 : 8); left > 0; --left) {
      const int choice = below(12);
      if (choice < 2) {
        values_.push_back(load());
      } else if (choice < 4) {
        store(value());
      } else if (choice < 6 && depth < 3) {
        nested_block(depth);
      } else if (choice == 6) {
        values_.push_back(polynomial());
      } else if (choice == 7) {
        values_.push_back(build_.emit(Opcode::select, Kind::f32, {mask(), value(), value()}));
      } else {
        values_.push_back(apply(kArithmetic[below(6)], value(), value()));
      }
    }
  }

  std::mt19937 random_;
  ir::ProgramBuilder build_;
  std::vector<ValueId> values_;
  ValueId base_ = -1;
  ValueId counter_ = -1;
};

bool same_value(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : std::bit_cast<int>(a) == std::bit_cast<int>(b);
}

TEST(RandomPrograms, MatchAPlainEvaluation) {
  constexpr std::array kLanes{1, 5, 16, 17, 32, 48, 48, 64, 100, 256};
  std::vector<float> start(2 * kMiddle);
  for (std::size_t at = 0; at < start.size(); ++at) start[at] = std::sin(static_cast<float>(at));
  for (unsigned seed = 0; seed < 4000; ++seed) {
    const ir::Program program = Generator(seed, kLanes[seed % kLanes.size()]).run();
    std::vector<float> expected = start;
    backends_test::run_reference(program, std::array{address_of(&expected[kMiddle])});
    std::vector<float> actual = start;
    ASSERT_EQ(interpret(program, {address_of(&actual[kMiddle])}), 0);
    ASSERT_TRUE(std::ranges::equal(actual, expected, same_value)) << "seed " << seed << '\n'
                                                                  << to_string(program);
  }
}

}  // namespace
}  // namespace kiln::fallback::test
