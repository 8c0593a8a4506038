#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <vector>

#include "tests/cuda/standin/standin.h"
#include "tests/jit/harness.hpp"

// What a user of the driver has: a context, streams, and memory on a device.
namespace kiln::cuda_test {

using jit_test::counting;
using jit_test::in_fresh_process;
using jit_test::refuses;

#define KILN_CU(call) EXPECT_EQ(call, CUDA_SUCCESS)

/// Makes a device's context current for a scope, so that kiln is called without one.
class Current {
 public:
  explicit Current(int device = 0) {
    CUcontext context = nullptr;
    KILN_CU(cuInit(0));
    KILN_CU(cuDevicePrimaryCtxRetain(&context, device));
    KILN_CU(cuCtxPushCurrent(context));
  }
  ~Current() { KILN_CU(cuCtxPopCurrent(nullptr)); }
};

/// One that no other stream orders.
inline CUstream new_stream() {
  const Current current;
  CUstream stream = nullptr;
  KILN_CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

/// `function(0)`, `function(1)` and so on.
std::vector<float> tabulated(std::size_t count, const auto& function) {
  std::vector<float> values = counting(count);
  for (float& value : values) value = function(value);
  return values;
}

/// Floats on a device, whose views name one stream.
class Floats {
 public:
  explicit Floats(const std::vector<float>& values, CUstream stream = nullptr, int device = 0)
      : count_(values.size()), stream_(stream), device_(device) {
    const Current current(device);
    KILN_CU(cuMemAlloc(&address_, count_ * sizeof(float)));
    KILN_CU(cuMemcpyHtoD(address_, values.data(), count_ * sizeof(float)));
    KILN_CU(cuStreamSynchronize(nullptr));
  }
  Floats(const Floats&) = delete;
  ~Floats() { cuMemFree(address_); }

  [[nodiscard]] float* data() const { return reinterpret_cast<float*>(address_); }
  [[nodiscard]] View all() const { return part(0, {count_}); }
  [[nodiscard]] View part(std::int64_t first, const Dims& shape) const {
    return View(data() + first, shape).on_device(device_, stream_);
  }
  [[nodiscard]] View part(std::int64_t first, const Dims& shape, const Dims& strides) const {
    return View(data() + first, shape, strides).on_device(device_, stream_);
  }
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {reinterpret_cast<std::byte*>(address_), count_ * sizeof(float)};
  }

  /// In the order of its stream, and of no other.
  [[nodiscard]] std::vector<float> read() const {
    const Current current(device_);
    std::vector<float> values(count_);
    KILN_CU(cuMemcpyDtoHAsync(values.data(), address_, count_ * sizeof(float), stream_));
    KILN_CU(cuStreamSynchronize(stream_));
    return values;
  }

 private:
  CUdeviceptr address_ = 0;
  std::size_t count_;
  CUstream stream_;
  int device_;
};

/// How many launches have run since this was last asked. The stand-in runs none until it must.
inline std::size_t launches_run() {
  std::vector<CuStandinCounters> counters(4096);
  return cuStandinTakeCounters(counters.data(), counters.size());
}

inline std::size_t bytes_in_use() {
  const Current current;
  std::size_t free = 0;
  std::size_t total = 0;
  KILN_CU(cuCtxSynchronize());
  KILN_CU(cuMemGetInfo(&free, &total));
  return total - free;
}

inline bool driver_has_started() {
  int count = 0;
  return cuDeviceGetCount(&count) == CUDA_SUCCESS;
}

}  // namespace kiln::cuda_test
