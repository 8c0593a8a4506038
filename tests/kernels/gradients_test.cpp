#include <fmt/core.h>

#include <cmath>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Gradients);

constexpr std::array kFunctions = {
    // Elementwise, in each operand.
    "x + y - x * x * y + x / y + y / x - (y - x)", "-abs(x - 0.5) * sign(y) + floor(x * 3) * x",
    "x % 0.3 + 7.1 % x + x // y", "x ** y + y ** x + x ** 3 + x ** -2 + x ** 0.5 + x ** 0 + 2 ** x",
    "minimum(x, y) * maximum(y, x) + clip(x, 0.3, 0.7)", "where(x > y, x * x, -x) + square(x)",
    "relu(x - 0.5) * x + leaky_relu(x - 0.5, 0.2) * x + elu(x - 0.5, y)",
    "sqrt(x) + rsqrt(x) * 2 + copysign(x * x, y - 0.5) + copysign(y, x)",
    "fma(x, y, x) * fma(y, x * x, y)", "exp(x) + exp2(x) * 2 + expm1(x) * 3",
    "log(x) + log2(x) * 2 + log10(x) * 3 + log1p(x) * 4", "hypot(x, y) + hypot(y * 2, x)",
    "logaddexp(x, y) + logaddexp(y, x * 2)", "sin(x) + cos(x) * 2 + tan(x) * 3",
    "arcsin(x) + arccos(x) * 2 + arctan(x) * 3", "arctan2(x, y) + arctan2(y, x) * 2",
    "sinh(x) + cosh(x) * 2 + tanh(x) * 3", "erf(x) + erfc(x) * 2",
    "sigmoid(x) + silu(x) * 2 + softplus(x) * 3", "gelu(x * 4 - 2)", "gelu_tanh(x * 4 - 2)",
    // Reductions.
    "sum(x * x, 0) * mean(x)", "prod(x, 1)", "max(x * x, 0) + min(x) * argmax(x, 0)",
    "var(x, 1) + std(x, 1, ddof=1)", "logsumexp(x, 0)", "softmax(x)", "log_softmax(x, 0)",
    "layer_norm(x)", "layer_norm(x, (0, 1), eps=x[0, 0])", "rms_norm(x, 0, eps=x[1, 1])",
    // Views and look-ups.
    "x[1] * x[:, 2:3]", "x[::2, ::-2] ** 2", "x[1:, 3:0:-2] ** 2", "x[::-1, 1::3].T ** 2",
    "x[:, None, 1:2] * x[2, :, None].T", "x.T.reshape(5, 3) ** 2", "flip(x, 1) * x",
    "broadcast_to(x[:, None], (2, 3, 4, 5)) ** 2", "concatenate([x * x, y, x[:1], x[:0]]) ** 2",
    "stack([x, y * x], 1) ** 2", "take_along_axis(x * x, i, 1)",
    "take_along_axis(x, i[:, :1]) ** 2", "take_along_axis(x[:1], i, 1) ** 2",
    "y[i % 3] * x[0] ** 2", "x[i % 3] ** 2", "take(x * y, i, 1) ** 2"};

/// Scans, scatters and sorts, most of which a GPU refuses.
constexpr std::array kSerialFunctions = {"cumsum(x * x, 1)",
                                         "cumprod(x, 1)",
                                         "cummax(x * x, 1) + cummin(x, 0) ** 2",
                                         "linear_scan(x, y * x, 1)",
                                         "linear_scan(x[:, :1], y, 1)",
                                         "scatter_add(x * x, i, x[0, :4] ** 2, 1)",
                                         "scatter(x * x, i, x[:, None, 1:] ** 3, 1)",
                                         "bincount(i % 3, x[:, 1:] ** 2, 4)",
                                         "sort(x, 1) ** 2",
                                         "topk(x, 2, 0) ** 2",
                                         "median(x, 1) ** 2 + median(x[:, 1:], 1)"};

/// Evaluates `text` with the oracle, after adding `step * direction` to `x`.
Tensor moved(const std::vector<Input>& inputs, const std::string& text, Real step,
             const Tensor& direction) {
  Oracle oracle(Precision::wide);
  for (const Input& input : inputs) oracle.define(input.name, input.tensor);
  Tensor x = oracle.variable("x");
  for (std::size_t at = 0; at < x.values.size(); ++at) x.values[at] += step * direction.values[at];
  oracle.define("x", x);
  return oracle.run(text)[0];
}

/// The gradient of a scalar, by central differences.
Tensor differenced(const std::vector<Input>& inputs, const std::string& scalar) {
  constexpr Real kStep = 1e-6;
  Tensor gradient = filled(f64, inputs[0].tensor.shape, 0);
  for (std::size_t at = 0; at < gradient.values.size(); ++at) {
    Tensor unit = filled(f64, gradient.shape, 0);
    unit.values[at] = 1;
    gradient.values[at] = (moved(inputs, scalar, kStep, unit).values[0] -
                           moved(inputs, scalar, -kStep, unit).values[0]) /
                          (2 * kStep);
  }
  return gradient;
}

TEST_P(Gradients, AgreeWithFiniteDifferencesToTheSecondOrder) {
  const Case loose = {.text = "", .ulps = 1e9, .floor = 1};  // About 2e-7.
  const int stride = is_slow() ? 12 : 1;
  std::vector<const char*> functions(kFunctions.begin(), kFunctions.end());
  if (GetParam() != Target::cuda)
    functions.insert(functions.end(), kSerialFunctions.begin(), kSerialFunctions.end());
  for (std::size_t at = random_.between(0, stride); at < functions.size(); at += stride) {
    const char* function = functions[at];
    std::vector<Input> inputs = {{"x", random_.uniform(f64, {3, 5}, 0.2, 0.8)},
                                 {"y", random_.uniform(f64, {3, 5}, 0.2, 0.8)},
                                 {"i", random_.whole(i32, {3, 4}, -5, 5)},
                                 {"v", random_.uniform(f64, {3, 5}, -1, 1)}};
    const Tensor direction = inputs.back().tensor;
    const Ints shape = moved(inputs, function, 0, direction).shape;
    inputs.push_back({"dy", random_.uniform(f64, shape, -1, 1)});
    const Kernel kernel = compiled(fmt::format("g = grad({}, x, dy); g, grad(g, x, v)", function));
    const std::vector<Tensor> got = run(kernel, inputs);
    const Tensor first = differenced(inputs, fmt::format("sum(({}) * dy)", function));
    EXPECT_EQ(difference(got[0], first, loose), "") << function;

    // The second derivative along `v` is how the first, which was just checked, changes along it.
    constexpr Real kStep = 1e-6;
    const auto first_at = [&](Real step) {
      std::vector<Input> shifted = inputs;
      shifted[0].tensor = cast(moved(inputs, "x", step, direction), f64);
      return run(kernel, shifted)[0].values;
    };
    Tensor second = {f64, first.shape, first_at(kStep)};
    for (std::size_t i = 0; const Real behind : first_at(-kStep)) {
      second.values[i] = (second.values[i] - behind) / (2 * kStep);
      ++i;
    }
    EXPECT_EQ(difference(got[1], second, loose), "") << "twice: " << function;
  }
}

TEST_P(Gradients, AtKinksTiesAndZeros) {
  const std::vector<Input> inputs = {{"x", {f32, {3, 4}, {1, 5, 5, 2, 0, 0, 0, 0, -2, 0, 3, 4}}},
                                     {"i", filled(u8, {3, 2}, 1)}};
  for (const auto& [text, same_as] : TextPairs{
           {"grad(relu(x), x), grad(abs(x), x)", "(x > 0) * 1.0, sign(x)"},
           {"grad(hypot(x, 0 * x), x)", "sign(x)"},
           {"grad(maximum(x, 0), x), grad(minimum(x, x), x)", "(sign(x) + 1) / 2, x * 0 + 1"},
           {"grad(max(x, 1), x)",
            "top = x == max(x, 1, True); top / sum(top, 1, True).astype(f32)"},
           {"grad(prod(x, 1), x)",
            "prod(where(arange(4) == arange(4)[:, None], 1, x[:, None]), 2)"},
           {"grad(grad(prod(x[2]), x)[2, 0], x)[2], grad(grad(prod(x[1, :2]), x)[1, 0], x)[1]",
            "(arange(4) == 1) * 12.0, (arange(4) == 1) * 1.0"},
           {"grad(x ** 2.0, x), grad(x ** (x * 0), x * 1)", "2 * x, x * 0"},
           {"grad(elu(x * x * 100 + 1), x)", "x * 200"},
           {"grad(x * stop_gradient(x), x), grad(x.astype(i32) * 1.0, x)", "x, x * 0"},
           {"grad(take_along_axis(x, i, 1), x)", "x * 0 + (arange(4) == 1) * 2"},
           {"grad(grad(grad(x ** 4, x), x), x)", "24 * x"},
       }) {
    check({.text = text, .inputs = inputs, .same_as = same_as});
  }
}

TEST_P(Gradients, WithRespectToTensorsThatTheGraphFoldsAway) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {4, 6}, -9, 9)}};
  for (const auto& [text, same_as] : TextPairs{
           {"w = x[0]; grad(x * w, w)", "sum(x, 0)"},
           {"h = x * 1; grad(h * x, h)", "x"},
           {"h = x * 2; grad(h * (x * 2), h)", "x * 2"},
           {"h = x.T; grad(h.T * x, h)", "x.T"},
           {"z = broadcast_to(0.0, (6,)); grad((x + z) * x, z)", "sum(x, 0)"},
           {"rows = x[arange(3)]; grad(rows * rows, rows)", "2 * x[:3]"},
       }) {
    check({.text = text, .inputs = inputs, .same_as = same_as});
  }
}

TEST_P(Gradients, TakeTheShapeAndTypeOfTheirTensor) {
  for (const DType type : kFloatTypes) {
    check(
        {.text = "grad(x * w, w), grad(w * 2, w, x), grad(w * w, w, s), grad(x, w)",
         .inputs = {{"x", random_.whole(f64, {11, 20}, -9, 9)},
                    {"w", random_.whole(type, {20}, -9, 9)},
                    {"s", number(0.5)}},
         .same_as = fmt::format("t = sum(x, 0).astype({}); t, 2 * t, w, w * 0", type_name(type))});
  }
}

TEST_P(Gradients, OfALossOverMaskedRowsOfDynamicLength) {
  for (const Ints& symbols : {Ints{}, {0, 1}}) {
    Tensor logits = random_.uniform(f32, {11, 70}, -3, 3);
    for (std::size_t at = 0; at < logits.values.size(); at += 70) logits.values[at] = -HUGE_VALL;
    const Ints rows(symbols.empty() ? 0 : 1, 0);
    check({.text =
               "loss = -mean(take_along_axis(log_softmax(x), y[:, None], 1)); loss, grad(loss, x)",
           .inputs = {{"x", logits, Layout::c, symbols},
                      {"y", random_.whole(i64, {11}, -69, 0), Layout::c, rows}},
           .ulps = 32,
           .floor = 1,
           .same_as = "-mean(take_along_axis(log_softmax(x), y[:, None], 1)), "
                      "(softmax(x) - (arange(70) == y[:, None] + 70)) / 11"});
  }
}

}  // namespace
}  // namespace kiln::test
