#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace kiln::detail {

inline constexpr std::size_t kAlignment = 64;

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + kAlignment - 1) & ~(kAlignment - 1);
}

/// One block of aligned memory, reused from call to call.
class Arena {
 public:
  /// At least `bytes`, with unspecified contents, until the next `reserve` or `trim`.
  std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity_) grow(bytes);
    const auto address = reinterpret_cast<std::uintptr_t>(block_.get());
    return block_.get() + (aligned(address) - address);
  }

  /// Frees a block that is too large to keep. Next to the work that needed it, that costs little.
  void trim() {
    if (capacity_ > kKeptBytes) release();
  }

 private:
  static constexpr std::size_t kKeptBytes = std::size_t{16} << 20;

  struct Free {
    void operator()(std::byte* block) const { operator delete(block); }
  };

  [[gnu::cold]] void grow(std::size_t bytes) {
    if (bytes > PTRDIFF_MAX - kAlignment) throw std::bad_alloc();
    // Room to spare, or a length that grows by one on each call would allocate on each call.
    const std::size_t capacity = bytes < kKeptBytes / 2 ? bytes + bytes / 2 : bytes;
    release();
    // glibc's aligned blocks leave scraps, which move the next one onto pages that are not warm.
    block_.reset(static_cast<std::byte*>(operator new(capacity + kAlignment - 1)));
    capacity_ = capacity;
  }

  void release() {
    block_.reset();
    capacity_ = 0;
  }

  std::unique_ptr<std::byte, Free> block_;
  std::size_t capacity_ = 0;
};

}  // namespace kiln::detail
