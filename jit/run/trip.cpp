#include "jit/run/trip.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "jit/compile/targets.hpp"
#include "jit/run/copy.hpp"
#include "jit/run/launcher.hpp"

namespace kiln::detail {
namespace {

/// `CUDA_VISIBLE_DEVICES` chooses which card that is.
constexpr int kDevice = 0;

/// This thread's stream, so that calls from several threads do not wait for each other.
cuda::Stream own_stream() { return reinterpret_cast<cuda::Stream>(cuda::kStreamOfThread); }

/// The time to copy bytes in either direction, launch and wait.
struct TripCost {
  double nanoseconds = 0;
  double nanoseconds_a_byte = 0;

  [[nodiscard]] double of(std::size_t bytes) const {
    return nanoseconds + nanoseconds_a_byte * static_cast<double>(bytes);
  }
};

/// An H100 on PCIe 5, from pageable memory and at best from pinned memory.
constexpr TripCost kTypicalCost = {17'000, 0.12};
constexpr TripCost kLeastCost = {12'000, 0.0125};
/// How many cores a card is taken to be worth. It is low, since small cards have little `f64`.
constexpr double kCoresOfACard = 50;

/// Where one call's arrays lie on the device.
class Trip {
 public:
  Trip(std::span<const Argument> arguments, std::size_t inputs)
      : host_(arguments), inputs_(inputs), moved_(arguments.begin(), arguments.end()) {
    for (std::size_t at = 0; at < host_.size(); ++at) {
      if (host_[at].is_number()) continue;
      const View layout = on_fresh_memory(layout_for(host_[at].view()), kDevice, own_stream());
      moved_[at] = layout;
      const Reach reach = known_reach(layout);
      if (!reach.empty()) arrays_.push_back({at, reach, bytes_});
      if (__builtin_add_overflow(bytes_, rounded(reach.size()), &bytes_)) throw std::bad_alloc();
    }
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The arguments as they lie on the device. They have the signature that its code needs.
  [[nodiscard]] std::span<const Argument> moved() const { return moved_; }

  /// Copies the inputs to `memory`, and runs the code there.
  void go(const KernelState& kernel, const Code& code, cuda::Address memory, const StopFlag& stop) {
    for (const Array& array : arrays_) {
      const cuda::Address lowest = memory + array.offset;
      Argument& argument = moved_[array.at];
      argument = argument.view().with_data(reinterpret_cast<void*>(lowest - array.reach.low));
      if (array.at < inputs_) upload(array, lowest, stop);
    }
    // The thread's own memory still holds the host's binding, which `offload` may come back to.
    Caller caller;
    launch(kernel, code, moved_, caller, kNoTimeLimit, stop);
    cuda::check(cuda::api().wait(own_stream()), "run the kernel");
  }

  /// Copies the results from `memory`.
  void come_back(cuda::Address memory, const StopFlag& stop) {
    has_written_ = true;
    for (const Array& array : arrays_) {
      if (array.at >= inputs_) download(array, memory + array.offset, stop);
    }
    throw_if_stopped(stop);
  }

  [[nodiscard]] bool has_written() const { return has_written_; }

 private:
  struct Array {
    std::size_t at;
    Reach reach;  ///< On the device.
    std::size_t offset;
  };

  /// Keeps each array as aligned as an allocation of its own would be.
  static std::size_t rounded(std::size_t bytes) { return (bytes + 255) / 256 * 256; }

  /// Without gaps, unless windows overlap so much that it is smaller as it is.
  static View layout_for(const View& view) {
    const Reach reach = known_reach(view);
    if (reach.empty()) return view;
    const bool is_tight = reach.size() <= distinct_elements(view) * size_of(view.type());
    return is_tight ? view : with_gaps(view, Gaps::closed);
  }

  /// Whether one copy of a range of bytes does it, and touches nothing but the elements.
  [[nodiscard]] bool is_direct(const Array& array) const {
    const View& view = host_[array.at].view();
    return !has_gaps(view) && same_layout(view, moved_[array.at].view());
  }

  void upload(const Array& array, cuda::Address to, const StopFlag& stop) {
    const View& view = host_[array.at].view();
    const auto* origin = static_cast<const std::byte*>(view.data());
    if (!is_direct(array)) {
      std::byte* const packed = buffer_.reserve(array.reach.size()) - array.reach.low;
      copy_elements(view, packed, moved_[array.at].view().byte_strides(), stop);
      origin = packed;
    }
    throw_if_stopped(stop);
    // Pageable memory has been read when this returns, so the buffer is free again.
    cuda::check(cuda::api().upload(to, origin + array.reach.low, array.reach.size(), own_stream()),
                "copy an input to the device");
  }

  void download(const Array& array, cuda::Address from, const StopFlag& stop) {
    constexpr const char* kAction = "copy a result from the device";
    const View& view = host_[array.at].view();
    auto* const destination = static_cast<std::byte*>(const_cast<void*>(view.data()));
    const bool direct = is_direct(array);
    std::byte* const origin =
        direct ? destination : buffer_.reserve(array.reach.size()) - array.reach.low;
    cuda::check(
        cuda::api().download(origin + array.reach.low, from, array.reach.size(), own_stream()),
        kAction);
    cuda::check(cuda::api().wait(own_stream()), kAction);
    if (direct) return;
    copy_elements(moved_[array.at].view().with_data(origin), destination, view.byte_strides(),
                  stop);
  }

  std::span<const Argument> host_;
  std::size_t inputs_;
  std::vector<Argument> moved_;
  std::vector<Array> arrays_;
  std::size_t bytes_ = 0;
  Arena buffer_;
  bool has_written_ = false;
};

void make_trip(Trip& trip, const KernelState& kernel, const Code& code, const StopFlag& stop) {
  const cuda::Visit visit(open_device(kDevice));
  visit.check();
  const cuda::StreamMemory memory(trip.bytes(), own_stream());
  try {
    trip.go(kernel, code, memory.address(), stop);
  } catch (...) {
    cuda::api().wait(own_stream());  // The device may still be reading pinned inputs.
    throw;
  }
  trip.come_back(memory.address(), stop);
}

/// The best of a few copies there and back.
double time_to_copy(std::size_t bytes) {
  using Clock = std::chrono::steady_clock;
  constexpr const char* kAction = "time a copy";
  std::vector<std::byte> host(bytes);
  const cuda::StreamMemory memory(bytes, own_stream());
  Clock::duration best = Clock::duration::max();
  for (int round = 0; round < 3; ++round) {
    const Clock::time_point start = Clock::now();
    cuda::check(cuda::api().upload(memory.address(), host.data(), bytes, own_stream()), kAction);
    cuda::check(cuda::api().download(host.data(), memory.address(), bytes, own_stream()), kAction);
    cuda::check(cuda::api().wait(own_stream()), kAction);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(best).count();
}

/// On this machine. Two threads may both measure it, and neither waits for the other.
TripCost measured_cost() {
  constexpr std::size_t kSmall = std::size_t{4} << 10;
  constexpr std::size_t kLarge = std::size_t{4} << 20;
  constexpr double kLaunchNanoseconds = 5000;
  static constinit std::atomic<double> fixed = 0;
  static constinit std::atomic<double> a_byte = 0;
  if (a_byte == 0) {
    const cuda::Visit visit(open_device(kDevice));
    visit.check();
    fixed = time_to_copy(kSmall) + kLaunchNanoseconds;
    a_byte = time_to_copy(kLarge) / (2 * kLarge);
  }
  return {fixed, a_byte};
}

}  // namespace

std::int64_t launch_by_trip(const KernelState& kernel, const Code& code,
                            std::span<const Argument> arguments, std::int64_t most_nanoseconds,
                            const StopFlag& stop) {
  Trip trip(arguments, code.signature.input_count());
  const auto nanoseconds = static_cast<std::int64_t>(kTypicalCost.of(trip.bytes()));
  // A brief call must not compile, but an estimate does.
  if (most_nanoseconds == kBriefNanoseconds) return nanoseconds;
  const auto device_code = restrided_code_for(kernel, code, trip.moved());
  if (nanoseconds <= most_nanoseconds) make_trip(trip, kernel, *device_code, stop);
  return nanoseconds;
}

bool offload(const KernelState& kernel, const Code& code, std::span<const Argument> arguments,
             std::int64_t cpu_nanoseconds, int cpu_threads, const StopFlag& stop) {
  const auto work = static_cast<double>(cpu_nanoseconds);
  const double to_beat = work / cpu_threads - work / kCoresOfACard;
  if (to_beat < kLeastCost.nanoseconds || code.stays_on_cpu.load(std::memory_order_relaxed)) {
    return false;
  }
  Trip trip(arguments, code.signature.input_count());
  // The driver is left alone unless the best of links would pay.
  if (to_beat < kLeastCost.of(trip.bytes())) return false;
  try {
    if (to_beat < measured_cost().of(trip.bytes())) return false;
    make_trip(trip, kernel, *restrided_code_for(kernel, code, trip.moved()), stop);
    return true;
  } catch (const ir::Error& error) {
    using enum ir::Error::Kind;
    const bool is_lasting = error.kind() == target || error.kind() == limit;
    if (trip.has_written() || !(is_lasting || error.kind() == memory)) throw;
    if (is_lasting) code.stays_on_cpu.store(true, std::memory_order_relaxed);
    return false;
  }
}

}  // namespace kiln::detail
