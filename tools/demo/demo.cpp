// Compiles the softmax of an attention layer, shows its code, checks it and times it.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <kiln/kiln.hpp>
#include <random>
#include <vector>

#include "tools/cli/timing.hpp"

namespace {

constexpr const char* kText = "softmax(x * 0.125 + mask)";
constexpr int kHeads = 12;
constexpr int kLength = 128;

/// The worst relative error, against a plain loop in `double`. A NaN counts as the worst of all.
double worst_error(const std::vector<float>& x, const std::vector<float>& mask,
                   const std::vector<float>& y) {
  const auto weight = [&](std::size_t at) {
    return std::exp(x[at] * 0.125 + mask[at % mask.size()]);
  };
  double worst = 0;
  for (std::size_t row = 0; row < x.size(); row += kLength) {
    double sum = 0;
    for (std::size_t at = row; at < row + kLength; ++at) sum += weight(at);
    for (std::size_t at = row; at < row + kLength; ++at) {
      const double expected = weight(at) / sum;
      if (std::isnan(y[at])) return INFINITY;
      if (y[at] != expected) worst = std::max(worst, std::abs(y[at] - expected) / expected);
    }
  }
  return worst;
}

}  // namespace

int main() try {
  std::vector<float> x(kHeads * kLength * kLength);
  std::mt19937 random(1);
  std::ranges::generate(x, [&] { return std::uniform_real_distribution(-24.0F, 24.0F)(random); });
  std::vector<float> mask(kLength * kLength);
  for (std::size_t at = 0; at < mask.size(); ++at) {
    mask[at] = at % kLength <= at / kLength ? 0 : -INFINITY;
  }
  std::vector<float> y(x.size());
  const std::array<kiln::Argument, 3> arguments{kiln::View(x.data(), {kHeads, kLength, kLength}),
                                                kiln::View(mask.data(), {kLength, kLength}),
                                                kiln::View(y.data(), {kHeads, kLength, kLength})};

  std::vector<kiln::Target> targets = {kiln::default_target()};
  if (targets[0] != kiln::Target::fallback) targets.push_back(kiln::Target::fallback);
  const kiln::Kernel shown = kiln::compile(kText);
  if (targets[0] == kiln::Target::avx2 || targets[0] == kiln::Target::avx512) {
    fmt::print("{}\n", shown.dump(arguments, kiln::Level::assembly));
  }
  fmt::print("{}\n", shown.dump(arguments, kiln::Level::plan));

  fmt::print("{} over {}x{}x{}, on one thread of {}:\n", kText, kHeads, kLength, kLength,
             kiln::cpu_name());
  bool all_right = true;
  for (const kiln::Target target : targets) {
    const auto compile = [&] { return kiln::compile(kText, {.target = target, .threads = 1}); };
    const double compiling = kiln::cli::best_time([&] { (void)compile().prepare(arguments); });
    std::ranges::fill(y, NAN);
    const double call = kiln::cli::best_time([&, kernel = compile()] { kernel.call(arguments); });
    const double error = worst_error(x, mask, y);
    const bool right = error < 2e-6;
    fmt::print("  {:<9} compiles in {:4.0f} us, runs in {:4.0f} us, {} (relative error {:.1e})\n",
               kiln::name_of(target), compiling * 1e6, call * 1e6, right ? "right" : "WRONG",
               error);
    all_right &= right;
  }
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
