// Makes, calls, prepares, copies, evicts and drops kernels in random order, through each interface.
// All kernels take the same few signatures, so one that gets another's code gives a wrong number.
#include <fmt/core.h>
#include <kiln/kiln.h>

#include <array>
#include <memory>
#include <random>
#include <thread>
#include <variant>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Numbers = std::vector<double>;
using Random = std::minstd_rand;

/// `x * a + s * b`, perhaps summed along rows.
struct Formula {
  int a;
  int b;
  bool sums;

  [[nodiscard]] std::string text() const {
    return fmt::format("y = x * {} + s * {}; {}", a, b, sums ? "sum(y, 1, True)" : "y");
  }
  Expr operator()(const Expr& x, const Expr& s) const {
    const Expr y = x * a + s * b;
    return sums ? sum(y, 1, true) : y;
  }
};

struct Layout {
  std::array<std::int64_t, 2> shape;
  std::array<std::int64_t, 2> strides;
  bool is_dynamic;
};

/// The arguments of one call, and the result that plain loops give.
struct Problem {
  Problem(const Formula& formula, const Layout& layout, Random& random)
      : layout(layout),
        x(layout.shape[0] * layout.shape[1]),
        s(static_cast<double>(random() % 9)),
        result_shape{layout.shape[0], formula.sums ? 1 : layout.shape[1]},
        expected(result_shape[0] * result_shape[1]),
        y(expected.size(), -1) {
    for (double& value : x) value = static_cast<double>(random() % 100);
    for (std::int64_t row = 0; row < layout.shape[0]; ++row) {
      for (std::int64_t column = 0; column < layout.shape[1]; ++column) {
        expected[formula.sums ? row : row * layout.shape[1] + column] +=
            x[row * layout.strides[0] + column * layout.strides[1]] * formula.a + s * formula.b;
      }
    }
  }

  [[nodiscard]] std::array<const void*, 3> data() { return {x.data(), &s, y.data()}; }

  Layout layout;
  Numbers x;
  double s;
  std::array<std::int64_t, 2> result_shape;
  Numbers expected;
  Numbers y;
};

/// Runs a prepared kernel, with each stage in so many parts.
using Runner = std::function<void(Problem&, int parts)>;

class CppKernel {
 public:
  CppKernel(const Formula& formula, Target target, Random& random)
      : kernel_(make(formula, {.target = target, .threads = 1 + static_cast<int>(random() % 2)},
                     random() % 3)) {}

  void call(Problem& problem, bool in_another_way) const {
    const auto arguments = arguments_of(problem);
    if (!in_another_way) return kernel_(arguments[0], arguments[1], arguments[2]);
    EXPECT_EQ(kernel_.results(std::span(arguments).first(2))[0].shape(),
              Dims(problem.result_shape));
    if (!kernel_.call_if_brief(arguments)) kernel_.call(arguments, std::atomic<bool>(false));
  }

  void call_wrongly(Problem& problem) const {
    const auto arguments = arguments_of(problem);
    EXPECT_THROW(kernel_(arguments[0], arguments[2]), Error);
  }

  [[nodiscard]] Runner prepare(Problem& example) const {
    return [prepared = kernel_.prepare(arguments_of(example))](Problem& problem, int parts) {
      std::vector<std::byte> workspace(prepared.workspace_bytes(parts));
      for (int at = 0; at < prepared.stages() * parts; ++at) {
        EXPECT_EQ(prepared.run(problem.data(), workspace, {at / parts, at % parts, parts}),
                  Status::ok);
      }
    };
  }

 private:
  static Kernel make(const Formula& formula, const Options& options, std::size_t way) {
    if (way == 0) return compile(formula.text(), options);
    if (way == 1) return jit(formula, options);
    return jit(
        {"x", "s"},
        [formula](std::span<const Expr> in) { return std::vector{formula(in[0], in[1])}; },
        options);
  }

  static std::array<Argument, 3> arguments_of(Problem& problem) {
    const View x(problem.x.data(), problem.layout.shape, problem.layout.strides);
    return {problem.layout.is_dynamic ? x.dynamic(0) : x, problem.s,
            View(problem.y.data(), problem.result_shape)};
  }

  Kernel kernel_;
};

class CKernel {
 public:
  CKernel(const Formula& formula, Target target, Random& random) {
    const std::string name(name_of(target));
    const kiln_options options = {sizeof(options), 1 + static_cast<int>(random() % 2), name.c_str(),
                                  nullptr, 0};
    kiln_kernel* made = nullptr;
    EXPECT_EQ(kiln_compile(formula.text().c_str(), &options, &made), KILN_OK);
    kernel_ = {made, kiln_kernel_free};
  }

  void call(Problem& problem, bool in_another_way) const {
    const Arguments arguments(problem);
    if (in_another_way) {
      kiln_result result{};
      result.size = sizeof(result);
      EXPECT_EQ(kiln_describe_result(kernel_.get(), arguments.list.data(), 2, 0, &result), KILN_OK);
      EXPECT_EQ(result.bytes, problem.y.size() * sizeof(double));
    }
    EXPECT_EQ(kiln_call(kernel_.get(), arguments.list.data(), 3), KILN_OK) << kiln_last_error();
  }

  void call_wrongly(Problem& problem) const {
    EXPECT_EQ(kiln_call(kernel_.get(), Arguments(problem).list.data(), 2), KILN_ERROR_TYPE);
  }

  [[nodiscard]] Runner prepare(Problem& example) const {
    kiln_prepared* made = nullptr;
    EXPECT_EQ(kiln_prepare(kernel_.get(), Arguments(example).list.data(), 3, &made), KILN_OK);
    return [prepared = std::shared_ptr<kiln_prepared>(made, kiln_prepared_free)](Problem& problem,
                                                                                 int parts) {
      std::vector<std::byte> workspace(kiln_workspace_bytes(prepared.get(), parts));
      for (int at = 0; at < kiln_stage_count(prepared.get()) * parts; ++at) {
        const kiln_part part = {sizeof(part), at / parts, at % parts, parts};
        EXPECT_EQ(kiln_run_tensors(prepared.get(), Arguments(problem).list.data(), 3,
                                   workspace.data(), workspace.size(), &part),
                  KILN_OK);
      }
    };
  }

 private:
  struct Arguments {
    explicit Arguments(Problem& problem)
        : x{problem.x.data(),
            {kDLCPU, 0},
            2,
            {kDLFloat, 64, 1},
            problem.layout.shape.data(),
            problem.layout.strides.data(),
            0},
          y{problem.y.data(), {kDLCPU, 0}, 2, x.dtype, problem.result_shape.data(), nullptr, 0},
          list{kiln_tensor(&x), kiln_real(problem.s), kiln_tensor(&y)} {
      list[0].dynamic[0] = problem.layout.is_dynamic ? 1 : 0;
    }

    DLTensor x;
    DLTensor y;
    std::array<kiln_argument, 3> list;
  };

  std::shared_ptr<kiln_kernel> kernel_;
};

/// Its kernels are each of one of `Kinds`.
template <class... Kinds>
class Walk {
 public:
  explicit Walk(unsigned seed) : random_(seed) {}

  void step() {
    const std::size_t action = kernels_.empty() ? 0 : below(16);
    if (action < 3) return make();
    const std::size_t at = below(kernels_.size());
    // clang-format off
    switch (action) {
      case 3: case 4: kernels_.erase(kernels_.begin() + static_cast<int>(at)); break;
      case 5:         kernels_.push_back(kernels_[at]); break;
      case 6:         kernels_[at] = kernels_[below(kernels_.size())]; break;
      case 7:         set_cache_budget(std::array{0, 20'000, 1 << 26, 1 << 26}[below(4)]); break;
      case 8:         prepare(kernels_[at]); break;
      case 9:         run_prepared(); break;
      case 10:        std::thread([&] { call(kernels_[at]); }).join(); break;
      default:        call(kernels_[at]);
    }
    // clang-format on
    EXPECT_LE(cache_statistics().bytes, cache_statistics().budget_bytes);
  }

 private:
  struct Made {
    Formula formula;
    std::variant<Kinds...> kernel;
  };
  struct Ready {
    Formula formula;
    Layout layout;
    Runner run;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  Layout any_layout() {
    const auto rows = static_cast<std::int64_t>(2 + below(2));
    return std::array<Layout, 3>{{{{rows, 19}, {19, 1}, false},
                                  {{rows, 19}, {19, 1}, true},
                                  {{3, 19}, {1, 3}, false}}}[below(3)];
  }

  void make() {
    if (kernels_.size() >= 8) kernels_.erase(kernels_.begin());
    const Formula formula = {++made_, static_cast<int>(below(5)), below(2) == 0};
    // LLVM takes a hundred times as long to compile.
    const Target target = targets_[below(targets_.size())];
    const Target chosen = target == Target::llvm && below(16) != 0 ? Target::fallback : target;
    std::size_t kind = below(sizeof...(Kinds));
    ((kind-- == 0 ? kernels_.push_back({formula, Kinds(formula, chosen, random_)}) : void()), ...);
  }

  void call(const Made& made) {
    Problem problem(made.formula, any_layout(), random_);
    std::visit(
        [&](const auto& kernel) {
          if (below(8) == 0) kernel.call_wrongly(problem);
          kernel.call(problem, below(2) == 0);
        },
        made.kernel);
    EXPECT_EQ(problem.y, problem.expected) << made.formula.text();
  }

  void prepare(const Made& made) {
    Problem example(made.formula, any_layout(), random_);
    if (ready_.size() >= 4) ready_.erase(ready_.begin());
    ready_.push_back(
        {made.formula, example.layout,
         std::visit([&](const auto& kernel) { return kernel.prepare(example); }, made.kernel)});
  }

  void run_prepared() {
    for (const Ready& ready : ready_) {
      Problem problem(ready.formula, ready.layout, random_);
      ready.run(problem, 1 + static_cast<int>(below(3)));
      EXPECT_EQ(problem.y, problem.expected) << ready.formula.text();
    }
  }

  Random random_;
  std::vector<Target> targets_ = targets();
  std::vector<Made> kernels_;
  std::vector<Ready> ready_;
  int made_ = 0;
};

template <class... Kinds>
void walk(unsigned seed) {
  const ScopedBudget restored(cache_statistics().budget_bytes);
  const std::size_t held = cache_statistics().bytes;
  {
    Walk<Kinds...> walk(seed);
    const int steps = test::emulator().empty() ? 2000 : 200;
    for (int step = 0; step < steps; ++step) {
      walk.step();
      ASSERT_FALSE(testing::Test::HasFailure()) << "at step " << step;
    }
  }
  EXPECT_LE(cache_statistics().bytes, held);
}

TEST(Stateful, Cpp) { walk<CppKernel>(1); }
TEST(Stateful, C) { walk<CKernel>(2); }
TEST(Stateful, BothInOneProcess) { walk<CppKernel, CKernel>(3); }

}  // namespace
}  // namespace kiln::jit_test
