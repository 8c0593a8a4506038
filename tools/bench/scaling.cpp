// How compile time grows with the expression, run time with the data, and what dynamic axes cost.

#include <benchmark/benchmark.h>

#include <array>
#include <kiln/kiln.hpp>
#include <string>

#include "tools/bench/floats.hpp"

namespace kiln::bench {
namespace {

/// From text to code that can run.
void time_compiling(benchmark::State& state, const std::string& text, Target target) {
  const std::string reason = why_unusable(target);
  if (!reason.empty()) return state.SkipWithError(reason.c_str());
  const std::array<Argument, 1> signature{View(DType::f32, {1536, 128})};
  const std::uint64_t before = cache_statistics().compiles;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(compile(text, {.target = target, .threads = 1}).prepare(signature));
  }
  if (cache_statistics().compiles - before < static_cast<std::uint64_t>(state.iterations())) {
    state.SkipWithError("the cache answered, so this is no compile time");
  }
}

void compile_softmax(benchmark::State& state, Target target) {
  time_compiling(state, "softmax(x)", target);
}
BENCHMARK_CAPTURE(compile_softmax, kiln, Target::automatic)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(compile_softmax, kiln_llvm, Target::llvm)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(compile_softmax, kiln_fallback, Target::fallback)->Unit(benchmark::kMicrosecond);

void compile_operations(benchmark::State& state) {
  // Five operations a line, each line with a constant of its own so that nothing folds.
  std::string text = "a = x; b = x\n";
  for (std::int64_t line = 0; line < state.range(0) / 5; ++line) {
    text += "a = maximum(a * b + " + std::to_string(line) + ".5, x); b = abs(a - b)\n";
  }
  time_compiling(state, text + "b", Target::automatic);
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(compile_operations)->RangeMultiplier(10)->Range(10, 10000)->Unit(benchmark::kMicrosecond);

/// The argument is the kibibytes of input and output together.
void softmax_kibibytes(benchmark::State& state) {
  constexpr std::int64_t kColumns = 128;
  const std::int64_t rows = state.range(0) * 1024 / (2 * kColumns * 4);
  const Floats x(rows * kColumns);
  const Floats y(rows * kColumns);
  const Kernel kernel = compile("softmax(x)", {.threads = 1});
  const auto call = [&] {
    kernel(View(x.data(), {rows, kColumns}), View(y.data(), {rows, kColumns}));
  };
  call();
  for ([[maybe_unused]] auto iteration : state) call();
  state.SetBytesProcessed(state.iterations() * state.range(0) * 1024);
}
BENCHMARK(softmax_kibibytes)
    ->RangeMultiplier(16)
    ->Range(16, 1 << 20)
    ->Unit(benchmark::kMicrosecond);

void time_calls(benchmark::State& state, const char* text, std::span<const Argument> arguments) {
  const Kernel kernel = compile(text, {.threads = 1});
  kernel.call(arguments);
  for ([[maybe_unused]] auto iteration : state) kernel.call(arguments);
}

void causal_softmax(benchmark::State& state) {
  const std::int64_t length = state.range(1);
  const Floats x(length * length);
  const Floats y(length * length);
  View scores(x.data(), {length, length});
  if (state.range(0) != 0) scores = scores.dynamic(0).dynamic(1);
  time_calls(state, "softmax(where(arange(x.shape[1]) <= arange(x.shape[0])[:, None], x, -inf))",
             std::array<Argument, 2>{scores, View(y.data(), {length, length})});
}

/// One query for each of 12 heads, over the used part of a cache of keys and values.
void attention_decode(benchmark::State& state) {
  constexpr std::int64_t kHeads = 12;
  constexpr std::int64_t kCapacity = 4096;
  constexpr std::int64_t kWidth = 64;
  const Floats query(kHeads * kWidth);
  const Floats result(kHeads * kWidth);
  const Floats keys(kHeads * kCapacity * kWidth);
  const Floats values(kHeads * kCapacity * kWidth);
  const auto used = [&](const Floats& cache) {
    const View view(cache.data(), {kHeads, state.range(1), kWidth},
                    {kCapacity * kWidth, kWidth, 1});
    return state.range(0) != 0 ? view.dynamic(1) : view;
  };
  time_calls(state, "w = softmax(sum(q * k, -1) * 0.125); sum(w[..., None] * v, 1)",
             std::array<Argument, 4>{View(query.data(), {kHeads, 1, kWidth}), used(keys),
                                     used(values), View(result.data(), {kHeads, kWidth})});
}

void specialised_and_dynamic(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"dynamic", "length"})
      ->ArgsProduct({{0, 1}, {256, 257, 1024, 4096}})
      ->Unit(benchmark::kMicrosecond);
}
BENCHMARK(causal_softmax)->Apply(specialised_and_dynamic);
BENCHMARK(attention_decode)->Apply(specialised_and_dynamic);

}  // namespace
}  // namespace kiln::bench
