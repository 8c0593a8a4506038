// The host's workspace holds, from its start, the plan's temporaries and then each part's frame and
// scratch. From its end it holds each part's binding, which has to be placed before the other sizes
// are known. Every part binds for itself, so parts share nothing that needs synchronising.
#include "jit/api/prepared.hpp"

#include <algorithm>
#include <memory>

#include "jit/os/float_state.hpp"
#include "jit/run/arena.hpp"
#include "jit/run/binding.hpp"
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

/// Runs one part, or if there is none then everything.
Status run(const Code& code, std::span<const Argument> arguments, const void* const* data,
           std::span<std::byte> workspace, const Part* only, const StopFlag& stop) {
  const auto stages = static_cast<int>(code.launch.stages.size());
  const Part part = only != nullptr ? *only : Part();
  if (only != nullptr &&
      (part.stage < 0 || part.stage >= stages || part.index < 0 || part.index >= part.count)) {
    return Status::no_such_part;
  }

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

  const std::size_t binding_bytes = Binding::bytes_for(*state->code);
  Arena arena;
  Binding binding(*state->code, state->arguments, arena.reserve(binding_bytes));
  if (binding.measure() != Status::ok || binding.needs().bytes(1) > PTRDIFF_MAX) {
    refuse(Error::Kind::limit, "the arrays are too large: the work's size overflows");
  }
  state->shared_bytes = kAlignment + binding.needs().workspace_bytes;
  state->part_bytes = binding_bytes + binding.needs().thread_bytes;
  return Prepared(std::move(state));
}

}  // namespace detail

int Prepared::stages() const noexcept {
  return static_cast<int>(state_->code->launch.stages.size());
}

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
