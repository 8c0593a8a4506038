#include "tests/support/masked_programs.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace kiln::test {
namespace {

/// A condition on the row `i`, the column `j`, and the input `n`, which has a number for each row.
std::string mask(Random& random) {
  const auto comparison = [&] {
    const char* const order = random.pick(std::array{"<", "<=", ">", ">="});
    const char* const moving = random.pick(std::array{"j", "j", "i - j", "j - i", "100 - j"});
    const char* const other =
        random.pick(std::array{"i", "4 * i", "n", "n.astype(i64) << 55", "0 * n"});
    return fmt::format("({} {} ({}) + {})", moving, order, other,
                       random.pick(std::array{-200, -30, 0, 0, 1, 40, 95, 200}));
  };
  const char* const form = random.pick(std::array{"{}", "{}", "~{}", "{} & {}", "{} | {}"});
  const std::string first = comparison();
  return fmt::format(fmt::runtime(form), first, comparison());
}

}  // namespace

Case masked_program(Random& random) {
  using enum DType;
  const std::int64_t rows = random.pick(std::array{1, 5, 17, 26});
  const std::int64_t length = random.pick(std::array{96, 101, 130});
  const DType type = random.pick(std::array{f32, f32, f64});
  const Ints symbols = random.one_in(4) ? Ints{0, 1} : Ints{};
  Case test{.text = "",
            .inputs = {{"x", random.whole(type, {rows, length}, -9, 9), Layout::c, symbols},
                       {"v", random.whole(type, {length, random.pick(std::array{3, 9})}, -9, 9),
                        Layout::c, symbols.empty() ? Ints{} : Ints{1, -1}},
                       {"n", random.whole(i32, {rows, 1}, -10, 140), Layout::c,
                        symbols.empty() ? Ints{} : Ints{0, -1}}}};
  for (int input = 0; input < 2; ++input) {
    std::vector<Real>& values = test.inputs[input].tensor.values;
    if (!random.one_in(3)) continue;
    values[random.between(0, std::ssize(values))] =
        random.pick(std::array{kInfinity, std::nanl("")});
  }
  const char* const result = random.pick(std::array{
      "sum(where(m, x, 0), 1)", "max(where(m, x, -inf), 1)", "min(where(m, x, -10), 1)",
      "sum(where(m, x, 1), 1)", "argmax(where(m, x, 9), 1)", "sum(x * m, 1)", "any(m & (x > 7), 1)",
      "sum(m & (x > 0), 1)", "sum(where(m, x, 0)[:, :, None] * v, 1)",
      "s = where(m, x, 0); sum(s * max(s, 1, True), 1)",
      "s = where(m, 0 * x, -inf); sum(exp(s - max(s, 1, True))[:, :, None] * v, 1)"});
  test.text = fmt::format("i = arange(x.shape[0])[:, None]; j = arange(x.shape[1]); m = {}; {}",
                          mask(random), result);
  return test;
}

}  // namespace kiln::test
