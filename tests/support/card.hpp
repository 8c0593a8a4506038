#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>
#include <memory>
#include <span>
#include <string>

// The stand-in for the CUDA driver, for tests that do not link to it.
namespace kiln::test {

/// Loads it, so that kiln takes it for the driver. Says why not, or nothing.
std::string load_stand_in();

/// A copy on device 0 of all the memory that a host array spans, gaps included. It ends where its
/// allocation does, and starts `offset` bytes after a multiple of 256.
class DeviceCopy {
 public:
  explicit DeviceCopy(const View& host, std::size_t offset = 0);

  /// With the host view's marks.
  [[nodiscard]] const View& view() const { return view_; }
  /// Waits for all the device's work first. Throws `std::runtime_error` if that failed.
  void copy_back() const;

 private:
  View view_;
  std::span<std::byte> host_;
  std::shared_ptr<void> allocation_;
  std::uint64_t lowest_ = 0;
};

}  // namespace kiln::test
