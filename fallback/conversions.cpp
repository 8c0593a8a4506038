#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"

namespace kiln::fallback::handlers {
namespace {

using ir::Kind;
using ir::Type;
using std::int32_t;
using std::uint16_t;
using std::uint32_t;

/// C++ leaves a float that does not fit an integer undefined, so it becomes one that does.
template <class From, class To>
To cast(From a) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr auto kLimit = 2 * static_cast<From>(To{1} << (std::numeric_limits<To>::digits - 1));
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<To>::min());
    a = lane::max(a < kLimit ? a : 0, kLowest);
  }
  return static_cast<To>(a);
}

template <class From, class To>
constexpr Handler cast_loop() {
  if constexpr (std::is_same_v<From, To>) {
    return nullptr;
  } else {
    return kLanewise<cast<From, To>>;
  }
}

template <class From, class Narrow, class Wide>
Handler convert_to(Kind to) {
  if (is_float(to)) return is_wide(to) ? cast_loop<From, double>() : cast_loop<From, float>();
  return is_wide(to) ? cast_loop<From, Wide>() : cast_loop<From, Narrow>();
}

template <class Narrow, class Wide>
Handler convert_among(Kind from, Kind to) {
  if (from == Kind::f32) return convert_to<float, Narrow, Wide>(to);
  if (from == Kind::f64) return convert_to<double, Narrow, Wide>(to);
  return is_wide(from) ? convert_to<Wide, Narrow, Wide>(to) : convert_to<Narrow, Narrow, Wide>(to);
}

constexpr uint32_t kExtraFractionBits = 13;     // That an f32 has over an f16.
constexpr int32_t kBiasGap = (127 - 15) << 23;  // Between their exponents, as an f32's bits.
constexpr int32_t kHalfInfinity = 0x7C00;
constexpr int32_t kLeastNormalHalf = 0x0400;

int32_t choose(bool first, int32_t a, int32_t b) {
  return lane::select<int32_t>(first ? -1 : 0, a, b);
}

uint32_t from_half(uint16_t half) {
  const int32_t size = half & 0x7FFF;
  // Twice the gap takes the exponent of infinity and NaN to all ones.
  const int32_t normal =
      (size << kExtraFractionBits) + kBiasGap + choose(size >= kHalfInfinity, kBiasGap, 0);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(size) * 0x1p-24F);
  return choose(size < kLeastNormalHalf, subnormal, normal) | (uint32_t{half} & 0x8000U) << 16U;
}

/// The upper bits, rounded to nearest even. A carry out of the fraction raises the exponent.
uint32_t round_off(uint32_t bits, uint32_t dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped;
}

uint16_t to_half(float a) {
  const float size = lane::min(std::abs(a), 0x1p16F);  // Which rounds to infinity, as NaN now does.
  const auto normal =
      static_cast<int32_t>(round_off(std::bit_cast<uint32_t>(size) - kBiasGap, kExtraFractionBits));
  // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
  const int32_t subnormal = std::bit_cast<int32_t>(size + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t quiet = choose(std::isnan(a), 0x0200, 0);
  return static_cast<uint16_t>(choose(size < 0x1p-14F, subnormal, normal) | quiet |
                               (std::bit_cast<uint32_t>(a) >> 16U & 0x8000U));
}

uint32_t through_half(float a) { return from_half(to_half(a)); }

uint32_t from_brain_float(uint16_t bits) { return uint32_t{bits} << 16U; }

uint16_t to_brain_float(float a) {
  const auto rounded = static_cast<int32_t>(round_off(std::bit_cast<uint32_t>(a), 16));
  return static_cast<uint16_t>(choose(std::isnan(a), 0x7FC0, rounded));
}

}  // namespace

Handler convert(Kind from, Kind to, bool is_unsigned) {
  return is_unsigned ? convert_among<uint32_t, std::uint64_t>(from, to)
                     : convert_among<int32_t, std::int64_t>(from, to);
}

// clang-format off
Handler widen(Type element) {
  switch (element) {
    case Type::i8:   return kLanewise<cast<std::int8_t, int32_t>>;
    case Type::u8:   return kLanewise<cast<std::uint8_t, int32_t>>;
    case Type::i16:  return kLanewise<cast<std::int16_t, int32_t>>;
    case Type::u16:  return kLanewise<cast<uint16_t, int32_t>>;
    case Type::f16:  return kLanewise<from_half>;
    case Type::bf16: return kLanewise<from_brain_float>;
    default:         return nullptr;
  }
}
// clang-format on

Handler narrow(Type element) {
  if (element == Type::f16) return kLanewise<to_half>;
  if (element == Type::bf16) return kLanewise<to_brain_float>;
  return size_of(element) == 1 ? kLanewise<cast<uint32_t, std::uint8_t>>
                               : kLanewise<cast<uint32_t, uint16_t>>;
}

Handler round_to_half() { return kLanewise<through_half>; }

}  // namespace kiln::fallback::handlers
