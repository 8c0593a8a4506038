#include "tests/support/card.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

#include "tests/support/array.hpp"

namespace kiln::test {
namespace {

void* library() {
#ifdef KILN_STANDIN_FILE
  // An emulated CPU may lack the instructions that it was built with.
  static void* const loaded = emulator().empty() ? dlopen(KILN_STANDIN_FILE, RTLD_NOW) : nullptr;
  return loaded;
#else
  return nullptr;
#endif
}

template <class... Parameters>
int call(const char* symbol, Parameters... arguments) {
  return reinterpret_cast<int (*)(Parameters...)>(dlsym(library(), symbol))(arguments...);
}

/// Calls the driver with device 0's context, and leaves the thread without one, as kiln finds it.
template <class... Parameters>
void call_on_device(const char* symbol, Parameters... arguments) {
  static void* const context = [] {
    void* primary = nullptr;
    call("cuInit", 0U);
    call("cuDevicePrimaryCtxRetain", &primary, 0);
    return primary;
  }();
  call("cuCtxPushCurrent_v2", context);
  const int result = call(symbol, arguments...);
  call("cuCtxPopCurrent_v2", static_cast<void**>(nullptr));
  if (result != 0) throw std::runtime_error(fmt::format("{} gave CUDA error {}", symbol, result));
}

}  // namespace

std::string load_stand_in() {
  return library() != nullptr ? "" : "there is no stand-in for the CUDA driver here";
}

DeviceCopy::DeviceCopy(const View& host, std::size_t offset) : view_(host.on_device(0)) {
  if (host.size() == 0) return;
  std::int64_t low = 0;
  std::int64_t high = size_of(host.type());
  for (std::size_t axis = 0; axis < host.rank(); ++axis) {
    const std::int64_t stride = host.byte_strides()[axis];
    (stride < 0 ? low : high) += (host.shape()[axis] - 1) * stride;
  }
  auto* const origin = static_cast<std::byte*>(const_cast<void*>(host.data()));
  host_ = {origin + low, origin + high};

  std::uint64_t start = 0;
  call_on_device("cuMemAlloc_v2", &start, offset + host_.size());
  allocation_ = {nullptr, [start](void*) { call("cuMemFree_v2", start); }};
  lowest_ = start + offset;
  call_on_device("cuMemcpyHtoD_v2", lowest_, host_.data(), host_.size());
  call_on_device("cuCtxSynchronize");
  view_ = view_.with_data(reinterpret_cast<void*>(lowest_ - low));
}

void DeviceCopy::copy_back() const {
  call_on_device("cuCtxSynchronize");
  call_on_device("cuMemcpyDtoH_v2", host_.data(), lowest_, host_.size());
}

}  // namespace kiln::test
