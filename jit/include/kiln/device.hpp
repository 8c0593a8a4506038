#pragma once

#include <cstddef>
#include <kiln/types.hpp>
#include <memory>
#include <string>
#include <vector>

namespace kiln {

/// An NVIDIA card.
struct Device {
  std::string name;
  int capability = 0;  ///< 90 for `sm_90`.
  std::size_t memory_bytes = 0;
};

/// In the order of their numbers. It loads the driver; if that fails there are none, and
/// `why_unusable(Target::cuda)` says why.
KILN_API std::vector<Device> devices();

// For bindings whose array libraries have no stream to name, or no memory that may be written.
namespace detail {

/// Freeing the memory waits for the device's work.
KILN_API std::shared_ptr<void> allocate_on_device(int device, std::size_t bytes);
KILN_API void wait_for_stream(int device, void* stream);

}  // namespace detail
}  // namespace kiln
