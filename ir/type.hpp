#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace kiln::ir {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Every element type: X(enumerator, name, NumPy's name, bytes in memory, family).
// clang-format off
#define KILN_TYPES(X)                                   \
  X(boolean, "bool", "bool_",    1, boolean)            \
  X(i8,      "i8",   "int8",     1, signed_integer)     \
  X(i16,     "i16",  "int16",    2, signed_integer)     \
  X(i32,     "i32",  "int32",    4, signed_integer)     \
  X(i64,     "i64",  "int64",    8, signed_integer)     \
  X(u8,      "u8",   "uint8",    1, unsigned_integer)   \
  X(u16,     "u16",  "uint16",   2, unsigned_integer)   \
  X(u32,     "u32",  "uint32",   4, unsigned_integer)   \
  X(u64,     "u64",  "uint64",   8, unsigned_integer)   \
  X(f16,     "f16",  "float16",  2, floating)           \
  X(bf16,    "bf16", "bfloat16", 2, floating)           \
  X(f32,     "f32",  "float32",  4, floating)           \
  X(f64,     "f64",  "float64",  8, floating)
// clang-format on

enum class Type : std::uint8_t {
#define KILN_TYPE_NAME(name, ...) name,
  KILN_TYPES(KILN_TYPE_NAME)
#undef KILN_TYPE_NAME
};

enum class Family : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct TypeInfo {
  Type type;
  std::string_view name;
  std::string_view numpy_name;
  int bytes;
  Family family;
};

inline constexpr std::array kTypes = {
#define KILN_TYPE_INFO(type, name, numpy_name, bytes, family) \
  TypeInfo{Type::type, name, numpy_name, bytes, Family::family},
    KILN_TYPES(KILN_TYPE_INFO)
#undef KILN_TYPE_INFO
};

inline constexpr std::size_t kTypeCount = kTypes.size();

constexpr const TypeInfo& info(Type type) { return kTypes[static_cast<std::size_t>(type)]; }
constexpr std::string_view name_of(Type type) { return info(type).name; }
/// Bytes in memory.
constexpr int size_of(Type type) { return info(type).bytes; }

constexpr bool is_float(Type type) { return info(type).family == Family::floating; }
constexpr bool is_signed(Type type) { return info(type).family == Family::signed_integer; }
constexpr bool is_unsigned(Type type) { return info(type).family == Family::unsigned_integer; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }

/// The integer type of a family that has so many bytes, which are 1, 2, 4 or 8.
constexpr Type integer_type(Family family, int bytes) {
  for (const TypeInfo& row : kTypes) {
    if (row.family == family && row.bytes == bytes) return row.type;
  }
  return Type::i64;
}

/// `f16` and `bf16` are storage types: their values are held, unrounded, as `f32`.
constexpr Type compute_type(Type type) {
  return type == Type::f16 || type == Type::bf16 ? Type::f32 : type;
}
constexpr bool is_16_bit_float(Type type) { return compute_type(type) != type; }

enum class Accuracy : std::uint8_t { precise, fast, coarse };

}  // namespace kiln::ir
