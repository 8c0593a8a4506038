// A kernel that grows tenfold may cost about ten times as much, and no more. The costs are counted
// in the plan, so no clock is read.

#include <fmt/format.h>

#include <array>

#include "tests/planner/traced.hpp"

namespace kiln::test {
namespace {

struct Costs {
  double nanoseconds = 0;  ///< As the plan counts them, from the turns of all its loops.
  double instructions = 0;
  double bytes = 0;
};

Costs costs_of(const std::string& text, const std::string& inputs, const ir::Machine& machine) {
  const Traced traced(text, inputs_from(inputs));
  const ir::Compiled compiled = ir::compile(traced.request(machine));
  const ir::Launch& launch = compiled.launch;
  Costs costs{.bytes = static_cast<double>(launch.workspace_bytes.constant +
                                           launch.scratch_bytes.constant)};
  for (const ir::Launch::Stage& stage : launch.stages) {
    costs.nanoseconds += static_cast<double>(stage.nanoseconds.constant);
  }
  for (const ir::Program& program : compiled.programs) {
    costs.instructions += static_cast<double>(program.instructions.size());
  }
  return costs;
}

/// Kernels that repeat a step on `y`.
struct Family {
  const char* step;
  const char* result;
  bool needs_every_step;  ///< As a gradient does, so that its memory may grow.
};

constexpr std::array kFamilies = {
    Family{"y = y + tanh(rms_norm(y) * w);", "y", false},
    Family{"y = y + tanh(rms_norm(y) * w);", "grad(y, x), grad(y, w)", true},
    Family{"y = layer_norm(y * w + y);", "grad(y * y, x)", true},
    Family{"y = softmax(y, 0) + softmax(y, 1);", "y", false},
    Family{"y = y / sum(y, 0); y = y / sum(y, 1, True);", "y", false},
    Family{"y = y - mean(y) * w;", "y", false},
    Family{"y = y[2:, 1:-1] + y[:-2, 1:-1] + y[1:-1, 2:] + y[1:-1, :-2];", "y", false},
    Family{"y = sin(y[1:] - y[:-1]);", "grad(y, x)", true},
    Family{"y = exp(y) + flip(y, 0) * flip(y, 1);", "y", false},
    Family{"y = concatenate([y[:, 1:], y[:, :1]], 1) * y;", "y", false},
    Family{"y = y * y + reshape(transpose(y), y.shape);", "y", false},
    Family{"y = y + tanh(y)[i];", "y", false},
};

TEST(Growth, AttentionTakesMemoryInProportionToItsLength) {
  for (const char* text :
       {"softmax(q @ swapaxes(k, 1, 2)) @ v", "softmax(tril(q @ swapaxes(k, 1, 2)) / 8) @ v",
        "s = einsum('hid,hjd->hij', q, k); e = exp(s - max(s, -1, True)); e @ v / sum(e, -1, "
        "True)"}) {
    for (const int depth : {16, 64, 512}) {
      const std::string inputs =
          fmt::format("q=f32:{0} k=f32:{0} v=f32:{0}", fmt::format("2x20000x{}", depth));
      EXPECT_LT(costs_of(text, inputs, avx2_machine()).bytes, 20'000 * 1024) << text << inputs;
    }
  }
}

TEST(Growth, TenTimesTheStepsCostAboutTenTimesAsMuch) {
  // A small kernel fuses whole, and a large one must store what its stages hand on.
  constexpr double kSlack = 3;
  Random random(setting("KILN_TEST_SEED", 1));
  for (const Family& family : kFamilies) {
    const std::int64_t rows = random.between(200, 1500);
    const std::int64_t columns = random.between(200, 1500);
    const std::int64_t steps = random.between(6, 10);
    const std::string inputs = fmt::format("x=f32:{0}x{1} w=f32:{1} i=i32:{0}", rows, columns);
    SCOPED_TRACE(fmt::format("{} times {} {} of {}", steps, family.step, family.result, inputs));
    for (const ir::Machine& machine : {avx2_machine(), interpreter_machine()}) {
      const auto costs_after = [&](std::int64_t count) {
        std::string text = "y = x;";
        for (std::int64_t step = 0; step < count; ++step) text += family.step;
        return costs_of(text + family.result, inputs, machine);
      };
      const Costs small = costs_after(steps);
      const Costs large = costs_after(10 * steps);
      EXPECT_LE(large.nanoseconds, 10 * kSlack * small.nanoseconds);
      EXPECT_LE(large.instructions, 10 * kSlack * small.instructions);
      const double arrays = large.bytes / static_cast<double>(4 * rows * columns);
      EXPECT_LE(arrays, family.needs_every_step ? 3 * 10 * steps : 6);
    }
  }
}

TEST(Growth, TenTimesTheDataCostsWhatTheResultsNeed) {
  struct Kernel {
    const char* text;
    double growth;  ///< Of the work that cannot be avoided.
  };
  const ir::Machine machine = avx2_machine();
  Random random(setting("KILN_TEST_SEED", 1));
  for (const auto& [text, growth] : {
           Kernel{"sum((x[:, None] - x) ** 2, -1)[i]", 10},
           Kernel{"softmax(sum(x[:, None] * x, -1))[:4]", 10},
           Kernel{"x / sqrt(sum(x * x, 0))", 10},
           Kernel{"mean(max(x, 1) - log(sum(exp(x), 1)))", 10},
           Kernel{"min(sum((x[:, None] - x) ** 2, -1), 1)", 100},
           Kernel{"grad(sum(exp(-sum((x[:, None] - x) ** 2, -1))), x)", 100},
       }) {
    const std::int64_t rows = random.between(3000, 6000);
    const auto costs_with = [&, text = text](std::int64_t count) {
      return costs_of(text, fmt::format("x=f32:{}x24 i=i64:4", count), machine);
    };
    const Costs large = costs_with(10 * rows);
    EXPECT_LE(large.nanoseconds, 2 * growth * costs_with(rows).nanoseconds) << text << rows;
    // At most 64 pieces of a sum, and never a value for each pair of rows.
    EXPECT_LE(large.bytes, 130 * 10 * rows * 24 * 4) << text << rows;
  }
}

}  // namespace
}  // namespace kiln::test
