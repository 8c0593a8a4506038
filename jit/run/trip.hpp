#pragma once

#include <cstdint>
#include <span>

#include "jit/compile/driver.hpp"
#include "jit/run/stop.hpp"

// Calls on host arrays that run on a GPU: the inputs are copied there, and the results back.
// `code` is for the host's arrays, and a `Binding` to it has checked them.
namespace kiln::detail {

/// As `launch`.
std::int64_t launch_by_trip(const KernelState& kernel, const Code& code,
                            std::span<const Argument> arguments, std::int64_t most_nanoseconds,
                            const StopFlag& stop);

/// Makes the trip if it should beat the CPU, where `cpu_threads` share `cpu_nanoseconds` of work.
/// Otherwise, or if the GPU cannot take the call, it has written nothing and returns false.
bool offload(const KernelState& kernel, const Code& code, std::span<const Argument> arguments,
             std::int64_t cpu_nanoseconds, int cpu_threads, const StopFlag& stop);

}  // namespace kiln::detail
