#pragma once

#include <cstddef>
#include <cstdint>

// What kiln uses of NVIDIA's driver, declared here so that building it needs no toolkit.
// tests/cuda/api_test.cpp holds all of it to cuda.h.
namespace kiln::cuda {

using Result = int;
using Handle = void*;
using Stream = Handle;
using Address = std::uint64_t;  ///< On a device.

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotInitialized = 3;
inline constexpr Result kNoDevice = 100;

// Attributes of devices, pointers and pools; then a mode of capture, and a stream's handle.
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kPointerDevice = 9;
inline constexpr int kReleaseThreshold = 4;
inline constexpr int kRelaxedCapture = 2;
inline constexpr std::uintptr_t kStreamOfThread = 2;

/// Calls `X(name, symbol, parameters...)` for each entry point that kiln needs.
#define KILN_CUDA_FUNCTIONS(X)                                                                  \
  X(version, cuDriverGetVersion, int*)                                                          \
  X(init, cuInit, unsigned)                                                                     \
  X(describe_error, cuGetErrorString, Result, const char**)                                     \
  X(device_count, cuDeviceGetCount, int*)                                                       \
  X(device, cuDeviceGet, int*, int)                                                             \
  X(device_name, cuDeviceGetName, char*, int, int)                                              \
  X(device_bytes, cuDeviceTotalMem_v2, std::size_t*, int)                                       \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                     \
  X(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                     \
  X(push_context, cuCtxPushCurrent_v2, Handle)                                                  \
  X(pop_context, cuCtxPopCurrent_v2, Handle*)                                                   \
  X(is_capturing, cuStreamIsCapturing, Stream, int*)                                            \
  X(wait, cuStreamSynchronize, Stream)                                                          \
  X(allocate, cuMemAlloc_v2, Address*, std::size_t)                                             \
  X(free, cuMemFree_v2, Address)                                                                \
  X(allocate_in_order, cuMemAllocAsync, Address*, std::size_t, Stream)                          \
  X(free_in_order, cuMemFreeAsync, Address, Stream)                                             \
  X(pointer_attribute, cuPointerGetAttribute, void*, int, Address)                              \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Stream)                    \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Stream)                        \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, Stream)                          \
  X(fill_words, cuMemsetD32Async, Address, unsigned, std::size_t, Stream)                       \
  X(load_module, cuModuleLoadData, Handle*, const void*)                                        \
  X(unload_module, cuModuleUnload, Handle)                                                      \
  X(function, cuModuleGetFunction, Handle*, Handle, const char*)                                \
  X(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

/// The same for those that only adjust a setting, which kiln can do without. They may be null.
#define KILN_CUDA_SETTINGS(X)                                       \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*) \
  X(default_pool, cuDeviceGetDefaultMemPool, Handle*, int)          \
  X(pool_attribute, cuMemPoolGetAttribute, Handle, int, void*)      \
  X(set_pool_attribute, cuMemPoolSetAttribute, Handle, int, void*)

struct Api {
#define KILN_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__) = nullptr;
  KILN_CUDA_FUNCTIONS(KILN_DECLARE)
  KILN_CUDA_SETTINGS(KILN_DECLARE)
#undef KILN_DECLARE
};

}  // namespace kiln::cuda
