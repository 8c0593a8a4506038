#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/plan/launch.hpp"
#include "ir/program/executable.hpp"
#include "jit/compile/cache.hpp"
#include "jit/compile/signature.hpp"
#include "jit/compile/trace.hpp"
#include "jit/run/overlap.hpp"

namespace kiln::cuda {
class Module;
}  // namespace kiln::cuda

// The two kinds of thing that the cache holds.
namespace kiln::detail {

/// A kernel, traced for one signature of its inputs.
struct Trace : cache::Entry {
  struct Result {
    DType type;
    ir::Shape shape;
    ir::InlineVector<std::uint8_t, kMaxRank> order;  ///< The best layout's axes, outermost first.
  };

  Signature signature;
  Traced traced;
  std::vector<Result> results;

  /// As `Kernel::results`.
  [[nodiscard]] std::vector<View> result_views(std::span<const Argument> inputs) const;
};

/// What one run takes.
struct Needs {
  std::size_t workspace_bytes = 0;
  std::size_t thread_bytes = 0;  ///< For each thread: the target's frame, then the plan's scratch.
  std::int64_t nanoseconds = 0;  ///< Of all the stages.
  int threads = 1;               ///< The most that any stage can put to good use.

  /// The workspace, followed by each thread's memory; `SIZE_MAX` if that overflows.
  [[nodiscard]] std::size_t bytes(std::size_t thread_count) const noexcept {
    std::size_t total = 0;
    if (__builtin_mul_overflow(thread_bytes, thread_count, &total)) return SIZE_MAX;
    return __builtin_add_overflow(total, workspace_bytes, &total) ? SIZE_MAX : total;
  }
};

/// A kernel, compiled for one signature of its inputs and outputs. It has an `executable` for the
/// CPU, or a `module` for a device's arrays. For host arrays that go to the `cuda` target it has
/// neither and no stages, and serves to check them.
struct Code : cache::Entry {
  /// `arguments` are any that have the signature.
  Code(std::shared_ptr<const Trace> its_trace, Signature its_signature, ir::Launch its_launch,
       std::unique_ptr<ir::Executable> its_executable,
       std::shared_ptr<const cuda::Module> its_module, std::span<const Argument> arguments);

  [[nodiscard]] Needs needs_given(std::span<const std::int64_t> formulas) const noexcept;

  std::shared_ptr<const Trace> trace;
  Signature signature;
  ir::Launch launch;
  std::unique_ptr<ir::Executable> executable;
  std::shared_ptr<const cuda::Module> module;
  /// Whether `offload` has found that the GPU cannot take it.
  mutable std::atomic<bool> stays_on_cpu = false;

  /// A hash of the order of its arithmetic. Two codes for one trace that agree on it give the same
  /// bits, whatever their strides.
  std::uint64_t rounding = 0;

  // The rest is what every call would otherwise work out again.
  std::size_t frame_bytes = 0;
  std::size_t number_count = 0;   ///< A complex one counts twice.
  std::size_t first_slot = 0;     ///< Where the host program's results follow the input arrays.
  std::size_t address_count = 0;  ///< Of the graph's inputs and results.
  /// For each argument: its place among a stage's arguments, or a number's among the numbers.
  std::vector<std::uint32_t> places;
  std::vector<bool> in_place;  ///< For each input and then each output: `Launch::in_place`.
  /// Where each table starts in a `Binding`'s memory, which begins with the stage's arguments.
  struct {
    std::size_t host, numbers, extents, reaches, strides, end;
  } offsets = {};

  // A dynamic signature has these anew in each `Binding`.
  std::vector<Reach> reaches;  ///< Of each argument.
  Needs needs;
};

}  // namespace kiln::detail
