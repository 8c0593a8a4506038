#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Maps);

/// Every pair of a type's edge values, as `a` and `b`.
std::vector<Input> edge_pairs(DType type) {
  const Tensor edges = edge_values(type);
  const Ints square = {edges.shape[0], edges.shape[0]};
  return {{"a", broadcast_to(edges, square)}, {"b", broadcast_to(reshape(edges, {-1, 1}), square)}};
}

TEST_P(Maps, EveryLengthStaysBetweenItsGuardPages) {
  for (std::int64_t length = 0; length <= 130; ++length) {
    const std::vector<Input> inputs = {{"x", random_.uniform(f32, {length}, -4, 4)},
                                       {"y", random_.uniform(f32, {length}, -4, 4)},
                                       {"h", random_.uniform(f16, {length}, -4, 4)},
                                       {"d", random_.uniform(f64, {length}, -4, 4)},
                                       {"q", random_.whole(u8, {length}, 0, 256)}};
    check_in_family({"x * y + x / 3 - sqrt(abs(y))", inputs});
    check_in_family({"q + 1, h * 2, d * q, x < y", inputs});
    check_in_family({.text = "x * 2 + y", .inputs = inputs, .stored_over = {"x"}});
  }
}

TEST_P(Maps, ExactOperationsOnTheEdgesOfEveryType) {
  for (const DType type : kTypes) {
    std::vector<const char*> kernels = {"a + b, a * b, where(a > b, a, b), abs(a)",
                                        "a < b, a <= b, a >= b, a == b, a != b"};
    if (type != boolean) kernels.push_back("a - b, -a, a / b, a // b, a % b, fma(a, b, a), a ** 2");
    if (is_float(type)) {
      kernels.push_back("floor(a), ceil(a), trunc(a), round(a), sqrt(a), copysign(b, abs(a) > 1)");
      kernels.push_back("isnan(a), isinf(a), isfinite(a), copysign(a, -1.0)");
    } else {
      kernels.push_back("a & b, a | b, a ^ b, ~a, round(a), isnan(a), isfinite(a)");
    }
    if (!is_float(type) && type != boolean) {
      kernels.push_back("a << b, a ** b, a // 7, a % 10, a >> 3, a * 3 + 1, a ** 13");
      // Bochs's `vpsravq` misreads large counts.
      if (type != i64 || emulator() != "bochs") kernels.push_back("a >> b");
    }
    for (const char* text : kernels) {
      check_in_family({.text = text, .inputs = edge_pairs(type), .zero_sign = true});
    }
    if (type == boolean) continue;
    check_in_family({"minimum(a, b), maximum(a, b), relu(a), clip(a, 1, b), sign(a), leaky_relu(a)",
                     edge_pairs(type)});
  }
}

TEST_P(Maps, EveryCastOnEdgeValues) {
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      // Bochs takes 2^63 to be too large for a `u64`.
      if (from == f64 && to == u64 && emulator() == "bochs") continue;
      check_in_family({.text = fmt::format("a.astype({})", type_name(to)),
                       .inputs = edge_pairs(from),
                       .zero_sign = true});
    }
  }
}

TEST_P(Maps, EveryPairOfTypesPromotes) {
  for (const DType first : kTypes) {
    for (const DType second : kTypes) {
      if ((first == u64 && is_signed(second)) || (second == u64 && is_signed(first))) continue;
      check_in_family(
          {"a + b", {{"a", reshape(edge_values(first), {-1, 1})}, {"b", edge_values(second)}}});
    }
    check_in_family({"a + 1, a * 0.5, a * True", {{"a", edge_values(first)}}});
  }
}

TEST_P(Maps, RewritesKeepEveryBit) {
  for (const DType type : {f32, f64}) {
    check({.text = "a + 0, a + -0.0, a - 0, a - -0.0, 0 - a, a * 1, a * -1, a * 0, -(-a), a / 1, "
                   "a / 8, a / -0.25, a / 3, a / 2.0 ** 127, a / 2.0 ** -149, a / 0.0, a - a",
           .inputs = {{"a", edge_values(type)}},
           .zero_sign = true});
  }
}

TEST_P(Maps, ConstantPowersGiveWhatCGives) {
  for (const DType type : {f32, f64}) {
    const char* text = "a ** 0, a ** 1, a ** 3, a ** 4, a ** -1, a ** -2, a ** 0.5, 2 ** a";
    // Its square overflows, and the inverse of that does not vanish.
    const double huge = type == f32 ? 1e22 : 1e161;
    for (const Tensor& a : {edge_values(type), random_.uniform(type, {2000}, -30, 30),
                            random_.uniform(type, {200}, huge / 1000, huge)}) {
      check({.text = text, .inputs = {{"a", a}}, .ulps = 3, .zero_sign = true});
      // Bochs's `vrsqrt14ps` is far off at odd powers of two.
      if (emulator() == "bochs" && std::ranges::count(a.values, 0.5L) != 0) continue;
      check({.text = "a ** -0.5", .inputs = {{"a", a}}, .ulps = 3, .zero_sign = true});
    }
  }
}

TEST_P(Maps, SixteenBitFloatsRoundOnlyWhereTold) {
  for (const DType type : {f16, bf16}) {
    const std::vector<Input> inputs = {{"x", random_.uniform(type, {99}, -2, 2)},
                                       {"s", number(0.1)}};
    check({fmt::format("(x + 1000) - 1000, (x + 1000).astype({}) - 1000, x * 0.1, x * s, "
                       "bitcast(x * 0.3, u16), (x * 0.3).astype(f32)",
                       type_name(type)),
           inputs});
  }
}

TEST_P(Maps, BitcastsKeepTheBits) {
  check({"bitcast(bitcast(x, u32) >> 1, f32), bitcast(d, i64), bitcast(bitcast(h, i16) ^ 1, bf16)",
         {{"x", random_.uniform(f32, {70}, -9, 9)},
          {"d", random_.uniform(f64, {70}, -9, 9)},
          {"h", random_.uniform(f16, {70}, 1, 9)}}});
}

TEST_P(Maps, PlainNumbersAreWeakAndComputedOnTheHost) {
  for (const DType type : {i8, u16, i64, bf16, f32, f64}) {
    check({"x * (1 - rate) + n, x + n * 2, x // n, where(n > 2, x, 1), x / sqrt(n), rate, n",
           {{"x", random_.whole(type, {37}, -50, 50)}, {"rate", number(0.999)}, {"n", number(3)}}});
  }
}

TEST_P(Maps, AHashUsesAllSixtyFourBits) {
  check({"z = x + 11400714819323198485; z = (z ^ (z >> 30)) * 13787848793156543929; z ^ (z >> 31)",
         {{"x", edge_values(u64)}}});
}

TEST_P(Maps, EveryApproximatedFunctionIsTheOneThatItsNameSays) {
  const std::vector<Input> inputs = {{"x", random_.uniform(f32, {50}, 0.05, 0.95)},
                                     {"y", random_.uniform(f32, {50}, -3, 3)}};
  check(
      {"exp(y), exp2(y), expm1(y), log(x), log2(x), log10(x), log1p(x), power(x, y), rsqrt(x), "
       "hypot(x, y), sin(y), cos(y), tan(x), arcsin(x), arccos(x), arctan(y), arctan2(x, y), "
       "sinh(y), cosh(y), tanh(y), erf(y), erfc(y), sigmoid(y), silu(y), softplus(y), elu(y, 0.5)",
       inputs, 5});
  check({"gelu(y), gelu_tanh(y), logaddexp(x, y)", inputs, 5, 3});
}

TEST_P(Maps, ManyLiveValuesSpill) {
  std::vector<Input> inputs;
  std::string statements;
  std::string total = "0";
  std::string result = "0";
  for (int i = 0; i < 60; ++i) {
    inputs.push_back(
        {fmt::format("x{}", i), random_.uniform(i % 7 == 0 ? f64 : f32, {103}, -1, 1)});
    statements += fmt::format("t{0} = x{0} * {0}.5; ", i);
    total += fmt::format(" + t{}", i);
    result += fmt::format(" + t{} * s", i);
  }
  check({statements + "s = " + total + "; " + result, inputs});
}

}  // namespace
}  // namespace kiln::test
