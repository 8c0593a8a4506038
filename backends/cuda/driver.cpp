#include "backends/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>

#include <array>
#include <cstdint>
#include <memory>

#include "ir/error.hpp"

namespace kiln::cuda {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";
/// CUDA 11.2 brought allocation in a stream's order.
constexpr int kOldestVersion = 11020;
/// What the PTX names as its target.
constexpr int kOldestCapability = 75;
/// Up to this, the pool keeps freed memory. By default it returns all of it at each wait, and the
/// next call pays 100 us to get it back.
constexpr std::uint64_t kKeptBytes = std::uint64_t{256} << 20;

constexpr const char* kForked =
    "this process was forked from one that had used CUDA, which does not survive a fork: start it "
    "with spawn, or fork before the first use of a GPU";

struct Slot {
  Card card;
  int handle = 0;
  std::string obstacle;
  Device device;  ///< Without a context until it is opened.
};

struct Driver {
  std::string obstacle;
  std::vector<Slot> slots;
};

constinit Api functions;
/// Never destroyed, since static kernels may outlive this file's statics.
constinit Driver* loaded = nullptr;
constinit bool was_forked = false;

std::string meaning_of(Result result) {
  const char* meaning = nullptr;
  if (functions.describe_error(result, &meaning) != kSuccess) meaning = "unknown error";
  return fmt::format("{} (CUDA error {})", meaning, result);
}

/// Gives the name of a needed entry point that the library lacks, or null.
const char* find_functions(void* library) {
  const char* missing = nullptr;
  const auto find = [&](const char* symbol) {
    void* const address = dlsym(library, symbol);
    if (address == nullptr) missing = symbol;
    return address;
  };
#define KILN_FIND(name, symbol, ...) \
  functions.name = reinterpret_cast<decltype(Api::name)>(find(#symbol));
  KILN_CUDA_SETTINGS(KILN_FIND)
  missing = nullptr;
  KILN_CUDA_FUNCTIONS(KILN_FIND)
#undef KILN_FIND
  return missing;
}

/// Gives what is in the way, or nothing.
std::string start() {
  void* const library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fmt::format("NVIDIA's driver cannot be loaded: {}", dlerror());
  const char* const missing = find_functions(library);
  int version = 0;
  if (functions.version != nullptr && functions.version(&version) == kSuccess &&
      version < kOldestVersion) {
    return fmt::format("NVIDIA's driver is for CUDA {}.{}, and kiln needs 11.2 or later: update it",
                       version / 1000, version % 1000 / 10);
  }
  if (missing != nullptr) return fmt::format("{} lacks {}: update the driver", kLibrary, missing);

  const Result result = functions.init(0);
  if (result == kNoDevice) return "NVIDIA's driver finds no card";
  if (result != kSuccess) {
    // Another library may have used the driver before a fork, which kiln did not see.
    return fmt::format("NVIDIA's driver does not start: {}{}", meaning_of(result),
                       result == kNotInitialized ? fmt::format("; perhaps {}", kForked) : "");
  }
  pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  return {};
}

Slot slot_for(int number) {
  constexpr const char* kAction = "describe a card";
  Slot slot;
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  check(functions.device(&slot.handle, number), kAction);
  check(functions.device_name(name.data(), name.size() - 1, slot.handle), kAction);
  check(functions.device_bytes(&slot.card.bytes, slot.handle), kAction);
  check(functions.device_attribute(&major, kCapabilityMajor, slot.handle), kAction);
  check(functions.device_attribute(&minor, kCapabilityMinor, slot.handle), kAction);
  slot.card.name = name.data();
  slot.card.capability = 10 * major + minor;
  slot.device.number = number;
  if (slot.card.capability < kOldestCapability) {
    slot.obstacle = fmt::format("device {} ({}) is sm_{}, and kiln needs sm_{} or later", number,
                                slot.card.name, slot.card.capability, kOldestCapability);
  }
  return slot;
}

/// Why no device can be used, or empty.
std::string_view load() {
  if (was_forked) return kForked;
  if (loaded != nullptr) return loaded->obstacle;
  auto driver = std::make_unique<Driver>(Driver{start(), {}});
  try {
    int count = 0;
    if (driver->obstacle.empty()) check(functions.device_count(&count), "count the cards");
    for (int number = 0; number < count; ++number) driver->slots.push_back(slot_for(number));
  } catch (const ir::Error& error) {
    driver->obstacle = error.what();
  }
  if (driver->obstacle.empty() && driver->slots.empty()) driver->obstacle = "there is no card";
  loaded = driver.release();
  return loaded->obstacle;
}

[[noreturn]] void refuse(std::string_view obstacle) {
  throw ir::Error(ir::Error::Kind::target, fmt::format("cannot run the cuda target: {}", obstacle));
}

void exchange_capture_mode(int& mode) {
  if (functions.exchange_capture_mode != nullptr) functions.exchange_capture_mode(&mode);
}

/// The pool is the whole process's, so a higher threshold of another library's stays.
void keep_freed_memory(int device) {
  if (functions.default_pool == nullptr || functions.pool_attribute == nullptr ||
      functions.set_pool_attribute == nullptr) {
    return;
  }
  constexpr const char* kAction = "set up the device's pool of memory";
  Handle pool = nullptr;
  std::uint64_t threshold = 0;
  check(functions.default_pool(&pool, device), kAction);
  check(functions.pool_attribute(pool, kReleaseThreshold, &threshold), kAction);
  if (threshold >= kKeptBytes) return;
  threshold = kKeptBytes;
  check(functions.set_pool_attribute(pool, kReleaseThreshold, &threshold), kAction);
}

}  // namespace

std::string_view why_unusable() {
  const std::string_view obstacle = load();
  return obstacle.empty() ? loaded->slots.front().obstacle : obstacle;
}

std::vector<Card> cards() {
  std::vector<Card> all;
  if (!load().empty()) return all;
  for (const Slot& slot : loaded->slots) all.push_back(slot.card);
  return all;
}

const Device& open(int number) {
  if (const std::string_view obstacle = load(); !obstacle.empty()) refuse(obstacle);
  if (number >= std::ssize(loaded->slots)) {
    refuse(fmt::format("there is no device {}, since the driver finds only {}", number,
                       loaded->slots.size()));
  }
  Slot& slot = loaded->slots[number];
  if (!slot.obstacle.empty()) refuse(slot.obstacle);
  if (slot.device.context == nullptr) {
    Device device = slot.device;
    check(functions.retain_context(&device.context, slot.handle), "open the device");
    const Visit visit(device);
    visit.check();
    keep_freed_memory(slot.handle);
    slot.device = device;
  }
  return slot.device;
}

const Api& api() noexcept { return functions; }

void check(Result result, const char* action) {
  if (result == kSuccess) return;
  if (was_forked) refuse(kForked);
  throw ir::Error(result == kOutOfMemory ? ir::Error::Kind::memory : ir::Error::Kind::target,
                  fmt::format("the GPU's driver could not {}: {}", action, meaning_of(result)));
}

Visit::Visit(const Device& device) noexcept
    : result_(was_forked ? kNotInitialized : functions.push_context(device.context)) {
  if (result_ == kSuccess) exchange_capture_mode(capture_mode_);
}

Visit::~Visit() {
  if (result_ != kSuccess) return;
  Handle popped = nullptr;
  exchange_capture_mode(capture_mode_);
  functions.pop_context(&popped);
}

bool is_capturing(Stream stream) noexcept {
  int status = 0;
  return functions.is_capturing(stream, &status) == kSuccess && status != 0;
}

bool holds(const Device& device, Address address, Stream stream) noexcept {
  int owner = -1;
  if (functions.pointer_attribute(&owner, kPointerDevice, address) == kSuccess) {
    return owner == device.number;
  }
  return is_capturing(stream);  // A graph's own memory may not exist until the graph runs.
}

StreamMemory::StreamMemory(std::size_t bytes, Stream stream) : stream_(stream) {
  if (bytes == 0) return;
  const Result result = functions.allocate_in_order(&address_, bytes, stream);
  if (result != kSuccess) check(result, fmt::format("allocate {} bytes", bytes).c_str());
}

StreamMemory::~StreamMemory() {
  if (address_ != 0) functions.free_in_order(address_, stream_);
}

}  // namespace kiln::cuda
