#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::ir {

/// Why tasks failed. These are bits, so that the reports of several threads can be joined.
inline constexpr int kBadIndex = 1;
inline constexpr int kStopped = 2;

/// Runs the tasks in [first_task, end_task) of a stage, and returns why they failed, or 0.
/// `scratch` is aligned to 64 bytes and belongs to this call alone. The caller sets the default
/// floating-point state.
using StageFunction = int (*)(const std::int64_t* arguments, std::int64_t first_task,
                              std::int64_t end_task, std::byte* scratch);

/// What a target makes of a kernel's programs. It never changes, and many threads may run it.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// As a `StageFunction`, with no allocation or lock and little stack. The target's own working
  /// memory (spills, an interpreter's registers) is the `frame_bytes()` just below `scratch`.
  virtual int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
                  std::int64_t end_task, std::byte* scratch) const noexcept = 0;

  /// A multiple of 64.
  [[nodiscard]] virtual std::size_t frame_bytes() const noexcept = 0;
  /// The memory that this object keeps, for the cache's budget.
  [[nodiscard]] virtual std::size_t footprint_bytes() const noexcept = 0;
};

}  // namespace kiln::ir
