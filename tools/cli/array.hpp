#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <kiln/view.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace kiln::cli {

using Extents = std::vector<std::int64_t>;

/// An array's type, shape and strides, with no elements behind them.
struct Layout {
  DType type = DType::f32;
  Extents shape;
  Extents strides;  ///< In elements.

  enum class Order : std::uint8_t { c, fortran };
  static Layout packed(DType type, const Extents& shape, Order order = Order::c);
  static Layout of(const View& view);

  /// The size of the elements, counting once those that a stride of 0 repeats.
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] View view(void* first_element) const;
  /// As in "f32 3x4".
  [[nodiscard]] std::string describe() const;
};

/// An array that owns its elements.
class Array {
 public:
  /// Leaves the elements unset.
  explicit Array(Layout layout);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] View view() const { return layout_.view(first_element_); }
  /// From the lowest element to the end of the highest.
  [[nodiscard]] std::span<std::byte> memory() const { return {memory_.get(), size_}; }

  /// Floats in [-1, 1), integers in [0, 100) and fair bools; the same on every machine.
  void fill(std::uint64_t seed);

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Layout layout_;
  std::size_t size_ = 0;
  std::unique_ptr<std::byte, Free> memory_;
  std::byte* first_element_ = nullptr;
};

/// Nested brackets, as NumPy prints them: a long array shows only the ends of each axis.
std::string to_text(const Array& array);

}  // namespace kiln::cli
