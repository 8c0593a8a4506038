#include "backends/cuda/module.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/error.hpp"
#include "ir/index/quantities.hpp"

namespace kiln::cuda {
namespace {

constexpr std::int64_t kMostBlocks = INT32_MAX;

}  // namespace

/// The driver's handle, which outlives its `Module` in a list that needs no lock.
struct Module::Loaded {
  const Device& device;
  Handle module = nullptr;
  Loaded* next = nullptr;

  static void retire(std::unique_ptr<Loaded> loaded) noexcept {
    Loaded* const first = loaded.release();
    first->next = retired.load();
    while (!retired.compare_exchange_weak(first->next, first)) {
    }
  }

  static void unload_retired() noexcept {
    for (Loaded* next = retired.exchange(nullptr); next != nullptr;) {
      const std::unique_ptr<Loaded> loaded(std::exchange(next, next->next));
      const Visit visit(loaded->device);
      if (visit.result() == kSuccess) api().unload_module(loaded->module);
    }
  }

  static inline constinit std::atomic<Loaded*> retired = nullptr;
};

Module::Module(const Device& device, Ptx ptx, Stream stream)
    : device_(device),
      entries_(std::move(ptx.entries)),
      functions_(entries_.size()),
      loaded_(std::make_unique<Loaded>(Loaded{device})),
      footprint_bytes_(sizeof(Module) + ptx.text.size()),
      can_fail_(std::ranges::any_of(entries_, &Entry::can_fail)) {
  for (const Entry& entry : entries_) {
    if (Entry::kFixedParameters + entry.arguments.size() <= Entry::kMostParameters) continue;
    throw ir::Error(ir::Error::Kind::limit,
                    "the kernel has more arrays, numbers and dynamic sizes than a launch on a GPU "
                    "can take: split it in two");
  }
  const Visit visit(device);
  visit.check();
  if (!is_capturing(stream)) Loaded::unload_retired();
  check(api().load_module(&loaded_->module, ptx.text.c_str()), "load the kernel");
  for (std::size_t stage = 0; stage < entries_.size(); ++stage) {
    const Result found =
        api().function(&functions_[stage], loaded_->module, entries_[stage].name.c_str());
    if (found != kSuccess) Loaded::retire(std::move(loaded_));
    check(found, "load the kernel");
  }
}

Module::~Module() {
  if (!is_captured_.load(std::memory_order_relaxed)) Loaded::retire(std::move(loaded_));
}

Result Module::launch(std::size_t stage, const std::int64_t* arguments, std::int64_t tasks,
                      const Scratch& scratch, Stream stream) const noexcept {
  const Entry& entry = entries_[stage];
  std::int64_t first = 0;
  std::int64_t end = 0;
  // NOLINTNEXTLINE(*-member-init): few are used.
  std::array<const void*, Entry::kMostParameters> parameters;
  const std::array<const void*, Entry::kFixedParameters> fixed = {&first, &end, &scratch.address,
                                                                  &scratch.bytes_a_task};
  const void** next = std::copy(fixed.begin(), fixed.end(), parameters.data());
  for (const int place : entry.arguments) *next++ = &arguments[place];

  std::int64_t batch = kMostBlocks * entry.tasks_a_block;
  if (entry.uses_scratch && scratch.bytes_a_task > 0) {
    batch = std::min(batch, scratch.bytes / scratch.bytes_a_task);
  }
  for (; first < tasks; first = end) {
    end = first + std::min(batch, tasks - first);
    const auto blocks = static_cast<unsigned>(ir::divide_up(end - first, entry.tasks_a_block));
    const Result result = api().launch(functions_[stage], blocks, 1, 1, entry.threads, 1, 1, 0,
                                       stream, const_cast<void**>(parameters.data()), nullptr);
    if (result != kSuccess) return result;
  }
  return kSuccess;
}

}  // namespace kiln::cuda
