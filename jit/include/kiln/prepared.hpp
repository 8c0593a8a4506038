#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <kiln/types.hpp>
#include <kiln/view.hpp>
#include <memory>
#include <span>
#include <utility>

namespace kiln {

namespace detail {
struct PreparedState;
}  // namespace detail

/// How a prepared run ended. Nothing was written after a failure that does not say otherwise.
enum class Status : std::uint8_t {
  ok,
  mismatch,             ///< The arguments are not of the prepared signature, or lack data.
  overlap,              ///< The arrays overlap in a way that would need a copy, or is never valid.
  small_workspace,      ///< The workspace is smaller than this run needs.
  no_such_part,         ///< The stage or the part is out of range.
  number_out_of_range,  ///< A plain number does not suit the operation or the type that it meets.
  index_out_of_range,   ///< A look-up's index was out of range. The outputs are unspecified.
  stopped,              ///< The stop flag was set. The outputs are unspecified.
  device_failed,        ///< The GPU's driver refused the run. The outputs are unspecified.
};

/// A sentence in static storage.
KILN_API const char* describe(Status status) noexcept;

/// The share of one stage that one of the host's workers runs.
struct Part {
  int stage = 0;
  int index = 0;  ///< From 0 to `count - 1`.
  int count = 1;
};

/// A kernel compiled for one signature. Running it allocates nothing, takes no lock, starts no
/// thread and throws nothing. It keeps its code, whatever the cache evicts, and is cheap to copy.
///
/// To spread a run over the host's workers, give all of them the same arguments and workspace,
/// and finish every part of a stage before starting the next. The bits are those of a whole run.
///
/// If it was prepared for a device's arrays, the workspace is that device's memory too, and is in
/// use until the stream has done the run. There is then one stage, all of it in part 0.
class KILN_API Prepared {
 public:
  /// These come from `Kernel::prepare`.
  explicit Prepared(std::shared_ptr<const detail::PreparedState> state) noexcept
      : state_(std::move(state)) {}
  // There is no move, so that none is ever left empty.
  Prepared(const Prepared&) = default;
  Prepared& operator=(const Prepared&) = default;
  ~Prepared() = default;

  [[nodiscard]] int stages() const noexcept;

  /// What a run in up to `parts` parts needs, with dynamic axes no longer than they were at
  /// `prepare`. The workspace needs no alignment, and nothing in it has to last between runs.
  [[nodiscard]] std::size_t workspace_bytes(int parts = 1) const noexcept;

  /// Runs with the shapes and strides given to `prepare`. `data` has the address of each array,
  /// inputs first. For a plain number it has the address of a `double`, `int64_t`, `bool` or
  /// `std::complex<double>`.
  [[nodiscard]] Status run(std::span<const void* const> data,
                           std::span<std::byte> workspace) const noexcept;
  [[nodiscard]] Status run(std::span<const void* const> data, std::span<std::byte> workspace,
                           Part part) const noexcept;

  /// Runs on views, which may differ from the prepared ones in the lengths (from 1 up) of dynamic
  /// axes and in the strides outside those. They need no marks.
  [[nodiscard]] Status run(std::span<const Argument> arguments,
                           std::span<std::byte> workspace) const noexcept;
  [[nodiscard]] Status run(std::span<const Argument> arguments, std::span<std::byte> workspace,
                           Part part) const noexcept;

  /// These give up soon after `stop` is set, by any thread or a signal handler.
  [[nodiscard]] Status run(std::span<const void* const> data, std::span<std::byte> workspace,
                           Part part, const std::atomic<bool>& stop) const noexcept;
  [[nodiscard]] Status run(std::span<const Argument> arguments, std::span<std::byte> workspace,
                           Part part, const std::atomic<bool>& stop) const noexcept;

 private:
  std::shared_ptr<const detail::PreparedState> state_;
};

}  // namespace kiln
