// The code that only some cores get, which the kernels' tests meet only on those.

#include <gmock/gmock.h>

#include "tests/planner/traced.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

ir::Compiled compiled_for(const ir::Machine& machine, const std::string& text,
                          const std::string& inputs) {
  const Traced traced(text, inputs_from(inputs));
  ir::Request request = traced.request(machine);
  request.explain = true;
  return ir::compile(request);
}

std::string late_plan(const std::string& text, const std::string& inputs) {
  ir::Machine machine = avx512_machine();
  machine.fetches_late = true;
  return compiled_for(machine, text, inputs).plan;
}

TEST(LateFetcher, RunsAheadOfLongStreamsOutsideTheCache) {
  EXPECT_THAT(late_plan("x * 2", "x=f32:1000000"),
              AllOf(HasSubstr("prefetch x[i0 + 512]"), HasSubstr("prefetch out[i0 + 512]")));
  EXPECT_THAT(late_plan("x * 2", "x=f32:10000"), Not(HasSubstr("prefetch")));
  EXPECT_THAT(late_plan("x[:, :100] * 2", "x=f32:10000x1000"),
              AllOf(Not(HasSubstr("prefetch x")), HasSubstr("prefetch out")));
  EXPECT_THAT(late_plan("x - m", "x=f32:500000x3 m=f32:3"), Not(HasSubstr("prefetch m")));
  EXPECT_EQ(late_plan("softmax(x)", "x=f32:5000x128"),
            compiled_for(avx512_machine(), "softmax(x)", "x=f32:5000x128").plan);
  EXPECT_THAT(compiled_for(avx512_machine(), "x * 2", "x=f32:1000000").plan,
              Not(HasSubstr("prefetch")));
}

TEST(LateFetcher, RunsAheadOfTheRowsOfTiles) {
  EXPECT_THAT(late_plan("x + y.T", "x=f32:1000x1000 y=f32:1000x1000"),
              AllOf(HasSubstr("prefetch out[1000*i0 + i1 + 32], 16 lines 4000 bytes apart"),
                    HasSubstr("prefetch y[i0 + 1000*i1 + 16], 16 lines 4000 bytes apart")));
  // The next 16 short rows are one stream.
  EXPECT_THAT(late_plan("cumsum(x, 1)", "x=f32:10000x240"),
              HasSubstr("prefetch out[240*i0 + 16*i1 + 3840], 16 lines 64 bytes apart"));
}

TEST(SlowDivider, IsSparedConstantDivisorsUnlessOtherWorkHidesIt) {
  ir::Machine machine = avx512_machine();
  machine.slow_divider = true;
  const auto program = [&](const std::string& text) {
    return ir::to_string(compiled_for(machine, text, "x=f64:10000").programs[0]);
  };
  EXPECT_THAT(program("x / 1000"), HasSubstr("fms"));
  EXPECT_THAT(program("(sqrt(x) + sqrt(x + 1)) / 1000"), Not(HasSubstr("fms")));
}

}  // namespace
}  // namespace kiln::test
