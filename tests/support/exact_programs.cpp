#include "tests/support/exact_programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "tests/support/oracle.hpp"
#include "tests/support/spellings.hpp"

namespace kiln::test {
namespace {

using enum DType;

/// The products and sums of such floats are exact in any order, fused or not.
bool is_tame(Real value) {
  return !std::isfinite(value) || (std::abs(value) < 1024 && value * 4 == std::floor(value * 4));
}

/// The sum of the magnitudes of the finite elements.
Real mass_of(const Tensor& x) {
  Real mass = 0;
  for (const Real term : x.values) mass += std::isfinite(term) ? std::abs(term) : 0;
  return mass;
}

bool suits(Spelling::Takes takes, const Tensor& x) {
  using enum Spelling::Takes;
  if (takes == anything) return x.type != boolean;
  if (takes == wide) return is_float(x.type) || size_of(x.type) >= 4;
  if (takes == narrow) return !is_float(x.type) && size_of(x.type) < 4 && x.type != boolean;
  return is_float(x.type) && size_of(x.type) >= 4 &&
         std::ranges::all_of(x.values, [](Real value) { return std::isfinite(value); });
}

/// Proposes statements at random, and keeps those that the oracle accepts.
class Proposer {
 public:
  Proposer(std::uint64_t seed, Theme theme) : random_(seed), seed_(seed), theme_(theme) {
    dynamic_ = random_.one_in(theme == Theme::mixed ? 3 : 6);
    make_inputs();
    const std::size_t wanted = inputs_.size() + static_cast<std::size_t>(random_.between(1, 12));
    while (variables_.size() < wanted) propose();
  }

  /// The last variable and a few others, some of them stored over inputs.
  Case whole() {
    std::vector<std::size_t> results = {variables_.size() - 1};
    while (random_.one_in(2))
      results.push_back(static_cast<std::size_t>(random_.between(0, std::ssize(variables_))));
    return giving(results);
  }

  std::vector<Case> parts() {
    std::vector<Case> cases;
    cases.reserve(variables_.size());
    for (std::size_t at = 0; at < variables_.size(); ++at) cases.push_back(giving({at}));
    return cases;
  }

 private:
  struct Variable {
    std::string name;
    std::string statement = {};
    std::string for_oracle = {};       ///< The same, in the functions that the oracle has.
    std::set<std::size_t> needs = {};  ///< Itself included.
  };

  void make_inputs() {
    constexpr std::array kLengths = {1,  2,  3,  3,  4,  4,  5,  6,  7,   8,  8,
                                     10, 12, 16, 17, 24, 33, 64, 70, 130, 300};
    const std::int64_t most = random_.one_in(40) && emulator().empty() ? 100'000 : 2500;
    Ints shape;
    for (std::int64_t tries = random_.between(1, 6); tries > 0; --tries) {
      const std::int64_t length =
          random_.one_in(20) ? most / count_of(shape) : random_.pick(kLengths);
      if (count_of(shape) * length <= most) shape.push_back(length);
    }
    if (theme_ == Theme::windows && !random_.one_in(4)) shape = image_shape();
    if (theme_ == Theme::serial && random_.one_in(4)) shape = long_rows();
    if (theme_ == Theme::mixed && random_.one_in(2)) shape = image_shape();
    size_limit_ = 4 * std::max(most, count_of(shape));
    const DType usual = random_.one_in(2) ? f32 : random_.pick(kTypes);
    const std::int64_t dynamic_axes = dynamic_ ? random_.between(1, 32) : 0;
    for (std::int64_t count = random_.between(1, 4); count > 0; --count) {
      Input input = {fmt::format("x{}", inputs_.size()), {}};
      Ints own;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const bool stretched = !inputs_.empty() && random_.one_in(3);
        own.push_back(stretched ? 1 : shape[axis]);
        input.symbols.push_back(!stretched && (dynamic_axes >> axis & 1) != 0 ? std::int64_t(axis)
                                                                              : -1);
      }
      input.tensor = random_.whole(random_.one_in(4) ? random_.pick(kTypes) : usual, own, -5, 8);
      if (is_float(input.tensor.type) && random_.one_in(10)) {
        input.tensor.values.begin()[random_.between(0, count_of(own))] =
            random_.pick(std::array{std::nanl(""), HUGE_VALL, -HUGE_VALL});
      }
      input.layout = random_.one_in(2) ? Layout::c : Layout::random;
      oracle_.define(input.name, input.tensor);
      variables_.push_back({.name = input.name, .needs = {variables_.size()}});
      inputs_.push_back(std::move(input));
    }
  }

  /// Rows and columns, perhaps in a batch and perhaps with channels.
  Ints image_shape() {
    Ints shape = {random_.between(4, 60), random_.between(4, 80)};
    if (random_.one_in(4)) shape.insert(shape.begin(), 2);
    if (random_.one_in(3)) shape.push_back(random_.pick(std::array{2, 3, 9}));
    return shape;
  }

  /// So few and so long that a scan or scatter along them is cut into pieces.
  Ints long_rows() {
    Ints shape = {random_.pick(std::array{512, 768, 1000, 1531})};
    if (random_.one_in(2))
      shape.insert(shape.begin() + random_.between(0, 2), random_.between(2, 5));
    return shape;
  }

  /// Recent variables are likelier, which makes programs deep.
  std::string operand() {
    const std::int64_t count = std::ssize(variables_);
    const Variable& chosen =
        variables_.begin()[std::max(random_.between(0, count), random_.between(0, count))];
    needs_.insert(chosen.needs.begin(), chosen.needs.end());
    return chosen.name;
  }

  std::string operand_or_number() {
    return random_.one_in(4) ? random_.pick(std::array{"1", "2", "3", "7", "0.5", "-1"})
                             : operand();
  }

  std::string map(const std::string& x) {
    constexpr std::array kForms = {"{0} + {1}",
                                   "{0} + {1}",
                                   "{1} - {0}",
                                   "{0} - {1}",
                                   "{0} * {1}",
                                   "{0} * {1}",
                                   "{0} // ({1} + 0)",  // An extreme may be either zero.
                                   "{0} % {1}",
                                   "{0} / 2",
                                   "{0} < {1}",
                                   "{0} == {1}",
                                   "{0} >= {1}",
                                   "{0} & {1}",
                                   "{0} ^ {1}",
                                   "{0} << {1}",
                                   "{0} >> {1}",
                                   "-{0}",
                                   "~{0}",
                                   "abs({0})",
                                   "{0} ** 2",
                                   "relu({0})",
                                   "floor({0} / 3)",
                                   "round({0})",
                                   "sign({0})",
                                   "minimum({0}, {1})",
                                   "maximum({0}, {1})",
                                   "where({0} > 1, {1}, {0})",
                                   "where({0}, {1}, 2)",
                                   "{0}.astype({2})",
                                   "{0}.astype({2})",
                                   "floor(sqrt(abs({0})))"};
    const std::string_view form = random_.pick(kForms);
    const std::string other = form.find("{1}") == std::string::npos ? "" : operand_or_number();
    return fmt::format(fmt::runtime(form), x, other, type_name(random_.pick(kTypes)));
  }

  std::string reduction(const std::string& x, const Tensor& value) {
    const std::string name = random_.pick(std::array{"sum", "sum", "sum", "max", "max", "min",
                                                     "argmax", "argmin", "any", "all", "prod"});
    if (name == "prod" && is_float(value.type)) throw Invalid("it would round");
    Ints axes = random_.permutation(value.shape.size());
    axes.resize(name.starts_with("arg") || random_.one_in(2)
                    ? 1
                    : std::size_t(random_.between(1, std::ssize(axes) + 1)));
    const std::string axis = axes.size() == 1 ? std::to_string(axes[0]) : to_string(axes);
    return fmt::format("{}({}, {}, {})", name, x, random_.one_in(8) ? "None" : axis,
                       random_.one_in(3) ? "False" : "True");
  }

  std::string slice(const std::string& x, const Ints& shape) {
    std::string items;
    for (const std::int64_t length : shape) {
      const auto bound = [&] {
        return random_.one_in(2) ? "" : std::to_string(random_.between(-length - 1, length + 2));
      };
      if (random_.one_in(8)) items += "None, ";
      if (random_.one_in(2)) {
        items += ":, ";
      } else if (random_.one_in(5)) {
        items += fmt::format("{}, ", random_.between(-length, length + 1));
      } else {
        const std::string start = bound();
        const std::string stop = bound();
        items +=
            fmt::format("{}:{}:{}, ", start, stop, random_.pick(std::array{1, 1, 1, 2, 3, -1, -2}));
      }
    }
    return fmt::format("{}[{}]", x, items);
  }

  /// Merges some neighbouring axes, and splits some.
  std::string reshape(const std::string& x, const Ints& shape) {
    Ints merged;
    for (const std::int64_t length : shape) {
      if (merged.empty() || random_.one_in(2)) merged.push_back(1);
      merged.back() *= length;
    }
    Ints split;
    for (const std::int64_t length : merged) {
      const std::int64_t factor = random_.between(2, 9);
      const Ints parts = length % factor != 0 ? Ints{length}
                         : random_.one_in(2)  ? Ints{factor, length / factor}
                                              : Ints{length / factor, factor};
      split.insert(split.end(), parts.begin(), parts.end());
    }
    return fmt::format("reshape({}, {})", x, to_string(split));
  }

  std::string view(const std::string& x, const Ints& shape) {
    const std::int64_t axis = random_.between(0, std::ssize(shape));
    const std::int64_t length = shape.begin()[axis];
    const auto indices = [&] {
      return fmt::format("{}.astype({}) % {}", operand(), random_.one_in(2) ? "i32" : "i64",
                         length);
    };
    const auto along = [&](const char* range) {
      std::string items;
      for (std::int64_t before = 0; before < axis; ++before) items += ":, ";
      return fmt::format("{}[{}{}]", x, items, range);
    };
    switch (random_.between(0, 13)) {  // clang-format off
      case 0:  return fmt::format("transpose({}, {})", x, to_string(random_.permutation(shape.size())));
      case 1:  return fmt::format("flip({}, {})", x, axis);
      case 2:
      case 3:  return reshape(x, shape);
      case 4:  return fmt::format("concatenate([{}, {}], {})", x, operand(), axis);
      case 5:  return fmt::format("concatenate([{}, {}], {})", along("2:"), along(":2"), axis);
      case 6:  return fmt::format("stack([{0}, {1}, {0}], {2})", x, operand(), axis + 1);
      case 7:  return fmt::format("take({}, {} - {}, {})", x, indices(), length, axis);
      case 8:  return fmt::format("take_along_axis({}, {}, {})", x, indices(), axis);
      case 9:  return fmt::format("{} + {}", along("1:"), along(":-1"));
      case 10: return fmt::format("{0} + arange({0}.shape[-1]) % 5", x);
      default: return slice(x, shape);
    }  // clang-format on
  }

  std::string padded(const std::string& x, const std::vector<Ints>& widths) {
    std::string pairs;
    for (const Ints& pair : widths) pairs += to_string(pair) + ", ";
    const char* mode = random_.pick(
        std::array{"'constant'", "'constant', 3", "'edge'", "'reflect'", "'symmetric'", "'wrap'"});
    return fmt::format("pad({}, ({}), {})", x, pairs, mode);
  }

  /// A reduction of windows along one or two axes, mostly padded so that the shape stays.
  std::string filter(const std::string& x, const Tensor& value) {
    const std::size_t rank = value.shape.size();
    Ints axes = random_.permutation(rank);
    axes.resize(std::min<std::size_t>(rank, random_.between(1, 3)));
    Ints sizes;
    Ints taps;
    std::vector<Ints> widths(rank, {0, 0});
    for (const std::int64_t axis : axes) {
      const std::int64_t size = random_.one_in(12) ? 35 : random_.between(2, 6);
      const std::int64_t before = random_.one_in(4) ? random_.between(0, size) : size / 2;
      widths.begin()[axis] = {before, size - 1 - before};
      taps.push_back(static_cast<std::int64_t>(rank + sizes.size()));
      sizes.push_back(size);
    }
    std::string windows =
        fmt::format("sliding_window_view({}, {}, {})", random_.one_in(5) ? x : padded(x, widths),
                    to_string(sizes), to_string(axes));
    windows += random_.pick(std::array{"", "", "", "", "", "[::2]", "[:, 1::2]", "[..., ::-2]"});
    if (random_.one_in(4)) windows = fmt::format("{0} * (arange({0}.shape[-1]) % 3)", windows);
    if (random_.one_in(8)) windows = fmt::format("abs({})", windows);
    if (random_.one_in(12)) return fmt::format("argmax({}, -1)", windows);
    const std::string name = random_.pick(std::array{"sum", "sum", "max", "min"});
    return fmt::format("{}({}, {})", name, windows, to_string(taps));
  }

  std::string window(const std::string& x, const Tensor& value) {
    const std::int64_t axis = random_.between(0, std::ssize(value.shape));
    const std::int64_t length = value.shape.begin()[axis];
    std::vector<Ints> widths;
    for (std::size_t at = 0; at < value.shape.size(); ++at) {
      const std::int64_t most = random_.pick(std::array{1, 1, 3, 4, 50});
      widths.push_back({random_.between(0, most), random_.between(0, most)});
    }
    switch (random_.between(0, 16)) {  // clang-format off
      case 0:
      case 1:  return padded(x, widths);
      case 2:  return fmt::format("sliding_window_view({}, {}, {})", x, random_.between(1, length + 2), axis);
      case 3:  return fmt::format("{0} + roll({0}, {1}, {2})", x, random_.between(0, 9), axis);
      case 4:  return fmt::format("repeat({}, {}, {})", x, random_.between(1, 4), axis);
      case 5:  return value.shape.size() < 2 ? x : fmt::format("diagonal({}, 0, -2, -1)", x);
      case 6:  return fmt::format("{0}[2:] - {0}[:-2] + {0}[1:-1]", padded(x, {value.shape.size(), {1, 1}}));
      default: return filter(x, value);
    }  // clang-format on
  }

  std::string scatter(const std::string& x, const Tensor& value, std::int64_t axis) {
    const std::string picks = operand();
    const Ints places = oracle_.variable(picks).shape;
    const std::int64_t length = value.shape.begin()[axis];
    if (places.size() + value.shape.size() > 6 ||
        count_of(places) * count_of(value.shape) > 40 * size_limit_)
      return fmt::format("scatter_add({0}, arange(19) % {1}, 2, {2})", x, length, axis);
    const std::string indices = fmt::format("({}.astype({}) * 3) % {}",
                                            picks + random_.pick(std::array{"", "[0]", "[..., 0]"}),
                                            random_.pick(std::array{"i32", "i64", "u32"}), length);
    if (random_.one_in(4))
      return fmt::format("bincount({}, {}, {})", indices, random_.one_in(2) ? "None" : operand(),
                         length);
    const std::string updates = random_.one_in(2)
                                    ? operand_or_number()
                                    : fmt::format("take({} * 2, {} // 2, {})", x, indices, axis);
    return fmt::format("scatter{}({}, {}, {}, {})", random_.one_in(2) ? "_add" : "", x, indices,
                       updates, axis);
  }

  std::string serial(const std::string& x, const Tensor& value) {
    const std::int64_t axis = random_.between(0, std::ssize(value.shape));
    const std::int64_t length = value.shape.begin()[axis];
    const std::int64_t k = std::min(random_.between(1, 5), length);
    const auto one_of = [&](const char* a, const char* b) { return random_.one_in(2) ? a : b; };
    if (is_float(value.type) && mass_of(value) > 0x1p19L) throw Invalid("a sum might round");
    switch (random_.between(0, 13)) {  // clang-format off
      case 0:
      case 1:
      case 2:  return fmt::format("cumsum({}, {})", x, axis);
      case 3:  return fmt::format("{}({}, {})", one_of("cummax", "cummin"), x, axis);
      case 4:  return fmt::format("cumprod({}, {})", is_float(value.type) ? "sign(" + x + " + 0.25)" : x, axis);
      case 5:  return fmt::format("linear_scan(where({} > 1, -1, 1), {}, {})", operand(), x, axis);
      case 6:  return fmt::format("{}({}, {})", one_of("sort", "argsort"), x, axis);
      case 7:  return fmt::format("{}({}, {}, {})", one_of("topk", "argtopk"), x, k, axis);
      case 8:  return fmt::format("median({}, {})", x, axis);
      default: return scatter(x, value, axis);
    }  // clang-format on
  }

  /// An expression for kiln, and the same for the oracle.
  std::pair<std::string, std::string> respelled() {
    const std::string x = operand();
    const Tensor& value = oracle_.variable(x);
    const Spelling spelling = random_.pick(spellings());
    const std::string y = spelling.for_kiln.find("{1}") == std::string::npos ? x : operand();
    const std::string other =
        fmt::format("broadcast_to({}, {}.shape).astype({})", y, x, type_name(value.type));
    const Tensor second = oracle_.run(other)[0];
    if (value.values.empty() || value.shape.empty()) throw Invalid("there is no axis to work on");
    if (!suits(spelling.takes, value) || !suits(spelling.takes, second))
      throw Invalid("it takes other operands");
    if (is_float(value.type)) {
      Real peak = 1;
      for (const Tensor* each : {&value, &second}) {
        for (const Real term : each->values)
          peak = std::max(peak, std::isfinite(term) ? std::abs(term) : 0);
      }
      const Real terms = 23 + std::ranges::max(value.shape);
      if (!std::ranges::all_of(second.values, is_tame) || terms * peak * peak > 0x1p18L)
        throw Invalid("a sum might round");
    }
    const std::int64_t axis = random_.between(0, std::ssize(value.shape));
    const auto spelled = [&](std::string_view form) {
      return fmt::format(fmt::runtime(form), x, other, axis, value.shape.begin()[axis],
                         type_name(value.type));
    };
    return {spelled(spelling.for_kiln), spelled(spelling.for_oracle)};
  }

  std::string expression() {
    const std::string x = operand();
    const Tensor& value = oracle_.variable(x);
    if (value.shape.empty()) return map(x);
    const std::int64_t kind = random_.between(0, 10);
    if (theme_ == Theme::windows && random_.one_in(2)) return window(x, value);
    if (theme_ == Theme::serial && random_.one_in(2))
      return random_.one_in(8) ? window(x, value) : serial(x, value);
    if (theme_ == Theme::mixed && random_.one_in(2))
      return random_.one_in(2) ? window(x, value) : serial(x, value);
    if (kind < 4) return map(x);
    if (kind >= 7) return view(x, value.shape);
    if (is_float(value.type) && mass_of(value) > 0x1p21L) throw Invalid("a sum might round");
    return reduction(x, value);
  }

  void propose() {
    needs_ = {variables_.size()};
    const std::string name = fmt::format("t{}", variables_.size());
    try {
      std::pair<std::string, std::string> spelled;
      if (theme_ == Theme::mixed && !random_.one_in(3)) {
        spelled = respelled();
      } else {
        spelled.first = spelled.second = expression();
      }
      oracle_.run(name + " = " + spelled.second);
      const Tensor& value = oracle_.variable(name);
      if (value.shape.size() > 6 || count_of(value.shape) > size_limit_) return;
      if (value.values.empty() && !random_.one_in(10)) return;
      if (is_float(value.type) && !std::ranges::all_of(value.values, is_tame)) return;
      variables_.push_back(
          {name, name + " = " + spelled.first, name + " = " + spelled.second, needs_});
    } catch (const Invalid&) {
      return;
    }
    if (dynamic_ && needs_fixed_extents()) variables_.pop_back();
  }

  /// The oracle knows nothing of dynamic axes, so kiln itself says what they cannot take.
  bool needs_fixed_extents() {
    const Case test = giving({variables_.size() - 1});
    const Kernel kernel = compile(test.text, {.target = Target::fallback});
    try {
      return results_for(kernel, inputs_).empty();
    } catch (const Error& error) {
      return error.kind() != Error::Kind::internal;
    }
  }

  Case giving(const std::vector<std::size_t>& results) {
    Case test = {.text = "", .inputs = inputs_, .seed = seed_};
    std::set<std::size_t> needed;
    std::string names;
    for (const std::size_t result : results) {
      needed.insert(variables_[result].needs.begin(), variables_[result].needs.end());
      names += (names.empty() ? "" : ", ") + variables_[result].name;
    }
    for (const std::size_t at : needed) {
      if (variables_[at].statement.empty()) continue;
      test.text += variables_[at].statement + ";\n";
      test.same_as += variables_[at].for_oracle + ";\n";
    }
    test.text += names;
    test.same_as += names;
    test.output_layout = seed_ % 3 == 0 ? Layout::random : Layout::c;
    const Tensor& first = oracle_.variable(variables_[results[0]].name);
    const bool reads_first_input = test.text.find(inputs_[0].name) != std::string::npos;
    if (seed_ % 2 == 0 && reads_first_input && first.type == inputs_[0].tensor.type &&
        first.shape == inputs_[0].tensor.shape) {
      test.stored_over = {inputs_[0].name};
    }
    return test;
  }

  Random random_;
  std::uint64_t seed_;
  Theme theme_;
  bool dynamic_ = false;
  std::int64_t size_limit_ = 0;
  Oracle oracle_{Precision::exact};
  std::vector<Input> inputs_;
  std::vector<Variable> variables_;
  std::set<std::size_t> needs_;  ///< Of the statement being proposed.
};

}  // namespace

Case exact_program(std::uint64_t seed, Theme theme) { return Proposer(seed, theme).whole(); }

std::vector<Case> parts_of_exact_program(std::uint64_t seed, Theme theme) {
  return Proposer(seed, theme).parts();
}

bool is_refused_by_cuda(const Case& program) {
  return std::ranges::any_of(
      std::array{"cum", "linear_scan", "sort(", "topk(", "median(", "scatter("},
      [&](const char* name) { return program.text.find(name) != std::string::npos; });
}

}  // namespace kiln::test
