#pragma once

#include <cstdint>
#include <span>

#include "jit/caller.hpp"
#include "jit/driver.hpp"

namespace kiln::detail {

/// Runs code on arguments of its signature, on as many of the kernel's threads as pays. If a stage
/// should take longer than `most_nanoseconds`, it does nothing and returns false.
bool launch(const KernelState& kernel, const Code& code, std::span<const Argument> arguments,
            Caller& caller, std::int64_t most_nanoseconds);

}  // namespace kiln::detail
