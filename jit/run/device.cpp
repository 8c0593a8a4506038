// A run's memory on the device holds the flag for a bad index, the workspace and the scratch, each
// only if it is needed. So most calls allocate nothing.
#include "jit/run/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <list>
#include <vector>

#include "backends/cuda/module.hpp"
#include "ir/team.hpp"
#include "jit/compile/checks.hpp"
#include "jit/run/copy.hpp"
#include "jit/run/launcher.hpp"

namespace kiln::detail {
namespace {

/// A stage whose tasks need more scratch than this together is launched in batches.
constexpr std::int64_t kMostScratchBytes = std::int64_t{64} << 20;
/// What the host spends on a launch.
constexpr std::int64_t kLaunchNanoseconds = 4000;
/// In the cache, the kernel that copies an array. Users' kernels count up from 1.
constexpr std::int64_t kIdOfIdentity = -1;

std::size_t flag_bytes(const Code& code) { return code.module->can_fail() ? kAlignment : 0; }

cuda::Module::Scratch scratch_for(const Code& code, const Binding& binding) {
  std::int64_t tasks = 0;
  for (std::size_t stage = 0; stage < code.launch.stages.size(); ++stage) {
    if (!code.module->entries()[stage].uses_scratch) continue;
    tasks = std::max(tasks, binding.value(code.launch.stages[stage].tasks));
  }
  const auto each = static_cast<std::int64_t>(aligned(binding.value(code.launch.scratch_bytes)));
  if (tasks == 0 || each == 0) return {};
  const bool all_fit = tasks <= kMostScratchBytes / each;
  return {.bytes = all_fit ? tasks * each : std::max(each, kMostScratchBytes),
          .bytes_a_task = each};
}

cuda::Stream checked_stream(std::span<const Argument> arguments) {
  if (const auto stream = stream_of(arguments)) return *stream;
  throw Error(Error::Kind::value,
              "the arrays name different streams: give them all the one on which the call should "
              "run, and make that one wait for the others");
}

void check_addresses(const KernelState& kernel, const Code& code, const Binding& binding,
                     cuda::Stream stream) {
  const auto at = unusable_array(code, binding, stream);
  if (!at) return;
  throw Error(Error::Kind::value,
              fmt::format("{} is marked as on device {}, but its address is not in that memory",
                          name_of_argument(kernel, *at), code.module->device().number));
}

void run(const Code& code, Binding& binding, cuda::Stream stream) {
  const cuda::StreamMemory memory(device_bytes(code, binding), stream);
  const DeviceOutcome outcome = queue_stages(code, binding, memory.address(), stream);
  if (outcome.cannot_wait) {
    refuse(Error::Kind::value,
           "a kernel that looks up indices waits to report a bad one, so it cannot be captured in "
           "a CUDA graph: call it outside the capture");
  }
  cuda::check(outcome.result, "run the kernel");
  if (outcome.has_bad_index) report_failure(ir::kBadIndex);
}

/// The unsigned integer as wide as the type, if there is one.
DType bits_type(DType type) {
  for (const DType bits : {DType::u8, DType::u16, DType::u32, DType::u64}) {
    if (size_of(bits) == size_of(type)) return bits;
  }
  return type;
}

/// The view for an exact copy: of plain bits, and with each broadcast axis cut down to one element.
View as_bits(const View& view) {
  Dims shape = view.shape();
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.byte_strides()[axis] == 0) shape[axis] = 1;
  }
  return View(const_cast<void*>(view.data()), bits_type(view.type()), shape, view.byte_strides())
      .on_device(view.device(), view.stream());
}

/// Copies of the inputs that overlap outputs, in memory that lasts as long as this object.
class Copies {
 public:
  Copies(std::span<const Argument> arguments, cuda::Stream stream)
      : arguments(arguments.begin(), arguments.end()), stream_(stream) {}

  /// With the same strides and alignment, and so with the gaps too.
  void copy_whole(std::size_t input) {
    const View from = arguments[input].view();
    const Reach reach = known_reach(from);
    const cuda::Address lowest = reinterpret_cast<cuda::Address>(from.data()) + reach.low;
    const cuda::Address to = allocate(reach, lowest % ir::kWidestAccess);
    cuda::check(cuda::api().copy(to + reach.low, lowest, reach.size(), stream_),
                "copy an input that overlaps an output");
    arguments[input] = from.with_data(reinterpret_cast<void*>(to));
  }

  /// Only the elements, to a layout from `on_fresh_memory`.
  void copy_elements(std::size_t input, const View& layout) {
    const View from = arguments[input].view();
    const cuda::Address to = allocate(known_reach(layout), 0);
    arguments[input] = layout.with_data(reinterpret_cast<void*>(to));
    const std::array<Argument, 2> both = {as_bits(from), as_bits(arguments[input].view())};
    const KernelState identity = {
        kIdOfIdentity, {.target = Target::cuda, .threads = 1}, {"x"}, ir::text::parse("x")};
    launch(identity, *code_for(identity, both), both, Caller::current(), kNoTimeLimit);
  }

  std::vector<Argument> arguments;

 private:
  /// Gives the address of element 0, if the lowest byte lies `offset` past an aligned address.
  cuda::Address allocate(Reach reach, std::size_t offset) {
    return memory_.emplace_back(offset + reach.size(), stream_).address() + offset - reach.low;
  }

  cuda::Stream stream_;
  std::list<cuda::StreamMemory> memory_;
};

/// The arguments with the gaps closed in the sparse ones among `copied`, if there are any.
std::optional<std::vector<Argument>> tightened(std::span<const Argument> arguments,
                                               std::span<const std::size_t> copied) {
  std::optional<std::vector<Argument>> tighter;
  for (const std::size_t input : copied) {
    const View& view = arguments[input].view();
    if (!is_sparse(view)) continue;
    if (!tighter) tighter.emplace(arguments.begin(), arguments.end());
    (*tighter)[input] =
        on_fresh_memory(with_gaps(view, Gaps::closed), view.device(), view.stream());
  }
  return tighter;
}

// NOLINTNEXTLINE(*-no-recursion): the copies overlap nothing.
void run_on_copies(const KernelState& kernel, const Code& code, std::span<const Argument> arguments,
                   const Binding& binding, cuda::Stream stream) {
  const std::vector copied = binding.clashing_inputs();
  auto tighter = tightened(arguments, copied);
  const auto tighter_code = tighter ? restrided_code_for(kernel, code, *tighter) : nullptr;
  if (tighter && tighter_code->rounding != code.rounding) tighter.reset();

  Copies copies(arguments, stream);
  for (const std::size_t input : copied) {
    if (tighter && is_sparse(arguments[input].view())) {
      copies.copy_elements(input, (*tighter)[input].view());
    } else {
      copies.copy_whole(input);
    }
  }
  launch(kernel, tighter ? *tighter_code : code, copies.arguments, Caller::current(), kNoTimeLimit);
}

}  // namespace

std::optional<cuda::Stream> stream_of(std::span<const Argument> arguments) noexcept {
  // The last argument is an output, and so an array.
  const cuda::Stream stream = arguments.back().view().stream();
  for (const Argument& argument : arguments) {
    if (!argument.is_number() && argument.view().stream() != stream) return {};
  }
  return stream;
}

std::size_t device_bytes(const Code& code, const Binding& binding) noexcept {
  return flag_bytes(code) + binding.needs().workspace_bytes + scratch_for(code, binding).bytes;
}

std::optional<std::size_t> unusable_array(const Code& code, const Binding& binding,
                                          cuda::Stream stream) noexcept {
  const std::span forms = code.signature.forms();
  for (std::size_t at = 0; at < forms.size(); ++at) {
    if (binding.reach(at).empty()) continue;
    const cuda::Address address = binding.stage_arguments()[code.places[at]];
    if (address % forms[at].alignment != 0) return at;
    if (!cuda::holds(code.module->device(), address, stream)) return at;
  }
  return {};
}

DeviceOutcome queue_stages(const Code& code, Binding& binding, cuda::Address memory,
                           cuda::Stream stream) noexcept {
  const cuda::Api& api = cuda::api();
  const cuda::Module& module = *code.module;
  if (cuda::is_capturing(stream)) {
    if (module.can_fail()) return {.cannot_wait = true};
    module.never_unload();
  }
  const cuda::Address workspace = memory + flag_bytes(code);
  cuda::Module::Scratch scratch = scratch_for(code, binding);
  scratch.address = workspace + binding.needs().workspace_bytes;
  binding.attach_device(workspace, memory);

  cuda::Result result = module.can_fail() ? api.fill_words(memory, 0, 1, stream) : cuda::kSuccess;
  for (std::size_t stage = 0; stage < code.launch.stages.size(); ++stage) {
    if (result != cuda::kSuccess) break;
    result = module.launch(stage, binding.stage_arguments(),
                           binding.value(code.launch.stages[stage].tasks), scratch, stream);
  }
  if (!module.can_fail() || result != cuda::kSuccess) return {result};
  std::uint32_t flag = 0;
  result = api.download(&flag, memory, sizeof(flag), stream);
  if (result == cuda::kSuccess) result = api.wait(stream);
  return {result, flag != 0};
}

// NOLINTNEXTLINE(*-no-recursion)
std::int64_t launch_on_device(const KernelState& kernel, const Code& code,
                              std::span<const Argument> arguments, Binding& binding,
                              bool has_overlap, std::int64_t most_nanoseconds,
                              const StopFlag& stop) {
  const cuda::Stream stream = checked_stream(arguments);
  const cuda::Visit visit(code.module->device());
  visit.check();
  check_addresses(kernel, code, binding, stream);

  // The time is the host's. A wait, or a copy that may compile, is never brief.
  std::int64_t nanoseconds = kLaunchNanoseconds * std::ssize(code.launch.stages);
  if (code.module->can_fail() || has_overlap) nanoseconds += kBriefNanoseconds + 1;
  if (nanoseconds > most_nanoseconds) return nanoseconds;
  throw_if_stopped(stop);
  if (has_overlap) {
    run_on_copies(kernel, code, arguments, binding, stream);
  } else {
    run(code, binding, stream);
  }
  return nanoseconds;
}

}  // namespace kiln::detail
