#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

/// What each opcode does to one lane, in forms that compilers vectorise with no more than SSE2.
/// Integers are unsigned, so that they wrap, unless their sign matters.
namespace kiln::fallback::lane {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
template <class T>
using Signed = std::make_signed_t<Bits<T>>;
template <class T>
inline constexpr Bits<T> kWidth = 8 * sizeof(T);

/// Of the type compared, since GCC vectorises a choice between integers by doubles only with SSE4.
template <class T>
T mask(bool set) {
  return set ? std::bit_cast<T>(~Bits<T>{0}) : T{0};
}

// clang-format off
template <class T> T same(T a) { return a; }
template <class T> T add(T a, T b) { return a + b; }
template <class T> T sub(T a, T b) { return a - b; }
template <class T> T mul(T a, T b) { return a * b; }
template <class T> T div(T a, T b) { return a / b; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }

template <class T> T bit_and(T a, T b) { return a & b; }
template <class T> T bit_or(T a, T b) { return a | b; }
template <class T> T bit_xor(T a, T b) { return a ^ b; }
template <class T> T and_not(T a, T b) { return a & ~b; }
template <class T> T select(T mask, T a, T b) { return ((a ^ b) & mask) ^ b; }

template <class T> T shl(T a, T n) { return (a << (n % kWidth<T>)) & mask<T>(n < kWidth<T>); }
template <class T> T shr(T a, T n) { return (a >> (n % kWidth<T>)) & mask<T>(n < kWidth<T>); }
template <class T> T sar(T a, T n) { return static_cast<Signed<T>>(a) >> min(n, kWidth<T> - 1); }

template <class T> bool eq(T a, T b) { return a == b; }
template <class T> bool lt(T a, T b) { return a < b; }
template <class T> bool le(T a, T b) { return a <= b; }
template <class T> bool ne(T a, T b) { return !(a == b); }
template <class T> bool nle(T a, T b) { return !(a <= b); }
template <class T> bool unordered(T a, T b) { return std::isunordered(a, b); }
template <class T, bool (*kHolds)(T, T)> T compare(T a, T b) { return mask<T>(kHolds(a, b)); }

template <class T> T sqrt(T a) { return std::sqrt(a); }
template <class T> T fma(T a, T b, T c) { return std::fma(a, b, c); }
template <class T> T fms(T a, T b, T c) { return std::fma(a, b, -c); }
template <class T> T fnma(T a, T b, T c) { return std::fma(-a, b, c); }
template <class T> T rsqrt(T a) { return 1 / std::sqrt(a); }
template <class T> T exponent(T a) { return std::logb(a); }
// clang-format on

inline std::uint64_t mul_wide(std::uint64_t a, std::uint64_t b) {
  return std::uint64_t{static_cast<std::uint32_t>(a)} * static_cast<std::uint32_t>(b);
}
inline std::uint32_t umul_high(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32U);
}

/// Adding the first number that has no bits for a fraction rounds the fraction away.
template <class T>
T round(T a) {
  constexpr T kWhole = 1 / std::numeric_limits<T>::epsilon();
  const T size = std::abs(a);
  const T bias = size < kWhole ? kWhole : 0;
  return std::copysign(size + bias - bias, a);
}
template <class T>
T floor(T a) {
  const T nearest = round(a);
  return nearest - (nearest > a ? T{1} : T{0});
}
template <class T>
T ceil(T a) {
  return std::copysign(floor(-a), a);
}
template <class T>
T trunc(T a) {
  return std::copysign(floor(std::abs(a)), a);
}

template <class T>
T scale(T a, T b) {
  constexpr T kPastAnyExponent = 4096;
  if (std::isnan(b)) return b;
  if (std::isinf(b)) return std::isnan(a) ? max(b, T{0}) : a * max(b, T{0});
  return std::ldexp(a, static_cast<int>(max(min(floor(b), kPastAnyExponent), -kPastAnyExponent)));
}

template <class T>
T mantissa(T a) {
  if (!(a >= 0)) return std::numeric_limits<T>::quiet_NaN();
  if (a == 0 || std::isinf(a)) return std::copysign(T{1}, a);
  const T fraction = std::ldexp(a, -std::ilogb(a));
  return fraction < T{1.5} ? fraction : fraction / 2;
}

}  // namespace kiln::fallback::lane
