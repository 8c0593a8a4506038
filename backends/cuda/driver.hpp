#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/api.hpp"

// The driver and its devices. Nothing is loaded until the first of `why_unusable`, `cards` and
// `open`, which must not run at once with each other or with a `fork`. They throw `ir::Error`.
namespace kiln::cuda {

struct Card {
  std::string name;
  int capability = 0;  ///< 90 for `sm_90`.
  std::size_t bytes = 0;
};

/// A card that is ready for work. It lasts as long as the process.
struct Device {
  int number = 0;
  Handle context = nullptr;  ///< The primary one, which PyTorch, CuPy and JAX use too.
};

/// A clause in lower case, or empty if this process can run kernels on device 0.
std::string_view why_unusable();
/// By their numbers; none if the driver cannot be used.
std::vector<Card> cards();
const Device& open(int number);

/// For whoever has a `Device`, and only while a `Visit` to it lasts.
const Api& api() noexcept;

/// Throws unless the result is `kSuccess`. `action` follows "could not".
void check(Result result, const char* action);

/// While it lasts, this thread's calls go to the device: a new thread has no context of its own.
/// They also cannot spoil the capture of a graph on any stream but the one that they name.
class Visit {
 public:
  explicit Visit(const Device& device) noexcept;
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  /// Unless this is `kSuccess`, the driver must be left alone.
  [[nodiscard]] Result result() const noexcept { return result_; }
  void check() const { cuda::check(result_, "use the device"); }

 private:
  Result result_;
  int capture_mode_ = kRelaxedCapture;
};

/// Whether work for the stream is being recorded in a graph, and so cannot be waited for.
bool is_capturing(Stream stream) noexcept;

/// Whether the address is in the device's memory, for work on this stream.
bool holds(const Device& device, Address address, Stream stream) noexcept;

/// Memory that is taken and given back in a stream's order, so that neither step waits. It must
/// not outlast the `Visit`.
class StreamMemory {
 public:
  StreamMemory(std::size_t bytes, Stream stream);
  StreamMemory(const StreamMemory&) = delete;
  StreamMemory& operator=(const StreamMemory&) = delete;
  ~StreamMemory();

  /// A multiple of 256.
  [[nodiscard]] Address address() const noexcept { return address_; }

 private:
  Address address_ = 0;
  Stream stream_;
};

}  // namespace kiln::cuda
