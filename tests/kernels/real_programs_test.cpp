// A tensor has one value in a call, however many passes and stages need it. These properties of
// random programs on real-valued floats follow from that alone, and so need no tolerance.

#include "tests/support/real_programs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(RealPrograms);

bool all_hold(const Tensor& truths) { return std::ranges::count(truths.values, 0) == 0; }

bool is_finite(const Tensor& x) {
  return std::ranges::all_of(x.values, [](Real value) { return std::isfinite(value); });
}

/// Which property of `y` fails along the axis, if any.
std::string find_second_value(const std::string& statements, const std::vector<Input>& inputs,
                              std::int64_t axis, Target target) {
  const auto results = [&](const char* text) {
    const std::string kernel = statements + fmt::format(fmt::runtime(text), axis);
    return run(compile(kernel, {.target = target}), inputs);
  };
  if (!all_hold(results("any(y == max(y, {0}, True), {0})")[0])) {
    return "no element equals the greatest";
  }
  if (!is_finite(results("softmax(y * 1e12, {0})")[0])) return "a softmax is not finite";
  if (!is_finite(results("grad(max(y, {0}), y), min(y)")[0])) return "a gradient is not finite";
  const std::vector<Tensor> copies = results("y, (y.T + y[..., None].T[0] * 0).T, min(y, {0})");
  if (copies[0].values != copies[1].values) return "two results differ";
  const std::vector<Tensor> sums = results("y, sum(y.astype(f32) == y.T.astype(f32).T), max(y)");
  return std::ranges::max(sums[0].values) == sums[2].values[0] ? "" : "the greatest is no element";
}

TEST_P(RealPrograms, GiveEachTensorOneValue) {
  int failures = 0;
  for (const std::int64_t seed : seeds(is_slow() ? 4 : 300)) {
    if (failures >= 10) break;
    const bool is_large = seed % 30 == 0 && emulator().empty();
    const RealProgram program(static_cast<std::uint64_t>(seed), is_large ? 200'000 : 2500);
    std::vector<Input> inputs = program.inputs();
    for (Input& input : inputs) {
      input.tensor = random_.uniform(input.tensor.type, input.tensor.shape, -2, 2);
    }
    for (const auto& [name, shape] : program.variables()) {
      if (shape.empty() || (name != program.variables().back().name && !random_.one_in(4)))
        continue;
      const std::string statements = program.text() + "y = " + name + "; ";
      const std::int64_t axis = random_.between(0, std::ssize(shape));
      std::string fault;
      try {
        fault = find_second_value(statements, inputs, axis, GetParam());
      } catch (const Error& error) {
        fault = error.what();
      }
      if (fault.empty()) continue;
      ++failures;
      ADD_FAILURE() << "KILN_TEST_SEED=" << seed << "\n"
                    << statements << "\n  axis " << axis << ": " << fault;
    }
  }
}

TEST_P(RealPrograms, ASumThatIsTooLargeToStoreIsRepeatedExactly) {
  const std::int64_t points = emulator().empty() && GetParam() != Target::cuda ? 2500 : 40;
  for (const Ints& shape : {Ints{points, 19}, {points, 3, 5}}) {
    const std::vector<Input> inputs = {{"a", random_.uniform(f32, shape, -1, 1)}};
    const std::string distances = fmt::format("d = sum((a[:, None] - a * 0.9) ** 2, {}); ",
                                              shape.size() == 2 ? "2" : "(2, 3)");
    const Kernel kernel = compiled(
        distances + "any(d == max(d, 0, True), 0), any(d == min(d, 1, True), 1), any(d == max(d))");
    for (const Tensor& truths : run(kernel, inputs)) EXPECT_TRUE(all_hold(truths));
  }
}

}  // namespace
}  // namespace kiln::test
