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

Allocation& to_free(u64 address) {
  Allocation* allocation = held(address);
  require(allocation && allocation->address == address && allocation->kind == Kind::device,
          hex(address), " is not the start of such an allocation, or has been freed");
  allocation->held = false;
  return *allocation;
}

void free_now(u64 address) {
  if (address == 0) return;
  forbid_during_capture();
  Allocation& allocation = to_free(address);
  finish(driver.contexts[allocation.device]);
  release(allocation);
}

const Allocation& on_device(u64 address, u64 size) {
  require(held(address, size), size, " bytes at ", hex(address), " are not within one allocation");
  return *held(address, size);
}

void require_host(const void* pointer) {
  require(pointer && !held(u64(pointer)), pointer, " is not a host pointer");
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
  require_host(from);
  if (wait) finish(submit(stream, nullptr));
  submit(stream, [=, staged = std::string(static_cast<const char*>(from), size)] {
    std::memcpy(target(), staged.data(), size);
  });
}

/// A copy to pageable memory is never asynchronous.
void download(void* to, u64 from, u64 size, CUstream handle) {
  const StreamPointer stream = stream_of(handle);
  if (size == 0) return;
  require_host(to);
  not_captured(stream);
  finish(submit(stream, [=, source = later(from, size)] { std::memmove(to, source(), size); }));
}

void copy(u64 to, u64 from, u64 size, CUstream handle) {
  const StreamPointer stream = stream_of(handle);
  if (size == 0) return;
  submit(stream, [=, target = later(to, size), source = later(from, size)] {
    std::memmove(target(), source(), size);
  });
}

void fill(u64 to, u32 value, u64 count, CUstream handle) {
  const StreamPointer stream = stream_of(handle);
  if (count == 0) return;
  require(to % sizeof value == 0, "the address is misaligned");
  submit(stream, [=, target = later(to, count * sizeof value)] {
    std::fill_n(reinterpret_cast<u32*>(target()), count, value);
  });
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
API(cuMemFree(CUdeviceptr address), free_now(address))
API(cuMemFreeAsync(CUdeviceptr address, CUstream handle),
    const StreamPointer stream = stream_of(handle);
    Allocation* memory = address ? &to_free(address) : nullptr;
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
API(cuMemcpyDtoH(void* to, CUdeviceptr from, size_t n), download(to, from, n, nullptr))
API(cuMemcpyHtoDAsync(CUdeviceptr to, const void* p, size_t n, CUstream s), upload(to, p, n, s))
API(cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t n, CUstream s), download(to, from, n, s))
API(cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s), copy(to, from, n, s))
API(cuMemsetD32Async(CUdeviceptr to, unsigned v, size_t n, CUstream s), fill(to, v, n, s))

API(cuPointerGetAttribute(void* result, CUpointer_attribute name, CUdeviceptr address),
    require(held(address));
    require(name == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the stand-in does not know attribute ",
            name);
    out(static_cast<int*>(result)) = held(address)->device)
// clang-format on
