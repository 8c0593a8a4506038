#include <gmock/gmock.h>
#include <pthread.h>

#include "ir/lang/functions.hpp"
#include "tests/ir/front_end.hpp"

namespace kiln::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string repeat(const std::string& piece, std::size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

void expect_refusals(const Pairs& kernels) {
  for (const auto& [kernel, words] : kernels) {
    EXPECT_THAT(refusal(kernel), HasSubstr(words)) << kernel.substr(0, 80);
  }
}

TEST(Text, InputsAreTheNamesReadBeforeTheyAreAssigned) {
  EXPECT_THAT(text::parse("t = z * pi; x = x + t; max = sum(a) + min; f32(x) + max + β").inputs,
              ElementsAre("z", "x", "a", "min", "β"));
}

TEST(Text, MeansTheSameHoweverItWasTypedOrPasted) {
  const std::string clean = printed("t = abs(x) * 2; sum(t, 0), t.astype(f16)[None]");
  for (const char* pasted : {
           "\xEF\xBB\xBFt = abs(x) * 2\r\n\r\nsum(t, 0), t.astype(f16)[None]\r\n",
           "\t# “scale” \xE9\r\tt\u00A0=\u00A0abs(x)*2.;;\rsum(t, 0), f16(t)[None],",
           "t = (abs(x)\n  # twice\n  * 2)\n(sum(t, \\\n 0),\n t.astype(dtype=f16)[None, ...]);",
           "t = np.absolute(x) * \\\r\n 2\n[t.sum(axis=0,), t.astype(numpy.float16)[np.newaxis]]",
       }) {
    EXPECT_EQ(printed(pasted), clean) << pasted;
  }
}

TEST(Text, KeywordsBelongToTheirOwnCall) {
  EXPECT_EQ(printed("var(keepdims=True, x=clip(x, max=sum(y, axis=0)), axis=1)"),
            printed("var(minimum(x, sum(y, 0)), 1, True)"));
}

TEST(Text, AnErrorPointsAtItsCause) {
  EXPECT_EQ(refusal("# é\r\n\r\n\tμ = relu(x + wide)\r\nμ"),
            "cannot broadcast x (f32 3x4) with wide (f32 3x5): axis 1 is 4 in x and 5 in wide "
            "(line 3, column 13)\n"
            "  3 |  μ = relu(x + wide)\n"
            "    |             ^");
  EXPECT_EQ(refusal("1 + sofmax(x)"),
            "unknown function 'sofmax'; the nearest name is 'softmax' (line 1, column 5)\n"
            "  1 | 1 + sofmax(x)\n"
            "    |     ^");
  const std::string long_line = refusal(repeat("x + ", 5000) + "$" + repeat(" + x", 5000));
  EXPECT_THAT(long_line, HasSubstr("column 20001"));
  EXPECT_LT(long_line.size(), 400U);
}

TEST(Text, BadSyntaxIsRefusedWithAdvice) {
  expect_refusals({
      {"", "no result"},
      {"t = x", "no result"},
      {"x +", "expected an expression"},
      {"(x", "expected ')'"},
      {"x[0)", "expected ']'"},
      {"x)", "not ')'"},
      {"x y", "not 'y'"},
      {"x\n- y", "only the last statement"},
      {"x[]", "index is empty"},
      {"x.", "expected a name"},
      {"x > 0 and x < 1", "use &, | and ~"},
      {"not b", "use &, | and ~"},
      {"0 < x < 1", "do not chain"},
      {"b && b", "single &"},
      {"x if b else y", "use where"},
      {"return x", "last statement"},
      {"x * lambda", "Python keyword"},
      {"x += 1; x", "x = x + y"},
      {"a, c = x, y; a", "single name"},
      {"out + 1", "reserved"},
      {"None = x; x", "cannot assign"},
      {"x.shap", "unknown member"},
      {"np.foo", "no constant"},
      {"pow(x, 3)", "'power'"},
      {"2x", "not a number"},
      {"1.0f", "not a number"},
      {"010", "not a number"},
      {"0x", "not a number"},
      {"1e", "not a number"},
      {"18446744073709551616", "64 bits"},
      {"x.astype('f32')", "written bare"},
      {"x.astype(“f32”)", "straight quotes"},
      {"x − 1", "type - instead"},
      {"x × 2", "type *"},
      {"pad(x, 1, 'edge)", "quotes must close"},
      {"x\xA0+ 1", "not valid UTF-8"},
      {"x + \xE2\x88", "not valid UTF-8"},
      {std::string("\xFF\xFEx\0", 4), "UTF-16"},
      {std::string("x\0+\0", 4), "UTF-16"},
      {"sum(x, dim=1)", "no argument 'dim'"},
      {"sum(axis=0, x)", "cannot follow"},
      {"sum(x, 0, axis=1)", "two values for the argument 'axis'"},
      {"hypot(x)", "needs the argument 'b'"},
      {"exp(x, y)", "at most 1 argument"},
      {"var(x=x, x=x, x=x, x=x, x=x, x=x, x=x)", "two values"},
  });
}

TEST(Text, BadTypesAndShapesAreRefused) {
  expect_refusals({
      {"x & x", "not f32"},
      {"1.5 << 1", "takes integers"},
      {"b - b", "does not take bools"},
      {"q + 300", "300 does not fit u8"},
      {"i + 2 ** 40", "does not fit i32"},
      {"where(b, 2 ** 40, 0)", "does not fit i32"},
      {"x[arange(2) * 2 ** 40]", "does not fit i32"},
      {"big + i", "u64 and i32"},
      {"1 / 0", "divides by zero"},
      {"0 ** -1", "divides by zero"},
      {"3 ** 5000", "overflows"},
      {"1 << 1024", "overflows"},
      {"1 << -1", "negative count"},
      {"x + f32", "not the type f32"},
      {"x, None", "a result must be"},
      {"()", "at least one result"},
      {"x.astype(y)", "element type"},
      {"bitcast(x, f64)", "4 and 8 bytes"},
      {"sum(x, 2)", "axis 2 is out of range"},
      {"sum(x, (1, -1))", "named twice"},
      {"sum(x, n)", "written in the kernel"},
      {"sum(x, 0, y)", "True or False"},
      {"argmax(x, (0, 1))", "one axis"},
      {"max(x, y)", "use maximum"},
      {"max(empty, 0)", "max of no elements"},
      {"argmin(empty)", "argmin of no elements"},
      {"x[3]", "index 3 is out of range"},
      {"x[0, 0, 0]", "given 3 indices"},
      {"x[::0]", "step"},
      {"x[..., ...]", "only one"},
      {"x[0.5]", "must be an integer"},
      {"x[b]", "use where"},
      {"x[:, x]", "must be an integer"},
      {"x[[0, 1]]", "a list"},
      {"empty[i]", "out of range"},
      {"x.shape[2]", "out of range"},
      {"x.reshape(5, -1)", "to (5, -1)"},
      {"x.reshape(-1, -1)", "one -1"},
      {"empty.reshape(0, -1)", "cannot reshape"},
      {"x.reshape(-2, -6)", "negative"},
      {"x.transpose(0)", "each of the 2 axes"},
      {"x.transpose(0, 0)", "twice"},
      {"broadcast_to(x, (4,))", "cannot broadcast"},
      {"arange(n)", "written in the kernel"},
      {"concatenate([x, wide])", "only on axis 0"},
      {"concatenate(x)", "a list"},
      {"stack([x, wide])", "shapes differ"},
      {"take_along_axis(x, i)", "same rank"},
      {"grad(x * s, s)", "float tensor"},
      {"grad(x > 0, x)", "float tensor"},
  });
}

TEST(Text, ADynamicAxisPassesThroughOrGivesAnotherLength) {
  EXPECT_THAT(printed("rows.T.reshape(2, 2, -1) + arange(rows.shape[0])"),
              HasSubstr("f32 2x2xn0 = add"));
  EXPECT_THAT(printed("broadcast_to(i, rows.shape)"), HasSubstr("i32 n0x4"));
  EXPECT_THAT(printed("rows[1:] - rows[:-1]"), HasSubstr("f32 n16x4 = subtract"));
  for (const char* kernel : {"rows + x", "rows + other", "rows[1:] + rows", "take(rows, i)",
                             "arange(rows.shape[0] % 2)"}) {
    EXPECT_THAT(refusal(kernel), testing::AllOf(HasSubstr("dynamic"), HasSubstr("line 1")))
        << kernel;
  }
}

TEST(Text, TheItemsOfATupleOutliveLaterTuples) {
  lang::Tracer tracer;
  const std::vector<lang::Object> items(3, Number::of_integer(7));
  const lang::Object tuple = tracer.sequence(lang::Object::Kind::tuple, items);
  const lang::Object* first = tracer.items(tuple).data();
  for (int i = 0; i < 100; ++i) tracer.sequence(lang::Object::Kind::tuple, items);
  EXPECT_EQ(tracer.items(tuple).data(), first);
  // Tiling a dynamic axis makes tuples while the later counts are still to be read.
  EXPECT_EQ(printed("tile(rows, (2, 3))"), printed("tile(tile(rows, (2, 1)), (1, 3))"));
}

TEST(Text, EveryFunctionSurvivesArgumentsOfEveryKind) {
  const std::vector<std::string> arguments = {"x",   "b", "rows", "empty", "-1",
                                              "2.5", "n", "None", "f16",   "(x, 0)"};
  for (const std::string_view name : lang::function_names()) {
    for (const std::string& first : arguments) {
      for (const std::string& rest :
           {std::string(), ", " + first, std::string(", 0"), ", i, " + first}) {
        const std::string kernel = std::string(name) + "(" + first + rest + ")";
        EXPECT_NE(refusal(kernel), "") << kernel;
      }
    }
  }
}

TEST(Limits, InputPastEachIsRefused) {
  std::string inputs = "0";
  for (int i = 0; i < 255; ++i) inputs += " + x" + std::to_string(i);
  EXPECT_THAT(refusal(inputs), StartsWith("accepted"));
  expect_refusals({
      {"x" + std::string(text::kMaxTextBytes, ' '), "1 MB"},
      {repeat("(", 201) + "x" + repeat(")", 201), "200 deep"},
      {repeat("-", 100'000) + "x", "200 deep"},
      {repeat("x ** ", 100'000) + "x", "200 deep"},
      {repeat("x[", 100'000), "200 deep"},
      {repeat("x + ", 100'001) + "x", "100000 nodes"},
      {repeat("s + ", 100'001) + "s", "100000 nodes"},
      {"x" + repeat(".T", 500'000), "too large"},
      {"y = tanh(x)" + repeat("; y = grad(y, x)", 100) + "; y", "too large"},
      {"x[None, None, None, None, None, None, None]", "rank 9"},
      {"x.reshape(1, 1, 1, 1, 1, 1, 1, 1, 12)", "rank 9"},
      {"broadcast_to(1, (2 ** 40, 2 ** 40))", "overflows"},
      {repeat("x = concatenate([x, x]); ", 70) + "x", "overflows"},
      {"arange(2 ** 31 + 1)", "i32"},
      {inputs + " + y", "too many inputs"},
      {inputs + ", 1", "limit is 256"},
  });
}

TEST(Limits, TheDeepestAndLongestKernelsFitASmallStack) {
  const auto work = [](void*) -> void* {
    for (const std::string& kernel :
         {repeat("x < 1 | i ^ i & i << 1 + 2 * -sum(", 200),
          repeat("i[", 200) + "i" + repeat("]", 200),
          repeat("exp(x + ", 200) + "x" + repeat(")", 200), repeat("x + 1 + ", 45'000) + "x",
          "grad(" + repeat("x * ", 10'000) + "x, x)"}) {
      EXPECT_THAT(refusal(kernel), StartsWith(kernel.ends_with('(') ? "expected" : "accepted"));
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} << 10U);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, work, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace kiln::ir
