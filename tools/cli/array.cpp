#include "tools/cli/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "tools/cli/fail.hpp"

namespace kiln::cli {
namespace {

/// Sizes below this leave room for rounding up and for multiplying by an element's size.
constexpr std::int64_t kTooLarge = std::int64_t{1} << 59;

/// a * b + c, for the size of an array.
std::int64_t checked_size(const Layout& layout, std::int64_t a, std::int64_t b,
                          std::int64_t c = 0) {
  if (__builtin_mul_overflow(a, b, &a) || a <= -kTooLarge || a >= kTooLarge - std::abs(c)) {
    fail("an array of {} is too large", layout.describe());
  }
  return a + c;
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <class Make>
void generate(std::span<std::byte> memory, Make make) {
  for (std::size_t at = 0; at < memory.size(); at += sizeof(make())) {
    const auto value = make();
    std::memcpy(&memory[at], &value, sizeof(value));
  }
}

// Scaling by 2^112 moves a value between the exponent biases of f16 and f32.
float from_f16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fff;
  float value = std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  if (magnitude == 0x7c00) value = std::numeric_limits<float>::infinity();
  if (magnitude > 0x7c00) value = std::numeric_limits<float>::quiet_NaN();
  return bits == magnitude ? value : -value;
}

std::uint16_t truncate_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value * 0x1p-112F);
  return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

std::string element_text(DType type, const std::byte* at) {
  switch (type) {  // clang-format off
    case DType::boolean: return load<std::uint8_t>(at) != 0 ? "True" : "False";
    case DType::i8:   return std::to_string(load<std::int8_t>(at));
    case DType::i16:  return std::to_string(load<std::int16_t>(at));
    case DType::i32:  return std::to_string(load<std::int32_t>(at));
    case DType::i64:  return std::to_string(load<std::int64_t>(at));
    case DType::u8:   return std::to_string(load<std::uint8_t>(at));
    case DType::u16:  return std::to_string(load<std::uint16_t>(at));
    case DType::u32:  return std::to_string(load<std::uint32_t>(at));
    case DType::u64:  return std::to_string(load<std::uint64_t>(at));
    case DType::f16:  return fmt::format("{:.5g}", from_f16(load<std::uint16_t>(at)));
    case DType::bf16: return fmt::format("{:.4g}", std::bit_cast<float>(load<std::uint16_t>(at) << 16));
    case DType::f32:  return fmt::format("{}", load<float>(at));
    case DType::f64:  return fmt::format("{}", load<double>(at));
    case DType::c64:  return fmt::format("{}{:+}j", load<float>(at), load<float>(at + 4));
    case DType::c128: return fmt::format("{}{:+}j", load<double>(at), load<double>(at + 8));
  }  // clang-format on
  return {};
}

void append_axis(const View& view, std::size_t axis, const std::byte* first, std::string& text) {
  if (axis == view.rank()) {
    const std::string element = element_text(view.type(), first);
    text += element == "-nan" ? "nan" : element;
    return;
  }
  constexpr std::int64_t kEnds = 3;
  const std::int64_t length = view.shape()[axis];
  const bool abridged = view.size() > 1000 && length > 2 * kEnds;
  const std::string gap = axis + 1 == view.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  text += '[';
  for (std::int64_t index = 0; index < length; ++index) {
    if (index > 0) text += gap;
    if (abridged && index == kEnds) {
      text += "..." + gap;
      index = length - kEnds;
    }
    append_axis(view, axis + 1, first + index * view.byte_strides()[axis], text);
  }
  text += ']';
}

}  // namespace

Layout Layout::packed(DType type, const Extents& shape, Order order) {
  if (shape.size() > kMaxRank) fail("it has {} axes, and the most is {}", shape.size(), kMaxRank);
  Layout layout{type, shape, shape};
  std::int64_t stride = 1;
  for (std::size_t step = 0; step < shape.size(); ++step) {
    const std::size_t axis = order == Order::fortran ? step : shape.size() - 1 - step;
    layout.strides[axis] = stride;
    stride = checked_size(layout, stride, std::max<std::int64_t>(shape[axis], 1));
  }
  return layout;
}

Layout Layout::of(const View& view) {
  Layout layout{view.type(), {view.shape().begin(), view.shape().end()}, {}};
  for (const std::int64_t bytes : view.byte_strides()) {
    layout.strides.push_back(bytes / size_of(view.type()));
  }
  return layout;
}

std::int64_t Layout::bytes() const {
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::int64_t bytes = size_of(type);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 0) bytes = checked_size(*this, bytes, shape[axis]);
  }
  return bytes;
}

View Layout::view(void* first_element) const {
  Dims byte_strides;
  for (const std::int64_t stride : strides) {
    byte_strides.push_back(checked_size(*this, stride, size_of(type)));
  }
  return {first_element, type, shape, byte_strides};
}

std::string Layout::describe() const {
  if (shape.empty()) return std::string(name_of(type));
  return fmt::format("{} {}", name_of(type), fmt::join(shape, "x"));
}

Array::Array(Layout layout) : layout_(std::move(layout)) {
  std::int64_t below = 0;  // Elements from the first one down to the lowest, as a negative number.
  std::int64_t above = 0;
  if (layout_.bytes() > 0) {
    for (std::size_t axis = 0; axis < layout_.shape.size(); ++axis) {
      std::int64_t& side = layout_.strides[axis] < 0 ? below : above;
      side = checked_size(layout_, layout_.shape[axis] - 1, layout_.strides[axis], side);
    }
    size_ = checked_size(layout_, above - below + 1, size_of(layout_.type));
  }
  // Starting on a page makes timings repeat.
  constexpr std::size_t kPage = 4096;
  memory_.reset(static_cast<std::byte*>(std::aligned_alloc(kPage, (size_ / kPage + 1) * kPage)));
  if (!memory_) fail("out of memory for an array of {} ({} bytes)", layout_.describe(), size_);
  first_element_ = memory_.get() - below * size_of(layout_.type);
}

void Array::fill(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto real = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  const auto single = [&] { return static_cast<float>(random() >> 40) * 0x1p-23F - 1; };
  const auto integers = [&]<class T>(T end) {
    generate(memory(), [&] { return static_cast<T>(random() % end); });
  };
  switch (layout_.type) {
    case DType::boolean:
      return integers(std::uint8_t{2});
    case DType::i8:
    case DType::u8:
      return integers(std::uint8_t{100});
    case DType::i16:
    case DType::u16:
      return integers(std::uint16_t{100});
    case DType::i32:
    case DType::u32:
      return integers(std::uint32_t{100});
    case DType::i64:
    case DType::u64:
      return integers(std::uint64_t{100});
    case DType::f16:
      return generate(memory(), [&] { return truncate_to_f16(single()); });
    case DType::bf16:
      return generate(memory(), [&] {
        return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(single()) >> 16);
      });
    case DType::f32:
    case DType::c64:
      return generate(memory(), single);
    case DType::f64:
    case DType::c128:
      return generate(memory(), real);
  }
}

std::string to_text(const Array& array) {
  if (array.layout().bytes() == 0) return "[]";
  const View view = array.view();
  std::string text;
  append_axis(view, 0, static_cast<const std::byte*>(view.data()), text);
  return text;
}

}  // namespace kiln::cli
