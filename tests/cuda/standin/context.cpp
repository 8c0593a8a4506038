// The entry points for errors, devices, contexts, streams and events.
#include "context.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdio>

using namespace standin;

namespace {

// Only the H100's figures were read from a card.
constexpr Card kCards[] = {
    {"Tesla T4", 75, 40, 1024, 16, 65536, 4 << 20, 1590000, 5001000, 256, u64{15} << 30},
    {"NVIDIA A100-SXM4-40GB", 80, 108, 2048, 32, 167936, 40 << 20, 1410000, 1215000, 5120,
     u64{39} << 30},
    {"NVIDIA A10", 86, 72, 1536, 16, 102400, 6 << 20, 1695000, 6251000, 384, u64{22} << 30},
    {"NVIDIA H100 80GB HBM3", 90, 132, 2048, 32, 233472, 50 << 20, 1980000, 2619000, 5120,
     85017493504}};

struct Description {
  CUresult code;
  const char* meaning;
};
#define ERROR(name, meaning) {CUDA_ERROR_##name, meaning}
constexpr Description kErrors[] = {
    {CUDA_SUCCESS, "no error"},
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "initialization error"),
    ERROR(DEINITIALIZED, "driver shutting down"),
    ERROR(NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ERROR(INVALID_IMAGE, "device kernel image is invalid"),
    ERROR(INVALID_CONTEXT, "invalid device context"),
    ERROR(NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    ERROR(INVALID_PTX, "a PTX JIT compilation failed"),
    ERROR(UNSUPPORTED_PTX_VERSION, "the provided PTX was compiled with an unsupported toolchain."),
    ERROR(INVALID_HANDLE, "invalid resource handle"),
    ERROR(NOT_FOUND, "named symbol not found"),
    ERROR(NOT_READY, "device not ready"),
    ERROR(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    ERROR(LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    ERROR(CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR(ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(INVALID_ADDRESS_SPACE, "operation not supported on global/shared address space"),
    ERROR(LAUNCH_FAILED, "unspecified launch failure"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "operation failed due to a previous error during capture"),
    ERROR(NOT_SUPPORTED, "operation not supported"),
    ERROR(UNKNOWN, "unknown error")};

// Plain data, so that it outlives the thread's destructors.
thread_local Context* stack[64];
thread_local int depth = 0;

Context& context_of(CUdevice device) {
  if (u64(device) >= driver.contexts.size()) fail(CUDA_ERROR_INVALID_DEVICE, "no device ", device);
  return driver.contexts[device];
}

Context& top() {
  if (depth == 0) fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return *stack[depth - 1];
}

void push(CUcontext handle) {
  require(handle && depth < 64, "the context is null, or 64 have been pushed");
  for (Context& context : driver.contexts) {
    if (handle == CUcontext(&context)) return void(stack[depth++] = &context);
  }
  fail(CUDA_ERROR_INVALID_CONTEXT, "not a context");
}

void check(const Context& context) {
  if (context.fault) fail(context.fault);
}

void drain(const Mark& mark) {
  for (Stream& stream = *mark.stream; stream.finished < mark.count && !stream.queue.empty();
       ++stream.finished) {
    const Stream::Task task = std::move(stream.queue.front());
    stream.queue.pop_front();
    for (const Mark& earlier : task.after) drain(earlier);
    try {
      if (task.work && !stream.context->fault) task.work();
    } catch (const Error& error) {
      report(error.message);
      stream.context->fault = error.code;
    }
  }
}

/// The legacy stream is not done until the blocking streams are.
Mark end_of(const StreamPointer& stream) {
  const auto pending = [&](const StreamPointer& other) {
    return other->kind == Stream::Kind::blocking && !other->queue.empty();
  };
  if (stream->kind == Stream::Kind::legacy && stream->queue.empty() &&
      std::ranges::any_of(stream->context->busy, pending)) {
    submit(stream, nullptr);
  }
  return {stream, stream->submitted};
}

struct Event {
  Context* context;
  Mark mark;
};

void record(const std::shared_ptr<Event>& event, const StreamPointer& stream) {
  if (event->context != stream->context) fail(CUDA_ERROR_INVALID_HANDLE, "the contexts differ");
  event->mark = submit(stream, [] {});
}

int attribute(const Card& card, CUdevice_attribute name) {
  // clang-format off
#define IS(name, value) case CU_DEVICE_ATTRIBUTE_##name: return value;
  switch (name) {
    IS(MAX_THREADS_PER_BLOCK, 1024) IS(WARP_SIZE, 32)
    IS(MAX_BLOCK_DIM_X, 1024) IS(MAX_BLOCK_DIM_Y, 1024) IS(MAX_BLOCK_DIM_Z, 64)
    IS(MAX_GRID_DIM_X, INT32_MAX) IS(MAX_GRID_DIM_Y, 65535) IS(MAX_GRID_DIM_Z, 65535)
    IS(MAX_REGISTERS_PER_BLOCK, 65536) IS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536)
    IS(TOTAL_CONSTANT_MEMORY, 65536) IS(MAX_PITCH, INT32_MAX) IS(TEXTURE_ALIGNMENT, 512)
    IS(INTEGRATED, 0) IS(COMPUTE_MODE, 0) IS(CAN_MAP_HOST_MEMORY, 1) IS(CONCURRENT_KERNELS, 1)
    IS(UNIFIED_ADDRESSING, 1) IS(MEMORY_POOLS_SUPPORTED, 1) IS(MAX_SHARED_MEMORY_PER_BLOCK, 49152)
    IS(COMPUTE_CAPABILITY_MAJOR, card.arch / 10) IS(COMPUTE_CAPABILITY_MINOR, card.arch % 10)
    IS(MULTIPROCESSOR_COUNT, card.processors) IS(L2_CACHE_SIZE, card.l2_size)
    IS(CLOCK_RATE, card.clock) IS(MEMORY_CLOCK_RATE, card.memory_clock)
    IS(GLOBAL_MEMORY_BUS_WIDTH, card.bus_width)
    IS(MAX_THREADS_PER_MULTIPROCESSOR, card.threads_per_processor)
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR, card.blocks_per_processor)
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, card.shared_per_processor)
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, card.shared_per_block())
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK, card.reserved_shared())
    default: fail(CUDA_ERROR_INVALID_VALUE, "the stand-in does not know attribute ", name);
  }
#undef IS
  // clang-format on
}

}  // namespace

void standin::report(const std::string& message) {
  if (setting("QUIET") != "1") std::fprintf(stderr, "cuda stand-in: %s\n", message.c_str());
}

CUresult standin::api(const char* name, const std::function<void()>& body) {
  const std::lock_guard lock(driver.mutex);
  try {
    if (!driver.card) fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    body();
    return CUDA_SUCCESS;
  } catch (const Error& error) {
    if (!error.message.empty()) report(text(name, ": ", error.message));
    return error.code;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

Context& standin::current() {
  check(top());
  return top();
}

StreamPointer standin::stream_of(CUstream handle) {
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  if (handle && handle != CU_STREAM_LEGACY && !per_thread) {
    const auto stream = from_handle<Stream>(handle);
    check(*stream->context);
    return stream;
  }
  StreamPointer& stream =
      current().defaults[per_thread ? std::this_thread::get_id() : std::thread::id()];
  if (!stream)
    stream.reset(new Stream{&top(), per_thread ? Stream::Kind::blocking : Stream::Kind::legacy});
  return stream;
}

Mark standin::submit(const StreamPointer& stream, std::function<void()> work,
                     std::vector<Mark> after) {
  if (stream->capture) {
    stream->capture->work.push_back(std::move(work));
    return {};
  }
  auto& busy = stream->context->busy;
  std::erase_if(busy, [&](const StreamPointer& s) { return s == stream || s->queue.empty(); });
  for (const StreamPointer& other : busy) {
    const auto [first, second] = std::minmax(stream->kind, other->kind);
    if (first == Stream::Kind::legacy && second == Stream::Kind::blocking)
      after.push_back({other, other->submitted});
  }
  busy.push_back(stream);
  stream->queue.push_back({std::move(after), std::move(work)});
  return {stream, ++stream->submitted};
}

void standin::finish(const Mark& mark) {
  if (!mark.stream) return;
  drain(mark);
  check(*mark.stream->context);
}

void standin::finish(Context& context) {
  for (auto s = context.busy.rbegin(); s != context.busy.rend(); ++s) drain({*s, (*s)->submitted});
  check(context);
}

CUresult cuGetErrorString(CUresult code, const char** meaning) {
  if (!meaning) return CUDA_ERROR_INVALID_VALUE;
  const auto* found = std::ranges::find(kErrors, code, &Description::code);
  *meaning = found == std::end(kErrors) ? nullptr : found->meaning;
  return *meaning ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = std::atoi(setting("VERSION", "13000").c_str());
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  const std::lock_guard lock(driver.mutex);
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (driver.forked) return CUDA_ERROR_NOT_INITIALIZED;
  if (driver.card) return CUDA_SUCCESS;
  const int count = std::atoi(setting("DEVICES", "1").c_str());
  if (count <= 0) return CUDA_ERROR_NO_DEVICE;
  for (const Card& card : kCards) {
    if (text("sm_", card.arch) == setting("ARCH", "sm_90")) driver.card = &card;
  }
  if (!driver.card) {
    report("CUDA_STANDIN_ARCH must be sm_75, sm_80, sm_86 or sm_90");
    return CUDA_ERROR_NO_DEVICE;
  }
  for (int device = 0; device < count; ++device) driver.contexts.push_back({device});
  pthread_atfork(nullptr, nullptr, [] { driver.card = nullptr, driver.forked = true; });
  return CUDA_SUCCESS;
}

// clang-format off
API(cuDeviceGetCount(int* count), out(count) = driver.contexts.size())
API(cuDeviceGet(CUdevice* device, int ordinal), out(device) = context_of(ordinal).device)
API(cuDeviceGetName(char* name, int size, CUdevice device),
    context_of(device), std::snprintf(&out(name), size, "%s", driver.card->name))
API(cuDeviceTotalMem(size_t* size, CUdevice device),
    context_of(device), out(size) = driver.card->memory)
API(cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device),
    context_of(device), out(value) = attribute(*driver.card, name))

API(cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device),
    out(context) = CUcontext(&context_of(device)))
API(cuCtxPushCurrent(CUcontext context), push(context))
API(cuCtxPopCurrent(CUcontext* context),
    top(), --depth;
    if (context) *context = CUcontext(stack[depth]))
API(cuCtxGetCurrent(CUcontext* context), out(context) = depth ? CUcontext(&top()) : nullptr)
API(cuCtxSynchronize(), finish(current()))

API(cuStreamCreate(CUstream* stream, unsigned flags),
    require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    const auto kind = flags ? Stream::Kind::independent : Stream::Kind::blocking;
    make_handle(stream, StreamPointer(new Stream{&current(), kind})))
API(cuStreamSynchronize(CUstream stream), forbid_during_capture(),
    finish(end_of(not_captured(stream_of(stream)))))
API(cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status),
    out(status) = stream_of(stream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE)
API(cuStreamWaitEvent(CUstream stream, CUevent event, unsigned),
    const StreamPointer waiter = stream_of(stream);
    const Mark mark = from_handle<Event>(event)->mark;
    if (mark.stream) submit(waiter, nullptr, {mark}))

API(cuEventCreate(CUevent* event, unsigned flags),
    require(flags < 8, "unknown flags");
    make_handle(event, std::make_shared<Event>(&current())))
API(cuEventRecord(CUevent event, CUstream s), record(from_handle<Event>(event), stream_of(s)))
// clang-format on
