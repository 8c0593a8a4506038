#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kiln::ir {

/// The element types of the language.
enum class Type : std::uint8_t {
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
  f64
};

inline constexpr std::size_t kTypeCount = 13;

constexpr std::string_view name_of(Type type) {
  constexpr std::array<std::string_view, kTypeCount> kNames = {
      "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};
  return kNames[static_cast<std::size_t>(type)];
}

/// Bytes in memory.
constexpr int size_of(Type type) {
  constexpr std::array<int, kTypeCount> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<std::size_t>(type)];
}

constexpr bool is_float(Type type) { return type >= Type::f16; }
constexpr bool is_signed(Type type) { return type >= Type::i8 && type <= Type::i64; }
constexpr bool is_unsigned(Type type) { return type >= Type::u8 && type <= Type::u64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }

/// `f16` and `bf16` are storage types: their values are held, unrounded, as `f32`.
constexpr Type compute_type(Type type) {
  return type == Type::f16 || type == Type::bf16 ? Type::f32 : type;
}

enum class Accuracy : std::uint8_t { precise, fast, coarse };

}  // namespace kiln::ir
