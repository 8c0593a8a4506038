#pragma once

#include <cstdint>
#include <span>

#include "jit/compile/driver.hpp"
#include "jit/run/caller.hpp"
#include "jit/run/stop.hpp"

namespace kiln::detail {

/// What `Kernel::call_if_brief` allows.
inline constexpr std::int64_t kBriefNanoseconds = 10'000;
inline constexpr std::int64_t kNoTimeLimit = INT64_MAX;

/// Throws the error for what a `StageFunction` returned.
[[noreturn, gnu::cold]] void report_failure(int failed);

inline void throw_if_stopped(const StopFlag& stop) {
  if (is_set(stop)) report_failure(ir::kStopped);
}

/// Runs code on arguments of its signature, on as many of the kernel's threads as pays. Returns the
/// time that it should take, and does nothing if that is over `most_nanoseconds`.
std::int64_t launch(const KernelState& kernel, const Code& code,
                    std::span<const Argument> arguments, Caller& caller,
                    std::int64_t most_nanoseconds, const StopFlag& stop = kNeverStop);

}  // namespace kiln::detail
