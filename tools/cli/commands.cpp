#include "tools/cli/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <kiln/device.hpp>
#include <kiln/kernel.hpp>
#include <kiln/process.hpp>

#include "tools/cli/fail.hpp"
#include "tools/cli/files.hpp"
#include "tools/cli/npy.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/timing.hpp"

namespace kiln::cli {
namespace {

Kernel kernel_of(const Invocation& invocation) {
  const std::string& target = invocation.target;
  return compile(invocation.kernel,
                 {.target = target.empty() ? Target::automatic : parse_target(target),
                  .threads = invocation.threads,
                  .accuracy = parse_accuracy(invocation.accuracy)});
}

Level parse_level(std::string_view name) {
  if (name == "asm") return Level::assembly;
  if (name == "graph") return Level::graph;
  if (name == "plan") return Level::plan;
  if (name == "program") return Level::program;
  if (name == "llvm") return Level::llvm;
  if (name == "ptx") return Level::ptx;
  fail("cannot emit {}; the levels are graph, plan, program, asm, llvm and ptx", in_quotes(name));
}

std::string duration_text(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return fmt::format("{:.2f} ms", seconds * 1e3);
}

std::int64_t bytes_in(std::span<const Array> arrays) {
  std::int64_t bytes = 0;
  for (const Array& array : arrays) {
    // Windows that overlap cover less memory than they have elements.
    bytes += std::min(array.layout().bytes(), std::ssize(array.memory()));
  }
  return bytes;
}

std::string bench_on_card(const Kernel& kernel, std::span<const Argument> arguments,
                          std::int64_t read, std::int64_t moved) {
  using Clock = std::chrono::steady_clock;
  const Options options = kernel.options();
  float one = 1;
  compile("x", options)(View(&one, {}), View(&one, {}));  // Starts the driver and the device.
  // The driver keeps what it has compiled, so only the first time says anything.
  const Clock::time_point start = Clock::now();
  static_cast<void>(kernel.estimate(arguments));
  const double first = std::chrono::duration<double>(Clock::now() - start).count();
  const double call = best_time([&] { kernel.call(arguments); });
  return fmt::format(
      "target    cuda, {}, on {}\n"
      "compile   {}, once\n"
      "call      {}, with the copies there and back\n"
      "traffic   {:.1f} GB/s ({} bytes read, {} written)\n",
      name_of(options.accuracy), devices().front().name, duration_text(first), duration_text(call),
      static_cast<double>(moved) / call * 1e-9, read, moved - read);
}

}  // namespace

std::string info() {
  std::string text = fmt::format("version   {}\ncpu       {}\nthreads   {}\n", version(),
                                 cpu_name(), default_threads());
  for (const Target target :
       {Target::avx512, Target::avx2, Target::llvm, Target::fallback, Target::cuda}) {
    const std::string reason = why_unusable(target);
    text += fmt::format("{:<10}{}\n", name_of(target),
                        reason.empty() ? "usable" : "unusable: " + reason);
  }
  for (int number = 0; const Device& device : devices()) {
    text += fmt::format("device {:<3}{}, sm_{}, {:.1f} GiB\n", number++, device.name,
                        device.capability, static_cast<double>(device.memory_bytes) / (1 << 30));
  }
  return text + fmt::format("default   {}\n", name_of(default_target()));
}

std::string dump(const Invocation& invocation) {
  const Level level = parse_level(invocation.emit);
  const Kernel kernel = kernel_of(invocation);
  return kernel.dump(read_inputs(kernel, invocation.operands, Need::signature).arguments, level);
}

std::string run(const Invocation& invocation) {
  const Kernel kernel = kernel_of(invocation);
  Operands operands = read_inputs(kernel, invocation.operands, Need::elements);
  const std::vector<View> views = kernel.results(operands.arguments);
  const std::vector<std::string>& paths = invocation.outputs;
  if (!paths.empty() && paths.size() != views.size()) {
    fail("expected one -o for each result, so {}, but found {}", views.size(), paths.size());
  }
  for (const View& view : views) {
    operands.add(Array(Layout::packed(view.type(), Layout::of(view).shape)));
  }
  kernel.call(operands.arguments);

  const std::span<const Array> results = std::span(operands.arrays).last(views.size());
  std::string text;
  OutputFiles files;
  for (std::size_t at = 0; at < results.size(); ++at) {
    const Array& result = results[at];
    if (paths.empty()) {
      text += fmt::format("{}\n{}\n", result.layout().describe(), to_text(result));
    } else {
      files.write(paths[at], npy_header(result.layout()), result.memory());
    }
  }
  files.commit();
  return text;
}

std::string bench(const Invocation& invocation) {
  const Kernel kernel = kernel_of(invocation);
  const Options options = kernel.options();
  Operands operands = read_inputs(kernel, invocation.operands, Need::elements);
  const std::int64_t read = bytes_in(operands.arrays);
  for (const View& view : kernel.results(operands.arguments)) operands.add(Array(Layout::of(view)));
  const std::int64_t moved = bytes_in(operands.arrays);

  if (options.target == Target::cuda) return bench_on_card(kernel, operands.arguments, read, moved);

  const double call = best_time([&] { kernel.call(operands.arguments); });
  const double compiling = best_time(
      [&] { static_cast<void>(compile(invocation.kernel, options).prepare(operands.arguments)); });
  operands = {};  // The limit needs as much memory again.
  const double limit = time_to_move(read, moved - read, options.threads);

  return fmt::format(
      "target    {}, {}, {} thread{}\n"
      "compile   {}\n"
      "call      {}\n"
      "traffic   {:.1f} GB/s ({} bytes read, {} written)\n"
      "limit     {:.0f}% of the memory limit (moving the bytes alone takes {})\n",
      name_of(options.target), name_of(options.accuracy), options.threads,
      options.threads == 1 ? "" : "s", duration_text(compiling), duration_text(call),
      static_cast<double>(moved) / call * 1e-9, read, moved - read, 100 * limit / call,
      duration_text(limit));
}

}  // namespace kiln::cli
