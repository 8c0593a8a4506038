#include "tests/support/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <kiln/process.hpp>
#include <map>
#include <set>
#include <stdexcept>

#include "tests/support/card.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

bool agrees(Real got, Real want, DType type, const Case& tolerance) {
  if (!is_float(type)) return got == want;
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) && std::isnan(want);
  if (got == rounded(want, type)) {
    return !tolerance.zero_sign || std::signbit(got) == std::signbit(want);
  }
  // Bochs's `vcvtps2ph` takes ties away from zero, where hardware takes them to even.
  if (tolerance.ulps == 0 && (type != DType::f16 || emulator() != "bochs")) return false;
  const double allowed = size_of(type) == 2 ? 1 : tolerance.ulps;
  return std::abs(got - want) <=
         allowed * ulp(std::max<Real>(std::abs(want), tolerance.floor), type);
}

std::string describe(DType type, const Dims& shape) {
  return type_name(type) + to_string({shape.begin(), shape.end()});
}

const Input& input_named(const std::string& name, const std::vector<Input>& inputs) {
  const auto input = std::ranges::find(inputs, name, &Input::name);
  if (input == inputs.end()) throw std::logic_error("the test has no input " + name);
  return *input;
}

/// The view, with the input's dynamic axes.
View marked(View view, const Input& input) {
  for (int axis = 0; const std::int64_t symbol : input.symbols) {
    if (symbol >= 0) view = view.dynamic(axis, static_cast<int>(symbol));
    ++axis;
  }
  return view;
}

/// A call's arguments, in memory.
class Operands {
 public:
  Operands(const Kernel& kernel, const Case& test, Array::Touches touches)
      : touches_(touches), random_(test.seed) {
    for (const std::string& name : kernel.input_names()) add_input(input_named(name, test.inputs));
    for (const View& result : kernel.results(arguments_)) {
      const std::size_t at = outputs_.size();
      const Ints shape(result.shape().begin(), result.shape().end());
      const bool in_place = at < test.stored_over.size() && !test.stored_over[at].empty();
      outputs_.push_back(in_place ? inputs_.at(test.stored_over[at])
                                  : allocate(result.type(), shape, test.output_layout));
      arguments_.emplace_back(outputs_.back().view());
    }
  }

  std::vector<Tensor> call(const Kernel& kernel) const {
    if (kernel.options().target == Target::cuda) {
      call_on_device(kernel);
    } else {
      kernel.call(arguments_);
    }
    std::vector<Tensor> results;
    results.reserve(outputs_.size());
    for (const Array& output : outputs_) results.push_back(output.read());
    return results;
  }

  [[nodiscard]] std::string stray_write(const Case& test) const {
    if (!std::ranges::all_of(outputs_, &Array::gaps_are_untouched)) return "wrote beside an output";
    for (const Input& input : test.inputs) {
      if (!inputs_.contains(input.name) || std::ranges::count(test.stored_over, input.name) > 0)
        continue;
      if (!difference(inputs_.at(input.name).read(), input.tensor, {}).empty()) {
        return "changed the input " + input.name;
      }
    }
    return "";
  }

  [[nodiscard]] std::string description(const Kernel& kernel) const {
    std::string text;
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      const View& view = arguments_[at].view();
      text += fmt::format("\n  {}: {}, byte strides {}",
                          at < kernel.input_names().size() ? kernel.input_names()[at] : "output",
                          describe(view.type(), view.shape()),
                          to_string({view.byte_strides().begin(), view.byte_strides().end()}));
      for (std::size_t axis = 0; axis < view.rank(); ++axis) {
        if (view.symbol(axis) >= 0)
          text += fmt::format(", axis {} is n{}", axis, view.symbol(axis));
      }
    }
    return text;
  }

 private:
  void call_on_device(const Kernel& kernel) const {
    std::vector<Argument> moved = arguments_;
    std::map<const void*, DeviceCopy> copies;  // One for an input and the output stored over it.
    for (std::size_t at = 0; at < moved.size(); ++at) {
      if (moved[at].is_number()) continue;
      const View host = moved[at].view();
      const auto offset = touches_ == Array::Touches::end ? 0 : size_of(host.type()) * (at % 3 + 1);
      const DeviceCopy& copy = copies.try_emplace(host.data(), host, offset).first->second;
      moved[at] = host.with_data(const_cast<void*>(copy.view().data())).on_device(0);
    }
    kernel.call(moved);
    for (const auto& [host, copy] : copies) copy.copy_back();
  }

  Array allocate(DType type, const Ints& shape, Layout layout) {
    return {type, shape, byte_strides(layout, shape, type, random_), touches_};
  }

  void add_input(const Input& input) {
    const Tensor& tensor = input.tensor;
    if (tensor.weak) {
      arguments_.push_back(is_float(tensor.type) ? Argument(double(tensor.values[0]))
                                                 : Argument(std::int64_t(tensor.values[0])));
      return;
    }
    const Array array = allocate(tensor.type, tensor.shape, input.layout);
    array.write(tensor);
    inputs_.emplace(input.name, array);
    arguments_.emplace_back(marked(array.view(), input));
  }

  Array::Touches touches_;
  Random random_;
  std::map<std::string, Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<Argument> arguments_;
};

std::string difference(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                       const Case& tolerance) {
  if (got.size() != want.size()) return fmt::format("{} results, not {}", got.size(), want.size());
  for (std::size_t at = 0; at < got.size(); ++at) {
    const std::string wrong = test::difference(got[at], want[at], tolerance);
    if (!wrong.empty()) return fmt::format("result {} {}", at, wrong);
  }
  return "";
}

/// Hashes the name itself, since `std::hash` differs between standard libraries.
Random random_for(std::string_view name) {
  auto seed = static_cast<std::uint64_t>(setting("KILN_TEST_SEED", 1));
  for (const unsigned char letter : name) seed = (seed * 1'000'003) + letter;
  return Random(seed);
}

/// As in "Suite.Test/target".
std::string name_of_test() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  return fmt::format("{}.{}", test.test_suite_name(), test.name());
}

}  // namespace

std::vector<View> results_for(const Kernel& kernel, const std::vector<Input>& inputs) {
  std::vector<Argument> arguments;
  for (const std::string& name : kernel.input_names()) {
    const Input& input = input_named(name, inputs);
    arguments.emplace_back(marked(View(input.tensor.type, input.tensor.shape), input));
  }
  return kernel.results(arguments);
}

std::vector<Tensor> oracle_results(const Case& test) {
  Oracle oracle(test.ulps > 0 ? Precision::wide : Precision::exact);
  for (const Input& input : test.inputs) oracle.define(input.name, input.tensor);
  return oracle.run(test.same_as.empty() ? test.text : test.same_as);
}

std::string difference(const Tensor& got, const Tensor& want, const Case& tolerance) {
  if (got.type != want.type || got.shape != want.shape) {
    return "is " + describe(got.type, got.shape) + ", not " + describe(want.type, want.shape);
  }
  std::string first;
  std::size_t count = 0;
  for (std::size_t at = 0; at < got.values.size(); ++at) {
    if (agrees(got.values[at], want.values[at], got.type, tolerance) || count++ > 0) continue;
    first = fmt::format("at {} is {:.20g}, not {:.20g}", at, got.values[at], want.values[at]);
  }
  return count == 0 ? "" : fmt::format("{} ({} of {} wrong)", first, count, got.values.size());
}

std::string find_fault(const Case& test, Target target) {
  std::vector<Tensor> want = oracle_results(test);
  std::string operands;
  try {
    for (const int threads : {1, 3}) {
      const Kernel kernel = compile(test.text, {.target = target, .threads = threads});
      const Operands memory(kernel, test,
                            threads == 1 ? Array::Touches::end : Array::Touches::start);
      operands = memory.description(kernel);
      std::vector<Tensor> got = memory.call(kernel);
      // The second run must repeat the first's bits, except on a GPU, where the alignment may
      // change the order of a sum.
      const bool repeats = threads > 1 && target != Target::cuda;
      std::string fault =
          difference(got, want, repeats ? Case{.text = "", .zero_sign = true} : test);
      if (repeats && !fault.empty()) fault += ", which is what one thread gave";
      if (fault.empty()) fault = memory.stray_write(test);
      if (!fault.empty()) return fault + operands;
      if (target == Target::llvm && got[0].values.size() < 10'000) break;  // No second compile.
      if (target != Target::cuda) want = std::move(got);
    }
  } catch (const std::runtime_error& error) {
    return error.what() + operands;
  }
  return "";
}

std::vector<Tensor> run(const Kernel& kernel, const std::vector<Input>& inputs) {
  return Operands(kernel, {"", inputs}, Array::Touches::end).call(kernel);
}

std::vector<std::size_t> sample_of(const std::vector<Case>& family, Random& random) {
  constexpr std::size_t kSmallFamily = 16;
  const Ints shuffled = random.permutation(family.size());
  std::set<std::size_t> chosen;
  std::set<std::string_view> texts;
  for (const std::size_t at : shuffled) {
    if (texts.insert(family[at].text).second) chosen.insert(at);
  }
  for (const std::size_t at : shuffled) {
    if (chosen.size() < kSmallFamily) chosen.insert(at);
  }
  return {chosen.begin(), chosen.end()};
}

void OnEveryTarget::SetUp() {
  std::string obstacle = GetParam() == Target::cuda ? load_stand_in() : "";
  if (obstacle.empty()) obstacle = why_unusable(GetParam());
  if (!obstacle.empty()) GTEST_SKIP() << obstacle;
  // All targets get the same data, so that a failure on one can be compared with the others.
  const std::string name = name_of_test();
  random_ = random_for(name.substr(0, name.rfind('/')));
}

void OnEveryTarget::TearDown() {
  Random random = random_for(name_of_test());
  for (const std::size_t at : sample_of(family_, random)) check(family_[at]);
}

void OnEveryTarget::check(const Case& test) const {
  const std::string fault = find_fault(test, GetParam());
  if (!fault.empty()) ADD_FAILURE() << test.text.substr(0, 2000) << "\n  " << fault;
}

bool OnEveryTarget::is_slow() const {
  return setting("KILN_TEST_FULL", 0) == 0 &&
         (GetParam() == Target::llvm || GetParam() == Target::cuda || !emulator().empty());
}

void OnEveryTarget::check_in_family(const Case& test) {
  if (is_slow()) {
    family_.push_back(test);
  } else {
    check(test);
  }
}

Kernel OnEveryTarget::compiled(const std::string& text) const {
  return compile(text, {.target = GetParam()});
}

}  // namespace kiln::test
