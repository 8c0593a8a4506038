// The entry points that allocate, copy and describe memory.
#include <cstring>

#include "context.hpp"

using namespace standin;
using Kind = Allocation::Kind;

namespace {

Allocation& allocate_on(Context& context, u64 size) {
  const u64 memory =
      setting("MEMORY").empty() ? driver.card->memory : std::stoull(setting("MEMORY"));
  if (size > memory - std::min(memory, bytes_in_use(context.device)))
    fail(CUDA_ERROR_OUT_OF_MEMORY);
  return allocate(Kind::device, context.device, size);
}

Allocation& to_free(u64 address, Kind kind) {
  Allocation* allocation = held(address);
  require(allocation && allocation->address == address && allocation->kind == kind, hex(address),
          " is not the start of such an allocation, or has been freed");
  allocation->held = false;
  return *allocation;
}

void free_now(u64 address, Kind kind) {
  if (address == 0) return;
  forbid_during_capture();
  Allocation& allocation = to_free(address, kind);
  finish(driver.contexts[allocation.device]);
  release(allocation);
}

const Allocation& on_device(u64 address, u64 size) {
  require(held(address, size), size, " bytes at ", hex(address), " are not within one allocation");
  return *held(address, size);
}

/// Whether a host pointer is to pinned memory.
bool is_pinned(const void* host, u64 size) {
  const Allocation* allocation = held(u64(host));
  require(host && (!allocation || allocation->kind == Kind::pinned), host,
          " is not a host pointer");
  return allocation && on_device(u64(host), size).size;
}

/// Returns a function that finds these bytes when the stream's turn comes.
auto later(u64 address, u64 size) {
  return [=, device = on_device(address, size).device] {
    return reach(address, size, device).host(address);
  };
}

/// Pageable memory is staged, and the call may return before it reaches the device.
void upload(u64 to, const void* from, u64 size, CUstream handle, bool wait = false) {
  const StreamPointer stream = stream_of(handle);
  if (size == 0) return;
  const auto target = later(to, size);
  if (is_pinned(from, size)) {
    const Mark mark = submit(stream, [=] { std::memmove(target(), from, size); });
    return wait ? finish(mark) : void();
  }
  if (wait) finish(submit(stream, nullptr));
  submit(stream, [=, staged = std::string(static_cast<const char*>(from), size)] {
    std::memcpy(target(), staged.data(), size);
  });
}

/// A copy to pageable memory is never asynchronous.
void download(void* to, u64 from, u64 size, CUstream handle, bool wait = false) {
  const StreamPointer stream = stream_of(handle);
  if (size == 0) return;
  wait |= !is_pinned(to, size);
  if (wait) not_captured(stream);
  const Mark mark =
      submit(stream, [=, source = later(from, size)] { std::memmove(to, source(), size); });
  if (wait) finish(mark);
}

void copy(u64 to, u64 from, u64 size, CUstream handle) {
  const StreamPointer stream = stream_of(handle);
  if (size == 0) return;
  submit(stream, [=, target = later(to, size), source = later(from, size)] {
    std::memmove(target(), source(), size);
  });
}

template <class T>
void fill(u64 to, T value, u64 count, CUstream handle, bool wait = false) {
  const StreamPointer stream = stream_of(handle);
  if (count == 0) return;
  require(to % sizeof(T) == 0, "the address is misaligned");
  const Mark mark = submit(stream, [=, target = later(to, count * sizeof(T))] {
    std::fill_n(reinterpret_cast<T*>(target()), count, value);
  });
  if (wait && held(to)->kind == Kind::pinned) finish(mark);
}

/// Memory that CUDA does not know has null attributes.
void describe(void* result, CUpointer_attribute name, u64 address) {
  const Allocation* a = held(address);
  const bool pinned = a && a->kind == Kind::pinned;
  const auto give = [&]<class T>(T value) {
    std::memcpy(&out(static_cast<u8*>(result)), &value, sizeof(T));
  };
  // clang-format off
  switch (name) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(a ? u64(&driver.contexts[a->device]) : 0);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return give(!a ? 0 : pinned ? 1 : 2);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(a ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return give(pinned ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(a ? a->device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(a ? a->address : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(a ? a->size : 0);
    default: fail(CUDA_ERROR_INVALID_VALUE, "the stand-in does not know attribute ", name);
  }
  // clang-format on
}

u64 allocate_in_order(u64 size, const StreamPointer& stream) {
  Allocation* allocation = &allocate_on(*stream->context, size);
  allocation->state = Allocation::State::promised;
  submit(stream, [allocation] {
    if (allocation->bytes) allocation->state = Allocation::State::live;
  });
  return allocation->address;
}

u64& threshold_of(CUmemoryPool pool, CUmemPool_attribute name) {
  require(name == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "the stand-in does not know attribute ", name);
  return out(reinterpret_cast<Context*>(pool)).release_threshold;
}

}  // namespace

// clang-format off
API(cuMemAlloc(CUdeviceptr* address, size_t size),
    current(), require(address && size, "the size or pointer is null");
    forbid_during_capture();
    *address = allocate_on(current(), size).address)
API(cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle),
    const StreamPointer stream = stream_of(handle);
    out(address) = size ? allocate_in_order(size, stream) : 0)
API(cuMemHostAlloc(void** host, size_t size, unsigned),
    const int device = current().device;
    out(host) = size ? allocate(Kind::pinned, device, size).bytes.get() : nullptr)
CUresult cuMemAllocHost(void** host, size_t size) { return cuMemHostAlloc(host, size, 0); }
API(cuMemFree(CUdeviceptr address), free_now(address, Kind::device))
API(cuMemFreeHost(void* host), free_now(u64(host), Kind::pinned))
API(cuMemFreeAsync(CUdeviceptr address, CUstream handle),
    const StreamPointer stream = stream_of(handle);
    Allocation* memory = address ? &to_free(address, Kind::device) : nullptr;
    if (memory && !stream->capture) submit(stream, [memory] { release(*memory); }))
API(cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device),
    out(pool) = CUmemoryPool(&driver.contexts.at(device)))
API(cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute name, void* value),
    out(static_cast<u64*>(value)) = threshold_of(pool, name))
API(cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute name, void* value),
    threshold_of(pool, name) = out(static_cast<u64*>(value)))
API(cuMemGetInfo(size_t* free, size_t* total),
    out(total) = driver.card->memory, out(free) = *total - bytes_in_use(current().device))

API(cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t n), upload(to, from, n, nullptr, true))
API(cuMemcpyDtoH(void* to, CUdeviceptr from, size_t n), download(to, from, n, nullptr, true))
API(cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t n), copy(to, from, n, nullptr))
API(cuMemcpyHtoDAsync(CUdeviceptr to, const void* p, size_t n, CUstream s), upload(to, p, n, s))
API(cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t n, CUstream s), download(to, from, n, s))
API(cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s), copy(to, from, n, s))
API(cuMemsetD8(CUdeviceptr to, unsigned char v, size_t n), fill(to, v, n, nullptr, true))
API(cuMemsetD16(CUdeviceptr to, unsigned short v, size_t n), fill(to, v, n, nullptr, true))
API(cuMemsetD32(CUdeviceptr to, unsigned v, size_t n), fill(to, v, n, nullptr, true))
API(cuMemsetD8Async(CUdeviceptr to, unsigned char v, size_t n, CUstream s), fill(to, v, n, s))
API(cuMemsetD16Async(CUdeviceptr to, unsigned short v, size_t n, CUstream s), fill(to, v, n, s))
API(cuMemsetD32Async(CUdeviceptr to, unsigned v, size_t n, CUstream s), fill(to, v, n, s))

API(cuPointerGetAttribute(void* result, CUpointer_attribute name, CUdeviceptr address),
    require(held(address));
    require(name != CU_POINTER_ATTRIBUTE_HOST_POINTER || held(address)->kind == Kind::pinned);
    describe(result, name, address))
API(cuPointerGetAttributes(unsigned n, CUpointer_attribute* names, void** results, CUdeviceptr at),
    for (unsigned k = 0; k < n; ++k) describe(results[k], names[k], at))
API(cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address),
    if (current(); !held(address)) fail(CUDA_ERROR_NOT_FOUND);
    if (base) *base = held(address)->address;
    if (size) *size = held(address)->size)
API(cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned),
    current(), require(is_pinned(host, 1)), out(address) = u64(host))
// clang-format on
