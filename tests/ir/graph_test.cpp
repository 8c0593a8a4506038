#include <gmock/gmock.h>

#include <bit>

#include "tests/ir/front_end.hpp"

namespace kiln::ir {
namespace {

using testing::HasSubstr;

bool is_one_node(const std::string& a, const std::string& b) {
  lang::Tracer tracer;
  const Graph graph = graph_of("(" + a + "), (" + b + ")", tracer);
  return graph.results[0] == graph.results[1];
}

TEST(Graph, PrintsWhatTheResultsNeed) {
  EXPECT_EQ(printed("unused = log(x); softmax(x[::-1, 1:] * s)"),
            "%0: f32 3x4 = input x\n"
            "%1: f32 3x3 = %0[2 - i0, 1 + i1]\n"
            "%2: f32 scalar = input s\n"
            "%3: f32 3x3 = %2[]\n"
            "%4: f32 3x3 = multiply(%1, %3)\n"
            "%5: f32 3x1 = max(%4) over i1\n"
            "%6: f32 3x3 = %5[i0, 0]\n"
            "%7: f32 3x3 = subtract(%4, %6)\n"
            "%8: f32 3x3 = exp(%7)\n"
            "%9: f32 3x1 = sum(%8) over i1\n"
            "%10: f32 3x1 = 1\n"
            "%11: f32 3x1 = divide(%10, %9)\n"
            "%12: f32 3x3 = %11[i0, 0]\n"
            "%13: f32 3x3 = multiply(%8, %12)\n"
            "return %13\n");
}

TEST(Graph, SpellingsOfOneValueShareANode) {
  for (const auto& [a, b] : Pairs{
           {"x * y", "y * x"},
           {"x > y", "y < x"},
           {"x ** 2", "x * x"},
           {"x / 4", "0.25 * x"},
           {"x * 1 / 1 - 0 + -0.0", "x"},
           {"-(x * -1)", "x"},
           {"i + 0", "floor(i)"},
           {"relu(x)", "maximum(0, x)"},
           {"b + b[::-1]", "b | flip(b)"},
           {"where(True, x, y)", "x"},
           {"x.T.T[...]", "x.astype(f32)"},
           {"x[1:][::-1][:, None].T[2]", "x[None, :0:-1, 2]"},
           {"x.reshape(12).reshape(3, 4)", "x"},
           {"x.reshape(3, 1, 4)", "x[:, None]"},
           {"concatenate([x[:0], x])", "x"},
           {"sum(x[:1], 0)", "x[0]"},
           {"stop_gradient(x)", "x"},
           {"mean(rows, 0, True)", "sum(rows, 0, True) / rows.shape[0]"},
           {"x * (s + n)", "(s + n) * x"},
           {"grad(sum(x * y), x)", "y"},
           {"exp(empty)", "empty + 1"},
           {"softmax(x)",
            "exp(x - max(x, -1, True)) * (1 / sum(exp(x - x.max(1, True)), 1, True))"},
       }) {
    EXPECT_TRUE(is_one_node(a, b)) << a << " and " << b;
  }
}

TEST(Graph, KeepsWhatDiffersForSomeInput) {
  for (const auto& [a, b] : Pairs{{"x + 0", "x"},
                                  {"x - -0.0", "x"},
                                  {"x * 0", "y * 0"},
                                  {"0 - x", "-x"},
                                  {"x / 3", "x * (1 / 3)"},
                                  {"x ** 0.5", "sqrt(x)"},
                                  {"(x + 1) + 2", "x + 3"},
                                  {"x == x", "y == y"},
                                  {"x / 2.0 ** -140", "x * 2.0 ** 140"}}) {
    EXPECT_FALSE(is_one_node(a, b)) << a << " and " << b;
  }
}

TEST(Graph, RollsByAShiftOfAnySize) {
  EXPECT_TRUE(is_one_node("roll(wide, 2 ** 63, 1)", "roll(wide, 3, 1)"));
  EXPECT_TRUE(is_one_node("roll(wide, -2 ** 63, 1)", "roll(wide, 2, 1)"));
}

TEST(Graph, ALinspaceOfNoPointsIsEmpty) {
  EXPECT_TRUE(is_one_node("linspace(0, 1, 0, False)", "zeros(0)"));
}

TEST(Graph, JoinsManyPartsAsABalancedTree) {
  lang::Tracer tracer;
  const Graph graph = graph_of("concatenate([x, y, z, w, -x, -y, -z, -w])", tracer);
  int depth = 0;
  for (NodeId id = graph.results[0]; graph[id].kind == NodeKind::concat; id = graph[id].operands[0])
    ++depth;
  EXPECT_EQ(depth, 3);
}

TEST(WeakNumbers, AreComputedAsPythonDoes) {
  for (const auto& [a, b] : Pairs{
           {"7 // -2", "-4"},
           {"-7 % 3", "2"},
           {"7.5 // 2", "3.0"},
           {"-7.5 % 2", "0.5"},
           {"1 // 0.1", "9.0"},
           {"7 / 2", "3.5"},
           {"10 ** -3", "0.001"},
           {"-2 ** 2", "-4"},
           {"2 ** 3 ** 2", "512"},
           {"2 ** -1 * 4", "2.0"},
           {"1 + 2 << 3 & 0xFF ^ 1 | 64", "89"},
           {"True + True", "2"},
           {"~5", "-6"},
           {"2 ** 53 + 1 > 2.0 ** 53", "True"},
           {"~True", "1 > 2"},
           {"-1 >> 100", "-1"},
           {"(2 ** 62 + 1) % 10", "5"},
           {"round(2.5)", "2.0"},
           {"maximum(1, 2.5)", "2.5"},
           {"sqrt(16)", "4.0"},
           {"gelu(-inf)", "-0.0"},
           {"1_000 + 0b11 + 0o17", "1018"},
           {"1e999", "inf"},
           {"1e-999", "0."},
           {".5E+1", "5.0"},
           {"x.size + x.ndim", "14"},
           {"x.shape[::-1][0]", "4"},
           {"i32(-2.7)", "-2"},
       }) {
    EXPECT_TRUE(is_one_node(a, b)) << a << " and " << b;
  }
}

TEST(WeakNumbers, HaveARuleForEveryOperation) {
  for (std::size_t at = 0; at < kOps.size(); ++at) {
    const auto op = static_cast<Op>(at);
    const std::vector<Number> ones(static_cast<std::size_t>(info(op).arity), Number::of_integer(1));
    Number result;
    EXPECT_EQ(compute(op, ones, result),
              info(op).domain == Domain::special ? Fault::no_rule : Fault::none)
        << info(op).name;
  }
}

TEST(WeakNumbers, ThatComeWithACallAreCheckedByTheHost) {
  lang::Tracer tracer;
  const Graph graph = graph_of("q + n * 2, rows * (s / (n - 1) + rows.shape[0])", tracer);
  const lang::HostProgram& host = tracer.host();
  ASSERT_EQ(host.slot_count(), 2U);
  ASSERT_EQ(graph.inputs.size(), 4U);
  const std::array<std::int64_t, 1> extents = {10};
  const auto numbers = [](std::int64_t n) {
    return std::array{Number::of_integer(n), Number::of_real(3)};
  };

  std::vector<std::uint64_t> words(host.word_count());
  ASSERT_TRUE(host.evaluate(numbers(7), extents, words));
  EXPECT_EQ(words[0], 14U);
  EXPECT_EQ(words[1], std::bit_cast<std::uint32_t>(10.5F));

  for (const auto& [n, cause] :
       std::vector<std::pair<std::int64_t, std::string>>{{128, "256 does not fit u8"},
                                                         {-1, "-2 does not fit u8"},
                                                         {1, "divides by zero"},
                                                         {INT64_MIN, "does not fit u8"}}) {
    EXPECT_FALSE(host.evaluate(numbers(n), extents, words));
    EXPECT_THAT(host.explain_failure(numbers(n), extents).what(), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace kiln::ir
