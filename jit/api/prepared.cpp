// The host's workspace holds, from its start, the plan's temporaries and then each part's frame and
// scratch. From its end it holds each part's binding, which has to be placed before the other sizes
// are known. Every part binds for itself, so parts share nothing that needs synchronising.
//
// A device's workspace is its own memory, so there the binding lies on the stack.
#include "jit/api/prepared.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "backends/cuda/module.hpp"
#include "jit/os/float_state.hpp"
#include "jit/run/arena.hpp"
#include "jit/run/binding.hpp"
#include "jit/run/device.hpp"
#include "jit/run/pool.hpp"

namespace kiln {
namespace detail {

struct PreparedState {
  std::shared_ptr<const Code> code;
  std::vector<Argument> arguments;
  std::size_t shared_bytes = 0;
  std::size_t part_bytes = 0;
};

namespace {

/// Enough for hundreds of arrays with dynamic axes.
constexpr std::size_t kMostDeviceBinding = std::size_t{32} << 10;

int stages_of(const Code& code) {
  return code.module ? 1 : static_cast<int>(code.launch.stages.size());
}

[[gnu::noinline]] Status run_on_device(const Code& code, std::span<const Argument> arguments,
                                       const void* const* data, std::span<std::byte> workspace,
                                       Part part, const StopFlag& stop) {
  const DefaultFloatControl float_control;
  alignas(kAlignment) std::array<std::byte, kMostDeviceBinding> memory;  // NOLINT(*-member-init)
  Binding binding(code, arguments, memory.data());
  if (const Status status = binding.bind(data); status != Status::ok) return status;
  const std::optional<cuda::Stream> stream = stream_of(arguments);
  if (!stream) return Status::mismatch;
  void* start = workspace.data();
  std::size_t room = workspace.size();
  const std::size_t bytes = device_bytes(code, binding);
  if (bytes > 0 && std::align(kAlignment, bytes, start, room) == nullptr) {
    return Status::small_workspace;
  }
  if (is_set(stop)) return Status::stopped;
  if (part.index > 0) return Status::ok;

  const cuda::Visit visit(code.module->device());
  if (visit.result() != cuda::kSuccess) return Status::device_failed;
  const auto address = reinterpret_cast<cuda::Address>(start);
  if (unusable_array(code, binding, *stream)) return Status::mismatch;
  if (bytes > 0 && !cuda::holds(code.module->device(), address, *stream)) {
    return Status::small_workspace;
  }
  const DeviceOutcome outcome = queue_stages(code, binding, address, *stream);
  if (outcome.result != cuda::kSuccess || outcome.cannot_wait) return Status::device_failed;
  return outcome.has_bad_index ? Status::index_out_of_range : Status::ok;
}

/// Runs one part, or if there is none then everything.
Status run(const Code& code, std::span<const Argument> arguments, const void* const* data,
           std::span<std::byte> workspace, const Part* only, const StopFlag& stop) {
  const int stages = stages_of(code);
  const Part part = only != nullptr ? *only : Part();
  if (only != nullptr &&
      (part.stage < 0 || part.stage >= stages || part.index < 0 || part.index >= part.count)) {
    return Status::no_such_part;
  }
  if (code.module) return run_on_device(code, arguments, data, workspace, part, stop);

  const std::size_t binding_bytes = Binding::bytes_for(code);
  void* start = workspace.data();
  std::size_t room = workspace.size();
  if (std::align(kAlignment, binding_bytes * part.count, start, room) == nullptr) {
    return Status::small_workspace;
  }
  auto* memory = static_cast<std::byte*>(start);
  room = room / kAlignment * kAlignment - binding_bytes * part.count;

  const DefaultFloatControl float_control;
  Binding binding(code, arguments, memory + room + binding_bytes * part.index);
  if (const Status status = binding.bind(data); status != Status::ok) return status;
  if (binding.needs().bytes(part.count) > room) return Status::small_workspace;
  binding.attach(memory, stop);
  std::byte* scratch = memory + binding.needs().bytes(part.index) + code.frame_bytes;

  for (int stage = part.stage; stage < (only != nullptr ? part.stage + 1 : stages); ++stage) {
    std::int64_t first = 0;
    std::int64_t end = binding.value(code.launch.stages[stage].tasks);
    if (part.count > 1) {
      first = share_start(end, part.index, part.count);
      end = share_start(end, part.index + 1, part.count);
    }
    if (is_set(stop)) return Status::stopped;
    if (first == end) continue;
    const int failed = code.executable->run(stage, binding.stage_arguments(), first, end, scratch);
    if (failed != 0) return failed == ir::kStopped ? Status::stopped : Status::index_out_of_range;
  }
  return Status::ok;
}

Status run(const PreparedState& state, std::span<const void* const> data,
           std::span<std::byte> workspace, const Part* only, const StopFlag& stop = kNeverStop) {
  if (data.size() != state.arguments.size()) return Status::mismatch;
  return run(*state.code, state.arguments, data.data(), workspace, only, stop);
}

Status run(const PreparedState& state, std::span<const Argument> arguments,
           std::span<std::byte> workspace, const Part* only, const StopFlag& stop = kNeverStop) {
  if (!state.code->signature.accepts(arguments)) return Status::mismatch;
  return run(*state.code, arguments, nullptr, workspace, only, stop);
}

}  // namespace

Prepared prepare(const KernelState& kernel, std::span<const Argument> arguments) {
  auto state = std::make_shared<PreparedState>();
  state->arguments = with_outputs(kernel, arguments);
  state->code = code_for(kernel, state->arguments);

  if (!state->code->executable && !state->code->module) {
    refuse(Error::Kind::value,
           "a prepared run allocates nothing, so it cannot copy host arrays to the cuda target: "
           "prepare it for arrays on a device, or for a target of the CPU");
  }

  const std::size_t binding_bytes = Binding::bytes_for(*state->code);
  Arena arena;
  Binding binding(*state->code, state->arguments, arena.reserve(binding_bytes));
  if (binding.measure() != Status::ok || binding.needs().bytes(1) > PTRDIFF_MAX) {
    refuse(Error::Kind::limit, "the arrays are too large: the work's size overflows");
  }
  if (state->code->module) {
    if (binding_bytes > kMostDeviceBinding) {
      refuse(Error::Kind::limit, "the kernel has too many arguments to be prepared for a device");
    }
    state->shared_bytes = kAlignment + device_bytes(*state->code, binding);
  } else {
    state->shared_bytes = kAlignment + binding.needs().workspace_bytes;
    state->part_bytes = binding_bytes + binding.needs().thread_bytes;
  }
  return Prepared(std::move(state));
}

}  // namespace detail

int Prepared::stages() const noexcept { return detail::stages_of(*state_->code); }

std::size_t Prepared::workspace_bytes(int parts) const noexcept {
  const auto count = static_cast<std::size_t>(std::max(parts, 1));
  if (state_->part_bytes > (SIZE_MAX - state_->shared_bytes) / count) return SIZE_MAX;
  return state_->shared_bytes + state_->part_bytes * count;
}

Status Prepared::run(std::span<const void* const> data,
                     std::span<std::byte> workspace) const noexcept {
  return detail::run(*state_, data, workspace, nullptr);
}

Status Prepared::run(std::span<const void* const> data, std::span<std::byte> workspace,
                     Part part) const noexcept {
  return detail::run(*state_, data, workspace, &part);
}

Status Prepared::run(std::span<const Argument> arguments,
                     std::span<std::byte> workspace) const noexcept {
  return detail::run(*state_, arguments, workspace, nullptr);
}

Status Prepared::run(std::span<const Argument> arguments, std::span<std::byte> workspace,
                     Part part) const noexcept {
  return detail::run(*state_, arguments, workspace, &part);
}

Status Prepared::run(std::span<const void* const> data, std::span<std::byte> workspace, Part part,
                     const std::atomic<bool>& stop) const noexcept {
  return detail::run(*state_, data, workspace, &part, stop);
}

Status Prepared::run(std::span<const Argument> arguments, std::span<std::byte> workspace, Part part,
                     const std::atomic<bool>& stop) const noexcept {
  return detail::run(*state_, arguments, workspace, &part, stop);
}

}  // namespace kiln
