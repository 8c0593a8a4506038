#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>
#include <memory>
#include <span>
#include <string_view>

#include "tests/support/tensor.hpp"

namespace kiln::test {

/// The kinds of stride that arrays come with.
enum class Layout : std::uint8_t {
  c,
  fortran,
  permuted,  ///< The last axis is the outermost.
  padded,
  step2,
  step7,
  reversed,
  record,  ///< A field of packed records, one byte longer than the element.
  random,
};

inline constexpr std::array kLayouts = {Layout::c,        Layout::fortran, Layout::permuted,
                                        Layout::padded,   Layout::step2,   Layout::step7,
                                        Layout::reversed, Layout::record};

Ints byte_strides(Layout layout, const Ints& shape, DType type, Random& random);

/// Memory for a tensor, between two pages that fault. One end of the array touches its page, unless
/// an emulator that reads too far needs some slack (`KILN_TEST_GUARD_SLACK`, in bytes).
class Array {
 public:
  enum class Touches : std::uint8_t { start, end };

  Array(DType type, const Ints& shape, const Ints& strides, Touches touches = Touches::end);
  /// Packed, in C order.
  explicit Array(const Tensor& tensor);

  [[nodiscard]] View view() const { return {origin_, type_, shape_, strides_}; }
  [[nodiscard]] std::byte* data() const { return origin_; }

  void write(const Tensor& tensor) const;
  [[nodiscard]] Tensor read() const;
  /// Whether every byte that is no part of an element is as it was at first.
  [[nodiscard]] bool gaps_are_untouched() const;

 private:
  DType type_;
  Ints shape_;
  Ints strides_;
  std::shared_ptr<std::byte> mapping_;
  std::span<std::byte> usable_;
  std::byte* origin_ = nullptr;
};

/// A number from the environment.
std::int64_t setting(const char* name, std::int64_t otherwise);
/// For random programs: `KILN_TEST_PROGRAMS` seeds, or else the usual count, from `KILN_TEST_SEED`
/// on.
Ints seeds(std::int64_t usual_count);
/// "qemu", "bochs" or nothing.
std::string_view emulator();

}  // namespace kiln::test
