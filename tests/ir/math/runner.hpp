#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "ir/machine.hpp"
#include "ir/math/math.hpp"
#include "ir/program/executable.hpp"

namespace kiln::ir::math::test {

using Real = long double;
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

/// A machine to write the math for, and what then runs it.
struct Target {
  std::string name;
  Machine machine;
  std::unique_ptr<Executable> (*compile)(std::span<const Program>);
  std::string why_unusable;
};

inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

/// The real targets, and the interpreter standing in for machines with other features.
std::vector<Target> targets();

class OnTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!GetParam().why_unusable.empty()) GTEST_SKIP() << GetParam().why_unusable;
  }
};

/// What lanes hold, in the low bits: see `kind_of`. A bool is 0 or 1.
using Lanes = std::vector<std::uint64_t>;

struct Argument {
  Lanes lanes;
  std::optional<Range> range = {};  ///< What the math is told, if more than the type.
  bool constant = false;            ///< The one lane is a constant of the program.
};

struct Operation {
  Op op;
  Type operand;
  Type result;
  Accuracy accuracy = Accuracy::precise;
};

/// Applies the operation to each element. Also checks the results against `range_of`.
Lanes run(const Target& target, const Operation& operation, const std::vector<Argument>& arguments);

bool under_bochs();
/// Whether the tests run under Bochs, and it gets these operands wrong.
bool emulator_errs(const Operation& operation, long double a, long double b);

/// Exact for every type where `long double` has 64 bits of precision or more.
long double to_number(std::uint64_t lane, Type type);
std::uint64_t to_lane(long double number, Type type);

}  // namespace kiln::ir::math::test
