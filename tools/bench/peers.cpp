// kiln's targets beside other libraries, on one thread. Each answer is checked before it is timed.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <kiln/kiln.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "tools/bench/contenders.hpp"
#include "tools/bench/floats.hpp"

namespace kiln::bench {
namespace {

constexpr std::array kNames = {"relu", "sigmoid", "sum", "softmax"};

Kernel kernel_of(const Problem& problem, Target target) {
  return compile(kNames[static_cast<int>(problem.operation)] + std::string("(x)"),
                 {.target = target, .threads = 1});
}

View input_of(const Problem& problem) { return {problem.x, {problem.rows, problem.columns}}; }

View output_of(const Problem& problem) {
  if (problem.operation == Operation::sum) return {problem.y, {}};
  return {problem.y, {problem.rows, problem.columns}};
}

/// Makes the views anew for each call, as a user would.
template <Target kTarget>
Call with_kiln(const Problem& problem) {
  return [problem, kernel = kernel_of(problem, kTarget)] {
    kernel(input_of(problem), output_of(problem));
  };
}

Call with_kiln_prepared(const Problem& problem) {
  const std::array<Argument, 2> signature{input_of(problem), output_of(problem)};
  const Prepared prepared = kernel_of(problem, Target::automatic).prepare(signature);
  return [prepared, data = std::array<const void*, 2>{problem.x, problem.y},
          workspace = std::vector<std::byte>(prepared.workspace_bytes())]() mutable {
    benchmark::DoNotOptimize(prepared.run(data, workspace));
  };
}

std::vector<double> expected(const Problem& problem) {
  std::vector<double> values(problem.x, problem.x + problem.rows * problem.columns);
  if (problem.operation == Operation::sum) return {std::reduce(values.begin(), values.end())};
  for (double& value : values) {
    if (problem.operation == Operation::relu) value = std::max(value, 0.0);
    if (problem.operation == Operation::sigmoid) value = 1 / (1 + std::exp(-value));
    if (problem.operation == Operation::softmax) value = std::exp(value);
  }
  if (problem.operation != Operation::softmax) return values;
  for (auto row = values.begin(); row != values.end(); row += problem.columns) {
    const double sum = std::reduce(row, row + problem.columns);
    std::for_each_n(row, problem.columns, [sum](double& value) { value /= sum; });
  }
  return values;
}

bool is_solved(const Problem& problem) {
  // The terms of the sum nearly cancel, and a peer may add them in any order.
  const double tolerance = problem.operation == Operation::sum ? 0.1 : 1e-5;
  const std::vector<double> values = expected(problem);
  return std::equal(values.begin(), values.end(), problem.y,
                    [=](double want, float got) { return std::abs(got - want) < tolerance; });
}

struct Contender {
  const char* name;
  Call (*set_up)(const Problem&);
};

constexpr Contender kContenders[] = {
    {"kiln", with_kiln<Target::automatic>},
    {"kiln_prepared", with_kiln_prepared},
    {"kiln_llvm", with_kiln<Target::llvm>},
    {"kiln_fallback", with_kiln<Target::fallback>},
#ifdef KILN_WITH_ONEDNN
    {"onednn", with_onednn},
#endif
#ifdef KILN_WITH_XNNPACK
    {"xnnpack", with_xnnpack},
#endif
#ifdef KILN_WITH_EIGEN
    {"eigen", with_eigen},
#endif
};

void measure(benchmark::State& state, Problem problem, Contender contender) {
  const std::int64_t size = problem.rows * problem.columns;
  const Floats x(size);
  const Floats y(size);
  std::fill_n(y.data(), size, NAN);
  problem.x = x.data();
  problem.y = y.data();
  try {
    const Call call = contender.set_up(problem);
    call();
    if (!is_solved(problem)) return state.SkipWithError("the answer is wrong");
    for ([[maybe_unused]] auto iteration : state) call();
    state.SetItemsProcessed(state.iterations() * size);
  } catch (const Error& error) {
    state.SkipWithError(error.what());
  }
}

void add(const std::string& name, Operation operation, std::int64_t rows, std::int64_t columns) {
  for (const Contender& contender : kContenders) {
    benchmark::RegisterBenchmark((name + "/" + contender.name).c_str(), measure,
                                 Problem{operation, rows, columns, nullptr, nullptr}, contender);
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  for (std::size_t at = 0; at < kNames.size(); ++at) {
    add(kNames[at] + std::string("_1536x128"), static_cast<Operation>(at), 1536, 128);
  }
  add("call_16", Operation::relu, 1, 16);
  return true;
}();

}  // namespace
}  // namespace kiln::bench
