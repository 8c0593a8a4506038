#include "jit/os/cpu_quota.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <locale>

namespace kiln::detail {
namespace {

/// The program's own locale might take a space for a separator of thousands.
std::ifstream numbers_in(const std::string& path) {
  std::ifstream file;
  file.imbue(std::locale::classic());
  file.open(path);
  return file;
}

/// No quota reads as "max" in version 2, and as -1 in version 1.
std::optional<int> quota_in(const std::string& folder, bool version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (version_2) {
    numbers_in(folder + "/cpu.max") >> quota >> period;
  } else {
    numbers_in(folder + "/cpu.cfs_quota_us") >> quota;
    numbers_in(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, INT_MAX));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "ID:CONTROLLERS:PATH", and version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // The walk ends at the mount itself, which is where a container sees its own group.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      const std::optional<int> quota = quota_in(mount + path, version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace kiln::detail
