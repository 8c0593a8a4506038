#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace kiln::x86 {

/// A private copy of some bytes that can be run and never written. A forked child keeps its own.
class Pages {
 public:
  /// Throws `ir::Error`: of the kind `target` if the system forbids executable memory.
  explicit Pages(std::span<const std::uint8_t> bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(start_); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  void* start_ = nullptr;
  std::size_t size_;
};

}  // namespace kiln::x86
