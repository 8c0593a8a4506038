#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#ifndef KILN_API
#define KILN_API __attribute__((visibility("default")))
#endif

namespace kiln {

inline constexpr std::size_t kMaxRank = 8;

/// What kiln throws. The message names the cause, and kiln works as before afterwards.
class KILN_API Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    syntax,    ///< The kernel's text does not parse.
    type,      ///< An element type, or the number of arguments, does not suit.
    value,     ///< A shape, stride, number or option does not suit.
    index,     ///< An index or an axis is out of range.
    limit,     ///< The kernel or an array is past one of kiln's limits.
    target,    ///< This process cannot run the target.
    memory,    ///< An allocation failed.
    internal,  ///< A fault in kiln itself.
    stopped,   ///< The call's stop flag was set.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

/// The type of an array's elements.
enum class DType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c64,   ///< Two `f32`: the real part, then the imaginary.
  c128,  ///< Two `f64`.
};

/// Bytes in one element.
constexpr std::int64_t size_of(DType type) {
  // One hexadecimal digit for each type, from the right.
  constexpr std::uint64_t kLogarithms = 0x43'3211'3210'3210'0;
  return std::int64_t{1} << (kLogarithms >> (4 * static_cast<int>(type)) & 15);
}

/// `std::complex<float>` or `<double>`, or a type like them. It spares this header `<complex>`.
template <class T>
concept ComplexNumber =
    std::is_floating_point_v<typename T::value_type> && sizeof(T) <= 16 &&
    sizeof(T) == 2 * sizeof(typename T::value_type) && requires(T z) { z.real() + z.imag(); };

/// The element type of a C++ type: `bool`, an integer, `float` or `double`.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::f32 : DType::f64;
  } else {
    constexpr DType kNarrowest = std::is_signed_v<T> ? DType::i8 : DType::u8;
    return static_cast<DType>(static_cast<int>(kNarrowest) + __builtin_ctz(sizeof(T)));
  }
}

template <ComplexNumber T>
constexpr DType dtype_of() {
  return sizeof(T) == 8 ? DType::c64 : DType::c128;
}

/// What runs a kernel.
enum class Target : std::uint8_t {
  automatic,  ///< `KILN_TARGET`, else the first of avx512, avx2 and fallback that can run.
  avx512,
  avx2,
  llvm,
  fallback,
  cuda,  ///< An NVIDIA card. Arrays on one choose it by themselves; the host's are copied.
};

/// How closely `exp`, `tanh` and the other approximated functions are computed.
enum class Accuracy : std::uint8_t { precise, fast, coarse };

/// Set the fields by name, as in `{.threads = 1}`: later releases add more at the end.
struct Options {
  Target target = Target::automatic;
  /// The most threads that a call may use, the caller's included. 0 means `default_threads()`.
  int threads = 0;
  Accuracy accuracy = Accuracy::precise;
  /// Lets a call on host arrays run on a GPU if that should be faster. The bits may then differ.
  bool offload = false;
};

/// The names that kernel text, the command line and Python use: "f32", "avx2", "fast".
KILN_API std::string_view name_of(DType type) noexcept;
KILN_API std::string_view name_of(Target target) noexcept;
KILN_API std::string_view name_of(Accuracy accuracy) noexcept;

/// The reverse of `name_of`. An unknown name is an `Error` that lists the known ones.
KILN_API DType parse_dtype(std::string_view name);
KILN_API Target parse_target(std::string_view name);
KILN_API Accuracy parse_accuracy(std::string_view name);

}  // namespace kiln
