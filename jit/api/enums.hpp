#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <kiln/types.hpp>
#include <string_view>

#include "ir/error.hpp"
#include "ir/type.hpp"

// The public enumerations and the compiler's own. A caller may cast any integer to a public one.
namespace kiln::detail {

template <class Public, class Internal>
struct Twin {
  Public value;
  Internal internal;
};

inline constexpr auto kTypes = std::to_array<Twin<DType, ir::Type>>({
    {DType::boolean, ir::Type::boolean},
    {DType::i8, ir::Type::i8},
    {DType::i16, ir::Type::i16},
    {DType::i32, ir::Type::i32},
    {DType::i64, ir::Type::i64},
    {DType::u8, ir::Type::u8},
    {DType::u16, ir::Type::u16},
    {DType::u32, ir::Type::u32},
    {DType::u64, ir::Type::u64},
    {DType::f16, ir::Type::f16},
    {DType::bf16, ir::Type::bf16},
    {DType::f32, ir::Type::f32},
    {DType::f64, ir::Type::f64},
});
static_assert(kTypes.size() == ir::kTypeCount);

inline constexpr auto kAccuracies = std::to_array<Twin<Accuracy, ir::Accuracy>>({
    {Accuracy::precise, ir::Accuracy::precise},
    {Accuracy::fast, ir::Accuracy::fast},
    {Accuracy::coarse, ir::Accuracy::coarse},
});

inline constexpr auto kErrorKinds = std::to_array<Twin<Error::Kind, ir::Error::Kind>>({
    {Error::Kind::syntax, ir::Error::Kind::syntax},
    {Error::Kind::type, ir::Error::Kind::type},
    {Error::Kind::value, ir::Error::Kind::value},
    {Error::Kind::index, ir::Error::Kind::index},
    {Error::Kind::limit, ir::Error::Kind::limit},
    {Error::Kind::target, ir::Error::Kind::target},
    {Error::Kind::memory, ir::Error::Kind::memory},
    {Error::Kind::internal, ir::Error::Kind::internal},
});

/// Whether the twins have equal values, which run from 0 without a gap. The rest relies on that.
constexpr bool are_in_step(const auto& twins) {
  int next = 0;
  for (const auto [value, internal] : twins) {
    if (static_cast<int>(value) != next || static_cast<int>(internal) != next) return false;
    ++next;
  }
  return true;
}
static_assert(are_in_step(kTypes) && are_in_step(kAccuracies) && are_in_step(kErrorKinds));

// The public header works these out from the order of `DType`.
static_assert(std::ranges::all_of(kTypes, [](auto twin) {
  return kiln::size_of(twin.value) == ir::size_of(twin.internal);
}));
static_assert(dtype_of<std::int8_t>() == DType::i8 && dtype_of<std::uint8_t>() == DType::u8 &&
              dtype_of<std::int16_t>() == DType::i16 && dtype_of<std::uint16_t>() == DType::u16 &&
              dtype_of<std::int32_t>() == DType::i32 && dtype_of<std::uint32_t>() == DType::u32 &&
              dtype_of<std::int64_t>() == DType::i64 && dtype_of<std::uint64_t>() == DType::u64);

/// The compiler knows a complex type only by the type of its parts.
inline constexpr std::size_t kPublicTypeCount = kTypes.size() + 2;
static_assert(size_of(DType::c64) == 8 && size_of(DType::c128) == 16);

constexpr bool is_known(DType type) { return static_cast<std::size_t>(type) < kPublicTypeCount; }
constexpr bool is_complex(DType type) { return type == DType::c64 || type == DType::c128; }

constexpr ir::Type to_ir(DType type) {
  if (!is_complex(type)) return static_cast<ir::Type>(type);
  return type == DType::c64 ? ir::Type::f32 : ir::Type::f64;
}
constexpr DType complex_of(ir::Type part) {
  return part == ir::Type::f32 ? DType::c64 : DType::c128;
}
constexpr ir::Accuracy to_ir(Accuracy accuracy) { return static_cast<ir::Accuracy>(accuracy); }
constexpr DType to_public(ir::Type type) { return static_cast<DType>(type); }
constexpr Error::Kind to_public(ir::Error::Kind kind) { return static_cast<Error::Kind>(kind); }

}  // namespace kiln::detail
