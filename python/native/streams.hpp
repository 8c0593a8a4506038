#pragma once

#include <algorithm>
#include <kiln/device.hpp>
#include <kiln/view.hpp>
#include <optional>
#include <vector>

#include "gil.hpp"

namespace kiln::python {

/// Chooses the stream for a call on a device: the current one of the first array's library.
///
/// If that is every array's, their library orders all else around the call. If not, a library might
/// still be writing an input, or might reuse its memory too soon, so the host waits instead.
class Streams {
 public:
  /// `current` is nothing if the array's library has no current stream. It must then have made the
  /// legacy stream wait for the array.
  [[nodiscard]] View place(const View& view, int device, std::optional<void*> current) {
    void* const stream = current.value_or(nullptr);
    if (device_ < 0) {
      device_ = device;
      stream_ = stream;
    }
    must_wait_ |= !current || stream != stream_;
    if (stream != stream_ && device == device_ && std::ranges::count(others_, stream) == 0) {
      others_.push_back(stream);
    }
    return view.on_device(device, stream_);
  }

  void before_call() const {
    for (void* const stream : others_) wait_for(stream);
    // A stream that is being captured refuses the wait, and must do so before it gets the work.
    if (must_wait_) wait_for(stream_);
  }
  void after_call() const {
    if (must_wait_) wait_for(stream_);
  }

 private:
  void wait_for(void* stream) const {
    const GilReleased released;
    kiln::detail::wait_for_stream(device_, stream);
  }

  int device_ = -1;
  void* stream_ = nullptr;
  std::vector<void*> others_;
  bool must_wait_ = false;
};

}  // namespace kiln::python
