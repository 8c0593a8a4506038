#include <fmt/core.h>

#include <atomic>
#include <kiln/jit.hpp>
#include <kiln/kernel.hpp>
#include <kiln/process.hpp>

#include "jit/api/errors.hpp"
#include "jit/api/prepared.hpp"
#include "jit/compile/driver.hpp"
#include "jit/os/float_state.hpp"
#include "jit/run/caller.hpp"
#include "jit/run/launcher.hpp"

namespace kiln {
namespace {

using detail::Caller;
using detail::Code;
using detail::kBriefNanoseconds;
using detail::KernelState;
using detail::with_public_errors;

Options with_defaults(Options options) {
  if (options.threads < 0) {
    throw Error(Error::Kind::value,
                fmt::format("threads is {}: use 1 or more, or 0 for the default", options.threads));
  }
  if (name_of(options.target).empty() || name_of(options.accuracy).empty()) {
    throw Error(Error::Kind::value, "the options name an unknown target or accuracy");
  }
  if (options.target == Target::automatic) options.target = default_target();
  if (options.threads == 0) options.threads = default_threads();
  return options;
}

Kernel make_kernel(std::vector<std::string> input_names, KernelState::Definition definition,
                   const Options& options) {
  static constinit std::atomic<std::int64_t> last_id = 0;
  const auto destroy = [](const KernelState* state) {
    detail::cache::forget(state->id);
    Caller::prune();
    delete state;
  };
  return Kernel({new KernelState{++last_id, with_defaults(options), std::move(input_names),
                                 std::move(definition)},
                 destroy});
}

const Code* recent_code(const Caller& caller, const KernelState& kernel,
                        std::span<const Argument> arguments) {
  return caller.recent.find(kernel.id,
                            [&](const Code& code) { return code.signature.matches(arguments); });
}

std::int64_t compile_and_launch(const KernelState& kernel, std::span<const Argument> arguments,
                                std::int64_t most_nanoseconds, const detail::StopFlag& stop) {
  return with_public_errors([&] {
    Caller& caller = Caller::current();
    const Code* code = recent_code(caller, kernel, arguments);
    if (code == nullptr) [[unlikely]] {
      auto found = detail::code_for(kernel, arguments);
      caller.recent.prune();
      code = caller.recent.add(kernel.id, std::move(found));
    }
    return detail::launch(kernel, *code, arguments, caller, most_nanoseconds, stop);
  });
}

}  // namespace

Kernel compile(std::string_view text, const Options& options) {
  return with_public_errors([&] {
    const detail::DefaultFloatEnvironment float_environment;
    ir::text::Source source = ir::text::parse(text);
    std::vector<std::string> input_names = source.inputs;
    return make_kernel(std::move(input_names), std::move(source), options);
  });
}

Kernel jit(std::vector<std::string> input_names, TracedFunction function, const Options& options) {
  return with_public_errors([&] {
    if (!function) throw Error(Error::Kind::value, "the function to trace is empty");
    return make_kernel(std::move(input_names), detail::Recorder(std::move(function)), options);
  });
}

void Kernel::call(std::span<const Argument> arguments) const {
  compile_and_launch(*state_, arguments, detail::kNoTimeLimit, detail::kNeverStop);
}

void Kernel::call(std::span<const Argument> arguments, const std::atomic<bool>& stop) const {
  compile_and_launch(*state_, arguments, detail::kNoTimeLimit, stop);
}

std::chrono::nanoseconds Kernel::estimate(std::span<const Argument> arguments) const {
  constexpr std::int64_t kNoTimeToRun = -1;
  return std::chrono::nanoseconds(
      compile_and_launch(*state_, arguments, kNoTimeToRun, detail::kNeverStop));
}

bool Kernel::call_if_brief(std::span<const Argument> arguments) const {
  return with_public_errors([&] {
    Caller& caller = Caller::current();
    const Code* code = recent_code(caller, *state_, arguments);
    if (code == nullptr) [[unlikely]] {
      auto found = detail::cached_code_for(*state_, arguments);
      if (!found) return false;
      code = caller.recent.add(state_->id, std::move(found));
    }
    return detail::launch(*state_, *code, arguments, caller, kBriefNanoseconds) <=
           kBriefNanoseconds;
  });
}

std::vector<View> Kernel::results(std::span<const Argument> inputs) const {
  return with_public_errors([&] {
    const Code* recent = Caller::current().recent.find(
        state_->id, [&](const Code& code) { return code.trace->signature.matches(inputs); });
    if (recent != nullptr) return recent->trace->result_views(inputs);
    return detail::trace_for(*state_, inputs)->result_views(inputs);
  });
}

Prepared Kernel::prepare(std::span<const Argument> arguments) const {
  return with_public_errors([&] { return detail::prepare(*state_, arguments); });
}

std::string Kernel::dump(std::span<const Argument> arguments, Level level, Target target) const {
  return with_public_errors([&] { return detail::dump(*state_, arguments, level, target); });
}

std::span<const std::string> Kernel::input_names() const noexcept { return state_->input_names; }

Options Kernel::options() const noexcept { return state_->options; }

}  // namespace kiln
