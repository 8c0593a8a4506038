#include "tests/support/real_programs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kiln::test {

RealProgram::RealProgram(std::uint64_t seed, std::int64_t most) : random_(seed), most_(most) {
  make_inputs();
  const std::size_t wanted = inputs_.size() + static_cast<std::size_t>(random_.between(1, 10));
  while (variables_.size() < wanted) propose();
}

void RealProgram::make_inputs() {
  constexpr std::array kLengths = {1, 2, 3, 5, 5, 8, 10, 16, 17, 32, 33, 64, 100, 300, 1024, 5003};
  Ints shape;
  for (std::int64_t tries = random_.between(2, 6); tries > 0 || shape.empty(); --tries) {
    const std::int64_t length =
        random_.one_in(10) ? most_ / count_of(shape) : random_.pick(kLengths);
    if (count_of(shape) * length <= most_) shape.push_back(length);
  }
  const DType usual = random_.one_in(4) ? DType::f64 : DType::f32;
  const std::int64_t dynamic_axes = random_.one_in(4) ? random_.between(1, 32) : 0;
  for (std::int64_t count = random_.between(1, 4); count > 0; --count) {
    Input input = {fmt::format("x{}", inputs_.size()), {random_.one_in(8) ? DType::f32 : usual}};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const bool stretched = !inputs_.empty() && random_.one_in(3);
      const bool varies = !stretched && (dynamic_axes >> axis & 1) != 0;
      input.tensor.shape.push_back(stretched ? 1 : shape[axis]);
      input.symbols.push_back(varies ? static_cast<std::int64_t>(axis) : -1);
    }
    input.layout = random_.one_in(2) ? Layout::c : Layout::random;
    variables_.push_back({input.name, input.tensor.shape});
    inputs_.push_back(std::move(input));
  }
}

/// Recent variables are likelier, which makes programs deep.
const RealProgram::Variable& RealProgram::operand() {
  const std::int64_t count = std::ssize(variables_);
  const std::int64_t first = random_.between(0, count);
  return variables_.begin()[std::max(first, random_.between(0, count))];
}

std::string RealProgram::map(const Variable& x) {
  const char* form = random_.pick(std::array{
      "{0} + {1}", "{0} - {1} * 0.3", "{0} * tanh({1})", "{0} / (abs({1}) + 1)", "exp(-abs({0}))",
      "sin({0})", "gelu({0})", "maximum({0}, {1})", "where({0} > {1}, {0}, 0.1)",
      "sqrt(abs({0}) + 1)", "{0}.astype(f64)", "tanh(grad({0}, x0))", "tanh(grad({0}, {1}))"});
  return fmt::format(fmt::runtime(form), x.name, operand().name);
}

std::string RealProgram::reduction(const Variable& x) {
  const char* form = random_.pick(
      std::array{"sum({0}, {1}, {2})", "sum({0}, {1}, {2})", "mean({0}, {1}, {2})",
                 "mean({0} * tanh({3}), {1}, {2})", "max({0}, {1}, {2})", "std({0}, {1}, {2})",
                 "prod(1 + tanh({0}) * 1e-6, {1}, {2})", "logsumexp({0}, {1}, {2})",
                 "softmax({0}, {1})", "layer_norm({0}, {1})", "rms_norm({0}, {1})"});
  Ints axes = random_.permutation(x.shape.size());
  if (!random_.one_in(4)) axes.resize(1);
  if (axes.size() > 1 && random_.one_in(2)) axes.pop_back();
  const char* keepdims = random_.one_in(2) ? "True" : "False";
  return fmt::format(fmt::runtime(form), x.name, to_string(axes), keepdims, operand().name);
}

std::string RealProgram::view(const Variable& x) {
  const char* form = random_.pick(std::array{
      "transpose({0}, {2})", "{0}.T", "flip({0}, {1})", "{0}[::2]", "{0}[..., 1:] + {0}[..., :-1]",
      "{0}[0]", "{0}.reshape(-1)", "{0}.reshape({3})", "{0}.T.reshape({3})",
      "concatenate([{0}, {4}], {1})", "concatenate([{0}[1:], {0}[:1]])", "stack([{0}, -{0}], {1})",
      "{0}[:, None] - {4}", "take({0}, arange(4) % 2 - 1, {1})"});
  const std::int64_t axis = random_.between(0, std::ssize(x.shape));
  const std::string order = to_string(random_.permutation(x.shape.size()));
  Ints regrouped = x.shape;
  std::ranges::rotate(regrouped, regrouped.begin() + axis);
  return fmt::format(fmt::runtime(form), x.name, axis, order, to_string(regrouped), operand().name);
}

/// kiln itself says which statements are valid, and what shape each gives.
void RealProgram::propose() {
  const Variable& x = operand();
  const std::int64_t kind = x.shape.empty() ? 0 : random_.between(0, 10);
  const std::string name = fmt::format("t{}", variables_.size());
  const std::string expression = kind < 3 ? map(x) : kind < 7 ? reduction(x) : view(x);
  const std::string statement = fmt::format("{} = {};\n", name, expression);
  try {
    const Kernel kernel = compile(text_ + statement + name, {.target = Target::fallback});
    const View result = results_for(kernel, inputs_)[0];
    if (result.size() == 0 || result.size() > 4 * most_ || result.rank() > 6) return;
    text_ += statement;
    variables_.push_back({name, {result.shape().begin(), result.shape().end()}});
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
  }
}

std::string RealProgram::some_results() {
  std::string names = variables_.back().name;
  while (random_.one_in(2)) names += ", " + operand().name;
  return names;
}

}  // namespace kiln::test
