#pragma once

#include <cstdint>
#include <kiln/kernel.hpp>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "jit/compile/code.hpp"
#include "jit/compile/recorder.hpp"

namespace kiln::detail {

/// What the copies of one `Kernel` share.
struct KernelState {
  using Definition = std::variant<ir::text::Source, Recorder>;

  std::int64_t id = 0;  ///< Never 0, and never used again.
  Options options;
  std::vector<std::string> input_names;
  Definition definition;
};

/// From the cache, or made now. These check the arguments in all but their addresses.
std::shared_ptr<const Trace> trace_for(const KernelState& kernel, std::span<const Argument> inputs);
std::shared_ptr<const Code> code_for(const KernelState& kernel,
                                     std::span<const Argument> arguments);
/// Null unless it is in the cache.
std::shared_ptr<const Code> cached_code_for(const KernelState& kernel,
                                            std::span<const Argument> arguments);

/// Code for the same trace as `code`, for arguments that differ from its own only in their strides
/// and their place.
std::shared_ptr<const Code> restrided_code_for(const KernelState& kernel, const Code& code,
                                               std::span<const Argument> arguments);

/// The arguments, followed by outputs in the best layout if they are only the inputs.
std::vector<Argument> with_outputs(const KernelState& kernel, std::span<const Argument> arguments);

/// As `Kernel::dump`.
std::string dump(const KernelState& kernel, std::span<const Argument> arguments, Level level,
                 Target target);

}  // namespace kiln::detail
