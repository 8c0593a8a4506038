// Measures the worst error of the approximated functions, and fails if one breaks its bound.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <kiln/kiln.hpp>
#include <span>
#include <string>
#include <vector>

#include "tools/sweep/reference.hpp"

namespace {

using kiln::reference::Function;
using kiln::reference::Promise;
using kiln::reference::Tier;

struct Worst {
  double error = 0;
  double x = 0;
  double y = 0;

  template <class T>
  void update(const Promise<T>& promise, T at_x, T at_y, T got) {
    const double found = promise.error(at_x, at_y, got);
    if (found > error) *this = {found, at_x, at_y};
  }
};

/// Whether no result in a run of neighbouring floats errs by more than `limit`. Over so short a
/// run the reference is a parabola, which three values give and a fourth confirms.
bool surely_within(double limit, const Function& function, const Promise<float>& promise,
                   std::span<const float> x, std::span<const float> got) {
  const std::size_t half = x.size() / 2;
  const auto want = [&](std::size_t at) { return function(x[at], 0.0F); };
  const double first = want(0);
  const double last = want(x.size() - 1);
  if (const auto extreme = static_cast<float>(first); !std::isfinite(extreme)) {
    const auto same = [&](float y) { return std::isnan(extreme) ? std::isnan(y) : y == extreme; };
    return same(static_cast<float>(last)) && std::ranges::all_of(got, same);
  }
  const auto middle = static_cast<double>(half);
  const auto end = static_cast<double>(x.size() - 1);
  const double slope = (want(half) - first) / middle;
  const double bend = ((last - first) / end - slope) / (end - middle);
  const auto parabola = [&](std::size_t at) {
    const double i = static_cast<int>(at);
    return first + i * (slope + (i - middle) * bend);
  };
  const double ulp = std::min(promise.ulp(x[0], first), promise.ulp(x[0], last));
  const double misfit = std::abs(parabola(half / 2) - want(half / 2)) / ulp;
  constexpr double kSlack = 0.01;
  if (!(misfit < kSlack / 4) || first * last < 0) return false;
  const double allowed = (limit - kSlack) * ulp;
  std::size_t within = 0;
  for (std::size_t at = 0; at < got.size(); ++at) {
    within += std::abs(got[at] - parabola(at)) <= allowed ? 1 : 0;
  }
  return within == got.size();
}

Worst sweep_every_float(const kiln::Kernel& kernel, const Function& function,
                        const Promise<float>& promise) {
  constexpr std::uint32_t kBatch = 1U << 14U;
  constexpr std::uint32_t kRun = 256;
  std::vector<float> x(kBatch);
  std::vector<float> got(kBatch);
  Worst worst;
  for (std::uint32_t batch = 0; batch < (std::uint64_t{1} << 32U) / kBatch; ++batch) {
    // An odd factor shuffles the batches, so a large error is soon known and most runs are passed.
    const std::uint32_t start = batch * 0x9e3779b1U * kBatch;
    for (std::uint32_t at = 0; at < kBatch; ++at) x[at] = std::bit_cast<float>(start + at);
    kernel(kiln::View(x.data(), {kBatch}), kiln::View(got.data(), {kBatch}));
    for (std::uint32_t run = 0; run < kBatch; run += kRun) {
      if (surely_within(worst.error, function, promise, {&x[run], kRun}, {&got[run], kRun}))
        continue;
      for (std::uint32_t at = run; at < run + kRun; ++at)
        worst.update(promise, x[at], 0.0F, got[at]);
    }
  }
  return worst;
}

template <class T>
Worst sweep_sample(const kiln::Kernel& kernel, const Function& function, const Promise<T>& promise,
                   std::size_t count) {
  const std::vector<T> x = kiln::reference::samples<T>(count, 1);
  const std::vector<T> y = kiln::reference::samples<T>(count, 2);
  std::vector<T> got(count);
  std::vector<kiln::Argument> arguments = {kiln::View(x.data(), {count})};
  if (function.operands == 2) arguments.emplace_back(kiln::View(y.data(), {count}));
  arguments.emplace_back(kiln::View(got.data(), {count}));
  kernel.call(arguments);
  Worst worst;
  for (std::size_t at = 0; at < count; ++at) worst.update(promise, x[at], y[at], got[at]);
  return worst;
}

struct Request {
  std::vector<std::string> names;
  std::string accuracy = "precise";
  std::string target;
  std::size_t samples = 1'000'000;
  bool all = false;
  bool f64 = false;
};

/// Prints a line, and returns whether the bound holds.
bool measure(const Function& function, const Request& request) {
  kiln::Options options;
  options.threads = 1;
  options.accuracy = kiln::parse_accuracy(request.accuracy);
  if (!request.target.empty()) options.target = kiln::parse_target(request.target);
  const Tier tier = request.accuracy == "precise" ? Tier::precise
                    : request.accuracy == "fast"  ? Tier::fast
                                                  : Tier::coarse;
  const bool binary = function.operands == 2;
  const kiln::Kernel kernel =
      kiln::compile(fmt::format("{}({})", function.name, binary ? "x, y" : "x"), options);
  const Promise<float> narrow(function, tier);
  const Promise<double> wide(function, tier);
  const bool exhaustive = request.all && !binary;
  const Worst worst = request.f64  ? sweep_sample(kernel, function, wide, request.samples)
                      : exhaustive ? sweep_every_float(kernel, function, narrow)
                                   : sweep_sample(kernel, function, narrow, request.samples);
  const double bound = request.f64 ? wide.bound() : narrow.bound();
  fmt::print("{:10} {:9.3f} ULP of {:<6.0f} in {} inputs, at {:a}{}{}\n", function.name,
             worst.error, bound, exhaustive ? "all" : std::to_string(request.samples), worst.x,
             binary ? fmt::format(", {:a}", worst.y) : "", worst.error <= bound ? "" : "  FAILED");
  std::fflush(stdout);
  return worst.error <= bound;
}

}  // namespace

int main(int count, char** arguments) try {
  std::vector<std::string> known;
  known.reserve(std::size(kiln::reference::kFunctions));
  for (const Function& function : kiln::reference::kFunctions) known.emplace_back(function.name);
  Request request;
  CLI::App app("Measures the worst error of kiln's approximated functions.");
  app.add_option("functions", request.names, "All of them, if none is named")
      ->check(CLI::IsMember(known));
  app.add_option("--accuracy", request.accuracy, "precise, fast or coarse");
  app.add_option("--target", request.target, "As for the kiln command");
  app.add_option("--samples", request.samples, "How many seeded inputs")
      ->check(CLI::Range(1, 100'000'000));
  CLI::Option* const f64 = app.add_flag("--f64", request.f64, "Measure f64, not f32");
  app.add_flag("--all", request.all, "Try all 2^32 inputs of each function of one f32")
      ->excludes(f64);
  CLI11_PARSE(app, count, arguments);

  bool holds = true;
  for (const std::string& name : request.names.empty() ? known : request.names) {
    holds = measure(*kiln::reference::find(name), request) && holds;
  }
  return holds ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln_sweep: %s\n", error.what());
  return 2;
}
