#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <kiln/types.hpp>
#include <type_traits>

namespace kiln {

/// How many different dynamic lengths one call may have.
inline constexpr int kMaxSymbols = 16;

namespace detail {
[[noreturn]] KILN_API void refuse(Error::Kind kind, const char* message);
}  // namespace detail

/// A shape or its strides: `{128, 3072}`, or any container of integers. It never allocates.
class Dims {
 public:
  template <std::integral... Integers>
    requires(sizeof...(Integers) <= kMaxRank)
  constexpr Dims(Integers... values)  // NOLINT(*-explicit-*)
      : values_{static_cast<std::int64_t>(values)...}, size_(sizeof...(values)) {}

  template <class Container>
    requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<Container&>()))>>
  constexpr Dims(const Container& values) {  // NOLINT(*-explicit-*)
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  // Value by value, so that the compiler can see through the copies on the way into a call. Copied
  // as blocks they stay, and each waits for the stores before it: that triples a small call's cost.
  constexpr Dims(const Dims& other) noexcept
      : values_{other[0], other[1], other[2], other[3], other[4], other[5], other[6], other[7]},
        size_(other.size_) {}
  constexpr Dims& operator=(const Dims&) = default;
  ~Dims() = default;

  constexpr void push_back(std::int64_t value) {
    if (size_ == kMaxRank) detail::refuse(Error::Kind::limit, "an array may have at most 8 axes");
    values_[size_++] = value;
  }

  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr const std::int64_t* data() const noexcept { return values_.data(); }
  [[nodiscard]] constexpr const std::int64_t* begin() const noexcept { return data(); }
  [[nodiscard]] constexpr const std::int64_t* end() const noexcept { return data() + size_; }
  constexpr std::int64_t operator[](std::size_t axis) const noexcept { return values_[axis]; }
  constexpr std::int64_t& operator[](std::size_t axis) noexcept { return values_[axis]; }

  friend constexpr bool operator==(const Dims&, const Dims&) = default;

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  std::size_t size_ = 0;
};

/// An array in the caller's memory. It owns nothing and allocates nothing. `data` is the address
/// of the element whose indices are all 0; a view made from a pointer to const cannot be an output.
/// Strides may be negative or zero, and no alignment is needed.
class View {
 public:
  /// Packed, in C order.
  template <class T>
    requires std::is_arithmetic_v<T> || ComplexNumber<T>
  View(T* data, const Dims& shape) : View(data, dtype_of<T>(), shape) {}

  /// With strides in elements.
  template <class T>
    requires std::is_arithmetic_v<T> || ComplexNumber<T>
  View(T* data, const Dims& shape, const Dims& strides)
      : View(data, dtype_of<T>(), shape, strides) {
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      strides_[axis] = product(strides[axis], sizeof(T));
    }
  }

  /// Packed, in C order, of any element type.
  template <class T>
  [[gnu::always_inline]] View(T* data, DType type, const Dims& shape)
      : View(data, type, shape, shape) {
    std::int64_t stride = size_of(type);
    for (std::size_t axis = rank(); axis-- > 0;) {
      strides_[axis] = stride;
      if (shape[axis] > 1) stride = product(stride, shape[axis]);
    }
  }

  /// With strides in bytes, which need not be multiples of the element's size.
  template <class T>
  View(T* data, DType type, const Dims& shape, const Dims& byte_strides)
      : data_(data),
        type_(type),
        writable_(!std::is_const_v<T>),
        shape_(shape),
        strides_(byte_strides) {
    if (shape.size() != byte_strides.size()) {
      detail::refuse(Error::Kind::value, "an array needs one stride for each axis");
    }
  }

  /// A signature without data, which is all that `Kernel::results`, `prepare` and `dump` need.
  View(DType type, const Dims& shape) : View(static_cast<void*>(nullptr), type, shape) {}
  View(DType type, const Dims& shape, const Dims& byte_strides)
      : View(static_cast<void*>(nullptr), type, shape, byte_strides) {}

  /// The same layout at another address.
  template <class T>
  [[nodiscard]] View with_data(T* data) const noexcept {
    View view = *this;
    view.data_ = data;
    view.writable_ = !std::is_const_v<T>;
    return view;
  }

  /// The same array, in the memory of the NVIDIA card with this number. A call on it runs there, on
  /// `stream`, which is a `cudaStream_t` or `CUstream`. All the call's arrays must agree on both.
  [[nodiscard]] View on_device(int device, void* stream = nullptr) const {
    if (device < 0) detail::refuse(Error::Kind::value, "a device's number cannot be negative");
    View view = *this;
    view.device_ = device;
    view.stream_ = stream;
    return view;
  }

  /// The same array, with the length of `axis` left out of the signature, so that one compiled
  /// kernel serves every length. Axes that must be equally long take the same `symbol`, from 0 to
  /// `kMaxSymbols - 1`. A negative axis counts from the end. Outputs need no marks.
  [[nodiscard]] View dynamic(int axis, int symbol = 0) const {
    if (axis < 0) axis += static_cast<int>(rank());
    if (axis < 0 || axis >= static_cast<int>(rank())) {
      detail::refuse(Error::Kind::index, "the axis to make dynamic is not one of the array's");
    }
    if (symbol < 0 || symbol >= kMaxSymbols) {
      detail::refuse(Error::Kind::limit, "the symbol of a dynamic axis must be from 0 to 15");
    }
    View view = *this;
    view.marks_[static_cast<std::size_t>(axis)] = static_cast<std::uint8_t>(symbol + 1);
    return view;
  }

  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] DType type() const noexcept { return type_; }
  [[nodiscard]] bool writable() const noexcept { return writable_; }
  /// -1 for the host's memory.
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] void* stream() const noexcept { return stream_; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape_.size(); }
  [[nodiscard]] const Dims& shape() const noexcept { return shape_; }
  [[nodiscard]] const Dims& byte_strides() const noexcept { return strides_; }
  /// The symbol of a dynamic axis, else -1.
  [[nodiscard]] int symbol(std::size_t axis) const noexcept { return marks_[axis] - 1; }
  [[nodiscard]] bool is_dynamic() const noexcept {
    return std::bit_cast<std::uint64_t>(marks_) != 0;
  }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const {
    std::int64_t elements = 1;
    for (const std::int64_t length : shape_) elements = product(elements, length);
    return elements;
  }

 private:
  static std::int64_t product(std::int64_t a, std::int64_t b) {
    if (__builtin_mul_overflow(a, b, &a)) {
      detail::refuse(Error::Kind::limit, "an array is too large: its size overflows 63 bits");
    }
    return a;
  }

  const void* data_;
  DType type_;
  bool writable_;
  std::array<std::uint8_t, kMaxRank> marks_{};
  int device_ = -1;
  void* stream_ = nullptr;
  Dims shape_;
  Dims strides_;
};

/// What a call takes: an array, or a plain number. A number is weak, like a literal in the kernel:
/// it takes the type of the array that it meets. A new value never recompiles.
class Argument {
 public:
  Argument() : Argument(0) {}
  Argument(const View& array) noexcept : view_(array) {}  // NOLINT(*-explicit-*)

  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(T number) : view_(number_type<T>(), {}), is_number_(true) {  // NOLINT(*-explicit-*)
    if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<std::int64_t>(static_cast<double>(number));
    } else {
      bits_ = static_cast<std::int64_t>(+number);
      is_unsigned_ = std::is_unsigned_v<T>;
    }
  }

  template <ComplexNumber T>
  Argument(T number)  // NOLINT(*-explicit-*)
      : view_(DType::c128, {}),
        bits_(std::bit_cast<std::int64_t>(double{number.real()})),
        imaginary_(number.imag()),
        is_number_(true) {}

  [[nodiscard]] bool is_number() const noexcept { return is_number_; }
  /// For a number it has no axes and no data, and its type is `boolean`, `i64`, `f64` or `c128`.
  [[nodiscard]] const View& view() const noexcept { return view_; }
  /// A number's value: the integer, 0 or 1, or the bits of the `double` or of the real part.
  [[nodiscard]] std::int64_t bits() const noexcept { return bits_; }
  [[nodiscard]] double imaginary() const noexcept { return imaginary_; }
  /// Whether an integer's bits are those of a `uint64_t`.
  [[nodiscard]] bool is_unsigned() const noexcept { return is_unsigned_; }

 private:
  template <class T>
  static constexpr DType number_type() {
    if (std::is_same_v<T, bool>) return DType::boolean;
    return std::is_floating_point_v<T> ? DType::f64 : DType::i64;
  }

  View view_;
  std::int64_t bits_ = 0;
  double imaginary_ = 0;
  bool is_number_ = false;
  bool is_unsigned_ = false;
};

}  // namespace kiln
