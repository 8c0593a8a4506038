#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/kernel.hpp>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/plan/launch.hpp"
#include "ir/program/executable.hpp"
#include "jit/cache.hpp"
#include "jit/overlap.hpp"
#include "jit/signature.hpp"
#include "jit/trace.hpp"

namespace kiln::detail {

/// What the copies of one `Kernel` share. It never changes.
struct KernelState {
  std::int64_t id = 0;  ///< Never 0, and never used again.
  Options options;
  std::vector<std::string> input_names;
  std::variant<ir::text::Source, TraceFunction> definition;
};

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

/// A kernel, compiled for one signature of its inputs and outputs.
struct Code : cache::Entry {
  Signature signature;
  std::shared_ptr<const Trace> trace;
  ir::Launch launch;
  std::unique_ptr<ir::Executable> executable;

  // What every call needs, worked out once.
  std::vector<Reach> reaches;  ///< Of each argument, unless the signature is dynamic.
  /// For each argument: its place among a stage's arguments, or a number's among the numbers.
  std::vector<std::uint32_t> places;
  std::vector<bool> in_place;  ///< For each input and then each output: `Launch::in_place`.
  std::size_t number_count = 0;
  std::size_t address_count = 0;  ///< Of the graph's inputs and results.
  std::size_t frame_bytes = 0;
};

/// From the cache, or made now. These check the arguments in all but their addresses.
std::shared_ptr<const Trace> trace_for(const KernelState& kernel, std::span<const Argument> inputs);
std::shared_ptr<const Code> code_for(const KernelState& kernel,
                                     std::span<const Argument> arguments);
/// Null unless it is in the cache.
std::shared_ptr<const Code> cached_code_for(const KernelState& kernel,
                                            std::span<const Argument> arguments);

/// The arguments, followed by outputs in the best layout if they are only the inputs.
std::vector<Argument> with_outputs(const KernelState& kernel, std::span<const Argument> arguments);

/// As `Kernel::dump`, for a target that is not `automatic`.
std::string dump(const KernelState& kernel, std::span<const Argument> arguments, Level level,
                 Target target);

}  // namespace kiln::detail
