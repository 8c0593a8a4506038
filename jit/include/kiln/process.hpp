#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/types.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// The library's release, such as "0.1.0".
KILN_API std::string_view version() noexcept;

/// The CPU's targets that this process can run, best first. For `cuda`, see `devices`.
KILN_API std::vector<Target> targets();

/// Why this process cannot run `target`, as a clause in lower case; empty if it can. Asking
/// about `cuda` loads the driver.
KILN_API std::string why_unusable(Target target);

/// What `Target::automatic` stands for now.
KILN_API Target default_target();

/// `KILN_THREADS`, else as many as the calling thread's affinity and the cgroup's quota allow.
KILN_API int default_threads();

/// The processor's name, for people.
KILN_API std::string cpu_name();

/// The state of the one cache that all kernels share.
struct CacheStatistics {
  std::size_t budget_bytes = 0;
  std::size_t bytes = 0;        ///< Held now; never more than the budget.
  std::size_t kernels = 0;      ///< Compiled signatures held now.
  std::uint64_t compiles = 0;   ///< Since the process started.
  std::uint64_t evictions = 0;  ///< Compiled signatures dropped to keep within the budget.
};

KILN_API CacheStatistics cache_statistics() noexcept;

/// Evicts at once what no longer fits, except that code in use stays until its users let go of it.
/// The budget starts at 64 MiB.
KILN_API void set_cache_budget(std::size_t bytes) noexcept;

// For bindings to a library that has threads of its own.
namespace detail {

struct HostThreads {
  int count = 0;  ///< The most that a call may use, or 0 to leave that to its kernel.
  /// Has up to `count` threads each call `job(data)`, and waits for them. If this is null, kiln's
  /// own threads serve.
  void (*run)(void (*job)(void*), void* data, int count) = nullptr;
};

/// Sets the threads for this thread's calls, and gives those that were set before.
KILN_API HostThreads use_host_threads(HostThreads threads) noexcept;

}  // namespace detail

}  // namespace kiln
