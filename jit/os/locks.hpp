#pragma once

#include <cstdint>
#include <mutex>

namespace kiln::detail {

/// Every lock in the library. `fork` waits for them all, so a child never inherits one that is
/// held. No thread holds two, or calls the user's code while it holds one.
enum class Lock : std::uint8_t {
  setup,    ///< Around what is found out once, since a fork could also strand a `static`'s guard.
  backend,  ///< Around a back end that has locks of its own, as LLVM has.
  driver,   ///< Around loading the GPU's driver and opening a device.
  pool,
  cache,  ///< Also around the scripts of traced functions.
  count,
};

[[nodiscard]] std::unique_lock<std::mutex> hold(Lock lock);

}  // namespace kiln::detail
