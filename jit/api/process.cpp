#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <kiln/process.hpp>

#include "jit/compile/cache.hpp"
#include "jit/compile/targets.hpp"
#include "jit/os/cpu_quota.hpp"
#include "jit/os/locks.hpp"
#include "jit/os/scheduling.hpp"
#include "jit/run/caller.hpp"

namespace kiln {
namespace {

/// Empty if the variable is not set.
std::string_view from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::string_view version() noexcept { return KILN_VERSION; }

std::vector<Target> targets() { return detail::usable_targets(); }

std::string why_unusable(Target target) {
  return std::string(detail::obstacle_to(target == Target::automatic ? default_target() : target));
}

Target default_target() {
  if (const std::string_view name = from_environment("KILN_TARGET"); !name.empty()) {
    try {
      if (const Target target = parse_target(name); target != Target::automatic) return target;
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("KILN_TARGET: {}", error.what()));
    }
  }
  return detail::best_automatic_target();
}

int default_threads() {
  if (const std::string_view text = from_environment("KILN_THREADS"); !text.empty()) {
    int threads = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), threads);
    if (parsed.ptr != text.data() + text.size() || threads < 1) {
      throw Error(Error::Kind::value,
                  fmt::format("KILN_THREADS is '{}': use a whole number from 1 up", text));
    }
    return threads;
  }
  // Affinity is cheap to ask for, and often set after start-up. The quota takes several files.
  const auto lock = detail::hold(detail::Lock::setup);
  static const int quota = detail::cpu_quota().value_or(INT_MAX);
  return std::clamp(detail::CpuSet::of_this_thread().count(), 1, quota);
}

std::string cpu_name() {
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

CacheStatistics cache_statistics() noexcept { return detail::cache::statistics(); }

void set_cache_budget(std::size_t bytes) noexcept {
  detail::cache::set_budget(bytes);
  detail::Caller::prune();
}

}  // namespace kiln
