// Devices, their primary contexts, and streams, whose work waits until something needs it done.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "memory.hpp"

namespace standin {

struct Card {
  const char* name;
  int arch, processors, threads_per_processor, blocks_per_processor, shared_per_processor;
  int l2_size, clock, memory_clock, bus_width;
  u64 memory;

  int reserved_shared() const { return arch >= 80 ? 1024 : 0; }
  int shared_per_block() const { return shared_per_processor - reserved_shared(); }
};

struct Stream;
using StreamPointer = std::shared_ptr<Stream>;

/// The point in a stream after its first `count` tasks.
struct Mark {
  StreamPointer stream;
  u64 count = 0;
};

struct Context {
  int device = 0;
  CUresult fault = CUDA_SUCCESS;  ///< Once set, it fails every later call.
  u64 release_threshold = 0;
  std::vector<StreamPointer> busy;  ///< Those that may have work, the latest used last.
  std::map<std::thread::id, StreamPointer> defaults;  ///< The legacy stream is no thread's.
};

/// The work that a stream was given during a capture.
struct Graph {
  std::vector<std::function<void()>> work;
  bool spoiled = false;
};

struct Stream {
  struct Task {
    std::vector<Mark> after;
    std::function<void()> work;
  };
  Context* context;
  enum class Kind { legacy, blocking, independent } kind;
  std::deque<Task> queue;
  u64 submitted = 0, finished = 0;
  std::shared_ptr<Graph> capture;  ///< Null unless it is being captured.
};

/// Everything behind the entry points.
struct Driver {
  std::recursive_mutex mutex;
  const Card* card = nullptr;  ///< Null before cuInit.
  bool forked = false;         ///< After cuInit, so that nothing works any more.
  std::deque<Context> contexts;
  struct Object {
    const std::type_info* type;
    std::shared_ptr<void> pointer;
  };
  std::map<const void*, Object> objects;  ///< By handle. Handles are never reused.
  u64 handles = 0;
};
inline Driver& driver = *new Driver;  // Never destroyed: other destructors may call the driver.

void report(const std::string& message);

/// Defines an entry point. Its statements run under the lock, and fail by throwing an `Error`.
#define API(signature, ...)                     \
  CUresult signature {                          \
    return api(__func__, [&] { __VA_ARGS__; }); \
  }
CUresult api(const char* name, const std::function<void()>& body);

void require(bool condition, const auto&... why) {
  if (!condition) fail(CUDA_ERROR_INVALID_VALUE, why...);
}

template <class T>
T& out(T* pointer) {
  require(pointer, "a null pointer");
  return *pointer;
}

template <class Handle, class T>
void make_handle(Handle* handle, std::shared_ptr<T> object) {
  out(handle) = reinterpret_cast<Handle>(++driver.handles * 16);
  driver.objects[*handle] = {&typeid(T), object};
}

template <class T>
std::shared_ptr<T> from_handle(const void* handle) {
  const auto found = driver.objects.find(handle);
  if (found == driver.objects.end() || *found->second.type != typeid(T)) {
    fail(CUDA_ERROR_INVALID_HANDLE, "a handle is null, destroyed or of another kind");
  }
  return std::static_pointer_cast<T>(found->second.pointer);
}

/// The calling thread's context, which must exist and have had no fault.
Context& current();
StreamPointer stream_of(CUstream handle);

/// Fails and spoils every capture in progress, unless this thread's mode of capture is relaxed.
void forbid_during_capture();
/// Fails and spoils the stream's own capture, if it has one.
const StreamPointer& not_captured(const StreamPointer& stream);

Mark submit(const StreamPointer& stream, std::function<void()> work, std::vector<Mark> after = {});

/// Runs the work that a mark depends on, and no other.
void finish(const Mark& mark);

/// Runs all the work, the latest first where nothing orders it.
void finish(Context& context);

}  // namespace standin
