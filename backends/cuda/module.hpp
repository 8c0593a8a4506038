#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/ptx.hpp"

namespace kiln::cuda {

/// A kernel's PTX, loaded on one device. Many threads may launch it at once.
///
/// To unload it would wait for all running kernels, and a cache may drop it at any moment. So it
/// stays until the next load, which has to wait for them anyway.
class Module {
 public:
  /// `stream` is that of the call which needs it.
  Module(const Device& device, Ptx ptx, Stream stream);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// The memory in which a stage's tasks take turns.
  struct Scratch {
    Address address = 0;
    std::int64_t bytes = 0;
    std::int64_t bytes_a_task = 0;
  };

  /// Queues all the tasks of a stage. It needs a `Visit`, and allocates nothing.
  [[nodiscard]] Result launch(std::size_t stage, const std::int64_t* arguments, std::int64_t tasks,
                              const Scratch& scratch, Stream stream) const noexcept;

  /// For when a graph has captured a launch, which it may repeat at any later time.
  void never_unload() const noexcept { is_captured_.store(true, std::memory_order_relaxed); }

  [[nodiscard]] const Device& device() const noexcept { return device_; }
  [[nodiscard]] std::span<const Entry> entries() const noexcept { return entries_; }
  [[nodiscard]] bool can_fail() const noexcept { return can_fail_; }
  /// A guess at what the driver keeps, for the cache's budget.
  [[nodiscard]] std::size_t footprint_bytes() const noexcept { return footprint_bytes_; }

 private:
  struct Loaded;

  const Device& device_;
  std::vector<Entry> entries_;
  std::vector<Handle> functions_;
  std::unique_ptr<Loaded> loaded_;
  std::size_t footprint_bytes_;
  bool can_fail_;
  mutable std::atomic<bool> is_captured_ = false;
};

}  // namespace kiln::cuda
