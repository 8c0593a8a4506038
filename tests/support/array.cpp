#include "tests/support/array.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <numeric>

namespace kiln::test {
namespace {

constexpr int kCanary = 0xA5;

Ints packed_byte_strides(const Tensor& tensor) {
  Ints strides = packed_strides(tensor.shape);
  for (std::int64_t& stride : strides) stride *= size_of(tensor.type);
  return strides;
}

}  // namespace

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoll(text);
}

Ints seeds(std::int64_t usual_count) {
  return offsets({setting("KILN_TEST_PROGRAMS", usual_count)}, {1}, setting("KILN_TEST_SEED", 1));
}

std::string_view emulator() {
  const char* name = std::getenv("KILN_TEST_EMULATOR");
  return name == nullptr ? "" : name;
}

Ints byte_strides(Layout layout, const Ints& shape, DType type, Random& random) {
  const auto chosen = [&](Layout kind, std::int64_t odds) {
    return layout == kind || (layout == Layout::random && random.one_in(odds));
  };
  Ints order(shape.size());  // From the innermost axis out.
  std::iota(order.rbegin(), order.rend(), 0);
  if (layout == Layout::fortran) std::ranges::reverse(order);
  if (layout == Layout::permuted && !order.empty()) std::ranges::rotate(order, order.begin() + 1);
  if (layout == Layout::random && random.one_in(2)) order = random.permutation(order.size());

  std::int64_t stride = size_of(type) + (chosen(Layout::record, 10) ? 1 : 0);
  if (chosen(Layout::step2, 8)) stride *= layout == Layout::random ? random.between(2, 5) : 2;
  if (chosen(Layout::step7, 20)) stride *= 7;
  Ints strides(shape.size());
  for (const std::int64_t axis : order) {
    strides.begin()[axis] = chosen(Layout::reversed, 8) ? -stride : stride;
    stride *= std::max<std::int64_t>(shape.begin()[axis], 1) + (chosen(Layout::padded, 6) ? 3 : 0);
  }
  return strides;
}

Array::Array(DType type, const Ints& shape, const Ints& strides, Touches touches)
    : type_(type), shape_(shape), strides_(strides) {
  std::int64_t low = 0;
  std::int64_t high = 0;
  if (count_of(shape) > 0) {
    high = size_of(type);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      (strides[axis] < 0 ? low : high) += (shape[axis] - 1) * strides[axis];
    }
  }
  static const std::int64_t slack = setting("KILN_TEST_GUARD_SLACK", emulator() == "qemu" ? 32 : 0);
  static const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto usable = static_cast<std::size_t>((((high - low + (2 * slack)) / page) + 1) * page);
  const std::size_t size = usable + static_cast<std::size_t>(2 * page);
  void* memory = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(static_cast<std::byte*>(memory), [size](std::byte* at) { munmap(at, size); });
  usable_ = {mapping_.get() + page, usable};
  if (mprotect(usable_.data(), usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(usable_.data(), kCanary, usable);
  origin_ = touches == Touches::start ? usable_.data() + slack - low
                                      : usable_.data() + usable - slack - high;
}

Array::Array(const Tensor& tensor) : Array(tensor.type, tensor.shape, packed_byte_strides(tensor)) {
  write(tensor);
}

void Array::write(const Tensor& tensor) const {
  for (std::size_t at = 0; const std::int64_t offset : offsets(shape_, strides_)) {
    store(origin_ + offset, type_, tensor.values[at++]);
  }
}

Tensor Array::read() const {
  Tensor tensor = filled(type_, shape_, 0);
  for (std::size_t at = 0; const std::int64_t offset : offsets(shape_, strides_)) {
    tensor.values[at++] = load(origin_ + offset, type_);
  }
  return tensor;
}

bool Array::gaps_are_untouched() const {
  std::vector<std::byte> erased(usable_.begin(), usable_.end());
  for (const std::int64_t offset : offsets(shape_, strides_, origin_ - usable_.data())) {
    std::memset(erased.data() + offset, kCanary, static_cast<std::size_t>(size_of(type_)));
  }
  // Each byte equals the next.
  return erased[0] == std::byte{kCanary} &&
         std::memcmp(erased.data(), erased.data() + 1, erased.size() - 1) == 0;
}

}  // namespace kiln::test
