#pragma once

#include <optional>
#include <string>

namespace kiln::detail {

/// The tightest CPU quota of this process's cgroup and those above it, in version 1 or 2, as whole
/// CPUs rounded up. `root` is put in front of /proc and /sys.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace kiln::detail
