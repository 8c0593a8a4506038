#include <fmt/core.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <kiln/kernel.hpp>
#include <kiln/process.hpp>
#include <new>

#include "jit/api/c_arguments.hpp"
#include "jit/run/stop.hpp"

struct kiln_kernel {
  kiln::Kernel kernel;
};

struct kiln_prepared {
  kiln::Prepared prepared;
};

namespace {

using kiln::Error;
using kiln::Status;
using kiln::detail::CArguments;
using kiln::detail::read_struct;

// clang-format off
kiln_status to_c(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::syntax:   return KILN_ERROR_SYNTAX;
    case Error::Kind::type:     return KILN_ERROR_TYPE;
    case Error::Kind::value:    return KILN_ERROR_VALUE;
    case Error::Kind::index:    return KILN_ERROR_INDEX;
    case Error::Kind::limit:    return KILN_ERROR_LIMIT;
    case Error::Kind::target:   return KILN_ERROR_TARGET;
    case Error::Kind::memory:   return KILN_ERROR_MEMORY;
    case Error::Kind::stopped:  return KILN_ERROR_STOPPED;
    case Error::Kind::internal: break;
  }
  return KILN_ERROR_INTERNAL;
}

kiln_status to_c(Status status) {
  switch (status) {
    case Status::ok:                  return KILN_OK;
    case Status::mismatch:            return KILN_ERROR_MISMATCH;
    case Status::overlap:             return KILN_ERROR_OVERLAP;
    case Status::small_workspace:     return KILN_ERROR_WORKSPACE;
    case Status::no_such_part:        return KILN_ERROR_PART;
    case Status::number_out_of_range: return KILN_ERROR_VALUE;
    case Status::index_out_of_range:  return KILN_ERROR_INDEX;
    case Status::stopped:             return KILN_ERROR_STOPPED;
    case Status::device_failed:       return KILN_ERROR_TARGET;
  }
  return KILN_ERROR_INTERNAL;
}
// clang-format on

const std::atomic<bool>& flag_at(const volatile std::uint8_t* stop) {
  if (stop == nullptr) return kiln::detail::kNeverStop;
  return *reinterpret_cast<const std::atomic<bool>*>(const_cast<const std::uint8_t*>(stop));
}

/// Of a fixed size, so that reporting a failed allocation needs no other.
constinit thread_local std::array<char, 1024> last_error{};

kiln_status fail(kiln_status status, std::string_view message) {
  std::size_t length = std::min(message.size(), last_error.size() - 1);
  const auto continues_a_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (length > 0 && length < message.size() && continues_a_character(message[length])) --length;
  last_error[message.copy(last_error.data(), length)] = '\0';
  return status;
}

template <class Body>
kiln_status guarded(const Body& body) noexcept {
  try {
    body();
    return KILN_OK;
  } catch (const Error& error) {
    return fail(to_c(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(KILN_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(KILN_ERROR_INTERNAL, error.what());
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(Error::Kind::value, fmt::format("{} is null", name));
  return *pointer;
}

/// How much of the caller's struct this release knows.
template <class Struct>
std::size_t known_size(const Struct* theirs, const char* name) {
  if (required(theirs, name).size < sizeof(theirs->size)) {
    throw Error(Error::Kind::value, fmt::format("{} does not have its size field set", name));
  }
  return std::min<std::size_t>(theirs->size, sizeof(Struct));
}

template <class Struct>
void write_struct(Struct ours, Struct* theirs, const char* name) {
  const std::size_t size = known_size(theirs, name);
  ours.size = theirs->size;
  std::memcpy(theirs, &ours, size);
}

/// Calls `use(kernel, arguments)` with their C++ forms.
template <class Use>
kiln_status with_arguments(const kiln_kernel* kernel, const kiln_argument* arguments,
                           std::size_t count, const Use& use) noexcept {
  return guarded([&] {
    const CArguments converted(arguments, count);
    if (const auto& problem = converted.problem(); problem.kind) {
      throw Error(*problem.kind, fmt::format("argument {} {}", problem.argument, problem.what));
    }
    use(required(kernel, "kernel").kernel, converted.list());
  });
}

kiln::Options options_from(const kiln_options* theirs) {
  kiln::Options options;
  if (theirs == nullptr) return options;
  const auto ours = read_struct<kiln_options>(theirs, known_size(theirs, "options"));
  options.threads = ours.threads;
  options.offload = ours.offload != 0;
  if (ours.target != nullptr) options.target = kiln::parse_target(ours.target);
  if (ours.accuracy != nullptr) options.accuracy = kiln::parse_accuracy(ours.accuracy);
  return options;
}

template <class Arguments>
kiln_status run(const kiln_prepared* prepared, Arguments arguments, void* workspace,
                std::size_t workspace_bytes, const kiln_part* part,
                const volatile std::uint8_t* stop) noexcept {
  if (prepared == nullptr) return KILN_ERROR_VALUE;
  if (workspace == nullptr) return KILN_ERROR_WORKSPACE;
  const std::span memory(static_cast<std::byte*>(workspace), workspace_bytes);
  if (part == nullptr) {
    return stop == nullptr ? to_c(prepared->prepared.run(arguments, memory)) : KILN_ERROR_PART;
  }
  const auto ours = read_struct<kiln_part>(part, part->size);
  return to_c(prepared->prepared.run(arguments, memory, {ours.stage, ours.index, ours.count},
                                     flag_at(stop)));
}

}  // namespace

const char* kiln_status_message(kiln_status status) {
  switch (status) {
    case KILN_OK:
      return "success";
    case KILN_ERROR_SYNTAX:
      return "the kernel's text does not parse";
    case KILN_ERROR_TYPE:
      return "an element type, or the number of arguments, does not suit";
    case KILN_ERROR_VALUE:
      return "a shape, stride, number, pointer or option does not suit";
    case KILN_ERROR_INDEX:
      return "an index or an axis is out of range";
    case KILN_ERROR_LIMIT:
      return "the kernel or an array is past one of kiln's limits";
    case KILN_ERROR_TARGET:
      return "this process cannot run the target";
    case KILN_ERROR_MEMORY:
      return "out of memory";
    case KILN_ERROR_INTERNAL:
      return "an internal error in kiln";
    case KILN_ERROR_MISMATCH:
      return kiln::describe(Status::mismatch);
    case KILN_ERROR_OVERLAP:
      return kiln::describe(Status::overlap);
    case KILN_ERROR_WORKSPACE:
      return kiln::describe(Status::small_workspace);
    case KILN_ERROR_PART:
      return kiln::describe(Status::no_such_part);
    case KILN_ERROR_STOPPED:
      return kiln::describe(Status::stopped);
  }
  return "unknown status";
}

const char* kiln_last_error() { return last_error.data(); }

const char* kiln_version() { return KILN_VERSION; }

kiln_status kiln_compile(const char* text, const kiln_options* options, kiln_kernel** kernel) {
  return guarded([&] {
    required(kernel, "kernel") = nullptr;
    *kernel = new kiln_kernel{kiln::compile(&required(text, "text"), options_from(options))};
  });
}

void kiln_kernel_free(kiln_kernel* kernel) { delete kernel; }

size_t kiln_input_count(const kiln_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.input_names().size() : 0;
}

const char* kiln_input_name(const kiln_kernel* kernel, size_t index) {
  return index < kiln_input_count(kernel) ? kernel->kernel.input_names()[index].c_str() : nullptr;
}

kiln_status kiln_result_count(const kiln_kernel* kernel, const kiln_argument* inputs, size_t count,
                              size_t* results) {
  return with_arguments(kernel, inputs, count, [&](const kiln::Kernel& self, auto list) {
    required(results, "results") = self.results(list).size();
  });
}

kiln_status kiln_describe_result(const kiln_kernel* kernel, const kiln_argument* inputs,
                                 size_t count, size_t index, kiln_result* result) {
  return with_arguments(kernel, inputs, count, [&](const kiln::Kernel& self, auto list) {
    const std::vector<kiln::View> views = self.results(list);
    if (index >= views.size()) {
      throw Error(Error::Kind::index,
                  fmt::format("there is no result {}: the kernel has {}", index, views.size()));
    }
    const kiln::View& view = views[index];
    const std::int64_t element = kiln::size_of(view.type());
    kiln_result ours{};
    ours.ndim = static_cast<std::int32_t>(view.rank());
    ours.dtype = kiln::detail::to_dlpack(view.type());
    ours.bytes = view.size() * element;
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      ours.shape[axis] = view.shape()[axis];
      ours.strides[axis] = view.byte_strides()[axis] / element;
    }
    write_struct(ours, result, "result");
  });
}

kiln_status kiln_call(const kiln_kernel* kernel, const kiln_argument* arguments, size_t count) {
  return with_arguments(kernel, arguments, count,
                        [](const kiln::Kernel& self, auto list) { self.call(list); });
}

kiln_status kiln_call_until(const kiln_kernel* kernel, const kiln_argument* arguments, size_t count,
                            const volatile uint8_t* stop) {
  return with_arguments(kernel, arguments, count, [&](const kiln::Kernel& self, auto list) {
    self.call(list, flag_at(stop));
  });
}

kiln_status kiln_prepare(const kiln_kernel* kernel, const kiln_argument* arguments, size_t count,
                         kiln_prepared** prepared) {
  if (prepared != nullptr) *prepared = nullptr;
  return with_arguments(kernel, arguments, count, [&](const kiln::Kernel& self, auto list) {
    kiln_prepared*& place = required(prepared, "prepared");
    place = new kiln_prepared{self.prepare(list)};
  });
}

void kiln_prepared_free(kiln_prepared* prepared) { delete prepared; }

int kiln_stage_count(const kiln_prepared* prepared) {
  return prepared != nullptr ? prepared->prepared.stages() : 0;
}

size_t kiln_workspace_bytes(const kiln_prepared* prepared, int parts) {
  return prepared != nullptr ? prepared->prepared.workspace_bytes(parts) : 0;
}

kiln_status kiln_run(const kiln_prepared* prepared, const void* const* data, size_t count,
                     void* workspace, size_t workspace_bytes, const kiln_part* part) {
  return kiln_run_until(prepared, data, count, workspace, workspace_bytes, part, nullptr);
}

kiln_status kiln_run_until(const kiln_prepared* prepared, const void* const* data, size_t count,
                           void* workspace, size_t workspace_bytes, const kiln_part* part,
                           const volatile uint8_t* stop) {
  if (data == nullptr) return KILN_ERROR_MISMATCH;
  return run(prepared, std::span(data, count), workspace, workspace_bytes, part, stop);
}

kiln_status kiln_run_tensors(const kiln_prepared* prepared, const kiln_argument* arguments,
                             size_t count, void* workspace, size_t workspace_bytes,
                             const kiln_part* part) {
  return kiln_run_tensors_until(prepared, arguments, count, workspace, workspace_bytes, part,
                                nullptr);
}

kiln_status kiln_run_tensors_until(const kiln_prepared* prepared, const kiln_argument* arguments,
                                   size_t count, void* workspace, size_t workspace_bytes,
                                   const kiln_part* part, const volatile uint8_t* stop) {
  const CArguments converted(arguments, count);
  if (const auto kind = converted.problem().kind) return to_c(*kind);
  return run(prepared, converted.list(), workspace, workspace_bytes, part, stop);
}

kiln_status kiln_get_cache_statistics(kiln_cache_statistics* statistics) {
  return guarded([&] {
    const kiln::CacheStatistics now = kiln::cache_statistics();
    write_struct({0, now.budget_bytes, now.bytes, now.kernels, now.compiles, now.evictions},
                 statistics, "statistics");
  });
}

void kiln_set_cache_budget(size_t bytes) { kiln::set_cache_budget(bytes); }
