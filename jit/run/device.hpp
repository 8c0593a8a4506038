#pragma once

#include <cstddef>
#include <kiln/prepared.hpp>
#include <optional>
#include <span>

#include "backends/cuda/driver.hpp"
#include "jit/compile/driver.hpp"
#include "jit/run/binding.hpp"

// Running code on the device that holds its arrays.
namespace kiln::detail {

/// The one stream that all the arrays name, if there is one.
std::optional<cuda::Stream> stream_of(std::span<const Argument> arguments) noexcept;

/// The device's memory that a run needs, a multiple of `kAlignment`. The binding must be measured.
std::size_t device_bytes(const Code& code, const Binding& binding) noexcept;

/// The first array whose address the code's device cannot reach or is less aligned than the code
/// assumes. A launch with it would end the context for the whole process.
std::optional<std::size_t> unusable_array(const Code& code, const Binding& binding,
                                          cuda::Stream stream) noexcept;

struct DeviceOutcome {
  cuda::Result result = cuda::kSuccess;
  bool has_bad_index = false;
  bool cannot_wait = false;  ///< To report a bad index, during a capture. Nothing was queued.
};

/// Queues the stages, and waits only if an index may be bad. It allocates nothing. This and
/// `unusable_array` need a `cuda::Visit`.
DeviceOutcome queue_stages(const Code& code, Binding& binding, cuda::Address memory,
                           cuda::Stream stream) noexcept;

/// The rest of `launch` for device code, once the arguments are bound.
std::int64_t launch_on_device(const KernelState& kernel, const Code& code,
                              std::span<const Argument> arguments, Binding& binding,
                              bool has_overlap, std::int64_t most_nanoseconds,
                              const StopFlag& stop);

}  // namespace kiln::detail
