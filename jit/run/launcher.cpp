#include "jit/run/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "jit/compile/checks.hpp"
#include "jit/os/float_state.hpp"
#include "jit/run/binding.hpp"
#include "jit/run/copy.hpp"
#include "jit/run/device.hpp"
#include "jit/run/pool.hpp"
#include "jit/run/trip.hpp"

namespace kiln::detail {
namespace {

/// Throws the error behind a binding's status, unless copying inputs is enough to mend it.
[[gnu::cold]] void explain(Status status, const KernelState& kernel, const Code& code,
                           std::span<const Argument> arguments, const Binding& binding) {
  if (status == Status::number_out_of_range) throw binding.number_error();
  const std::size_t inputs = code.signature.input_count();
  if (code.signature.is_dynamic()) {
    check_inputs(kernel, arguments.first(inputs));
    check_outputs(kernel, *code.trace, arguments);
  }
  if (status == Status::mismatch) {
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      if (arguments[at].view().data() == nullptr && !binding.reach(at).empty()) {
        throw Error(Error::Kind::value, name_of_argument(kernel, at) + " has a null data pointer");
      }
    }
    throw Error(Error::Kind::limit, "the dynamic lengths are too large: the work's size overflows");
  }
  for (std::size_t output = inputs; output < arguments.size(); ++output) {
    for (std::size_t other = inputs; other < output; ++other) {
      if (!binding.clash(other, output)) continue;
      throw Error(Error::Kind::value,
                  fmt::format("{} and {} may overlap: each result needs memory of its own",
                              name_of_argument(kernel, other), name_of_argument(kernel, output)));
    }
  }
}

/// Returns what a `StageFunction` does.
int run_stages(const Code& code, const Binding& binding, int threads, std::byte* scratch,
               const StopFlag& stop) {
  const std::int64_t* arguments = binding.stage_arguments();
  std::size_t stage = 0;
  for (const ir::Launch::Stage& size : code.launch.stages) {
    if (is_set(stop)) return ir::kStopped;
    const std::int64_t tasks = binding.value(size.tasks);
    int failed = 0;
    if (threads > 1) {
      failed =
          run_in_parallel({*code.executable, stage, arguments, tasks,
                           binding.value(size.nanoseconds), scratch, binding.needs().thread_bytes},
                          threads);
    } else if (tasks > 0) {
      failed = code.executable->run(stage, arguments, 0, tasks, scratch);
    }
    if (failed != 0) return failed;
    ++stage;
  }
  return 0;
}

/// Gives the sparse ones among `copied` the tightest layout whose code rounds as `code` does, and
/// returns that code. If there is none, it changes nothing and returns null.
std::shared_ptr<const Code> tighten(const KernelState& kernel, const Code& code,
                                    std::span<const std::size_t> copied,
                                    std::vector<Argument>& arguments) {
  for (const Gaps gaps : {Gaps::closed, Gaps::narrowed, Gaps::paged}) {
    std::vector<Argument> tighter = arguments;
    for (const std::size_t input : copied) {
      const View& view = arguments[input].view();
      if (is_sparse(view)) tighter[input] = with_gaps(view, gaps);
    }
    auto candidate = restrided_code_for(kernel, code, tighter);
    if (candidate->rounding != code.rounding) continue;
    arguments = std::move(tighter);
    return candidate;
  }
  return nullptr;
}

/// As `launch`, when some inputs overlap outputs and have to be copied first.
// NOLINTNEXTLINE(*-no-recursion): the copies overlap nothing.
[[gnu::noinline]] std::int64_t launch_on_copies(const KernelState& kernel, const Code& code,
                                                std::span<const Argument> arguments,
                                                const Binding& binding, Caller& caller,
                                                std::int64_t most_nanoseconds,
                                                const StopFlag& stop) {
  const std::vector copied = binding.clashing_inputs();
  std::int64_t nanoseconds = binding.needs().nanoseconds;
  bool any_sparse = false;
  for (const std::size_t input : copied) {
    const View& view = arguments[input].view();
    nanoseconds += std::min(distinct_elements(view), INT64_MAX - nanoseconds);
    any_sparse |= is_sparse(view);
  }
  if (any_sparse) nanoseconds = std::max(nanoseconds, kBriefNanoseconds + 1);  // It may compile.
  if (nanoseconds > most_nanoseconds) return nanoseconds;

  std::vector<Argument> moved(arguments.begin(), arguments.end());
  const auto tighter = any_sparse ? tighten(kernel, code, copied, moved) : nullptr;
  std::vector<Arena> memory(copied.size());
  for (std::size_t at = 0; at < copied.size(); ++at) {
    const View layout = moved[copied[at]].view();
    const Reach reach = known_reach(layout);
    std::byte* copy = memory[at].reserve(reach.size()) - reach.low;
    copy_elements(arguments[copied[at]].view(), copy, layout.byte_strides(), stop);
    throw_if_stopped(stop);
    moved[copied[at]] = layout.with_data(copy);
  }
  launch(kernel, tighter ? *tighter : code, moved, caller, kNoTimeLimit, stop);
  return nanoseconds;
}

}  // namespace

void report_failure(int failed) {
  if ((failed & ir::kStopped) != 0) refuse(Error::Kind::stopped, describe(Status::stopped));
  refuse(Error::Kind::index, "an index is out of range for the axis that it looks up");
}

// NOLINTNEXTLINE(*-no-recursion)
std::int64_t launch(const KernelState& kernel, const Code& code,
                    std::span<const Argument> arguments, Caller& caller,
                    std::int64_t most_nanoseconds, const StopFlag& stop) {
  const DefaultFloatControl float_control;
  code.touch();
  Binding binding(code, arguments, caller.binding.reserve(Binding::bytes_for(code)));
  const Status status = binding.bind();
  const bool has_overlap = status != Status::ok;
  if (has_overlap) [[unlikely]] {
    explain(status, kernel, code, arguments, binding);
  }
  if (!code.executable) [[unlikely]] {
    if (!code.module) return launch_by_trip(kernel, code, arguments, most_nanoseconds, stop);
    return launch_on_device(kernel, code, arguments, binding, has_overlap, most_nanoseconds, stop);
  }
  if (has_overlap) [[unlikely]] {
    return launch_on_copies(kernel, code, arguments, binding, caller, most_nanoseconds, stop);
  }

  const Needs& needs = binding.needs();
  if (needs.nanoseconds > most_nanoseconds) return needs.nanoseconds;
  const int threads = std::min(needs.threads, kernel.options.threads);
  if (kernel.options.offload) [[unlikely]] {
    if (offload(kernel, code, arguments, needs.nanoseconds, threads, stop))
      return needs.nanoseconds;
  }
  std::byte* workspace = caller.working.reserve(needs.bytes(threads));
  binding.attach(workspace, stop);
  const int failed = run_stages(code, binding, threads,
                                workspace + needs.workspace_bytes + code.frame_bytes, stop);
  caller.working.trim();
  if (failed != 0) report_failure(failed);
  return needs.nanoseconds;
}

}  // namespace kiln::detail
