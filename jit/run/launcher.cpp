#include "jit/run/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "jit/compile/checks.hpp"
#include "jit/os/float_state.hpp"
#include "jit/run/binding.hpp"
#include "jit/run/pool.hpp"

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

/// A copy keeps its input's strides, so that the same code runs and gives the same bits.
[[gnu::cold]] std::vector<Arena> copy_clashing_inputs(std::span<const Argument> arguments,
                                                      std::size_t inputs, Binding& binding) {
  std::vector<Arena> copies;
  for (std::size_t input = 0; input < inputs; ++input) {
    std::size_t output = inputs;
    while (output < arguments.size() && !binding.clash(input, output)) ++output;
    if (output == arguments.size()) continue;
    const Reach reach = binding.reach(input);
    std::byte* copy = copies.emplace_back().reserve(reach.high - reach.low) - reach.low;
    const View& view = arguments[input].view();
    copy_elements(view, static_cast<const std::byte*>(view.data()), copy);
    binding.move_input(input, copy);
  }
  return copies;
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

}  // namespace

std::int64_t launch(const KernelState& kernel, const Code& code,
                    std::span<const Argument> arguments, Caller& caller,
                    std::int64_t most_nanoseconds, const StopFlag& stop) {
  const DefaultFloatControl float_control;
  code.touch();
  Binding binding(code, arguments, caller.binding.reserve(Binding::bytes_for(code)));
  const Status status = binding.bind();
  if (status != Status::ok) explain(status, kernel, code, arguments, binding);

  const Needs& needs = binding.needs();
  if (needs.nanoseconds > most_nanoseconds) return needs.nanoseconds;

  std::vector<Arena> copies;
  if (status == Status::overlap) {
    copies = copy_clashing_inputs(arguments, code.signature.input_count(), binding);
  }

  const int threads = std::min(needs.threads, kernel.options.threads);
  std::byte* workspace = caller.working.reserve(needs.bytes(threads));
  binding.attach(workspace, stop);
  const int failed = run_stages(code, binding, threads,
                                workspace + needs.workspace_bytes + code.frame_bytes, stop);
  caller.working.trim();
  if ((failed & ir::kStopped) != 0) refuse(Error::Kind::stopped, describe(Status::stopped));
  if (failed != 0) {
    refuse(Error::Kind::index, "an index is out of range for the axis that it looks up");
  }
  return needs.nanoseconds;
}

}  // namespace kiln::detail
