#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <kiln/types.hpp>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace kiln::test {

/// Holds every value of every element type exactly, with at least 11 bits to spare over `f64`.
using Real = long double;
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
using Ints = std::vector<std::int64_t>;

inline constexpr std::array kTypes = {
    DType::boolean, DType::i8,  DType::i16, DType::i32,  DType::i64, DType::u8, DType::u16,
    DType::u32,     DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr std::array kFloatTypes = {DType::f16, DType::bf16, DType::f32, DType::f64};

inline bool is_float(DType type) { return type >= DType::f16; }
inline bool is_signed(DType type) { return type >= DType::i8 && type <= DType::i64; }
std::string type_name(DType type);

/// The range of an integer type or of bool.
Real lowest(DType type);
Real highest(DType type);

/// The nearest value of a float type, ties to even.
Real rounded(Real value, DType type);
/// The gap between the values of a float type around `value`.
Real ulp(Real value, DType type);

/// An element in memory, which need not be aligned.
Real load(const std::byte* address, DType type);
void store(std::byte* address, DType type, Real value);

/// Values in C order, with no layout in memory.
struct Tensor {
  DType type = DType::f32;
  Ints shape = {};
  std::vector<Real> values = {};
  bool weak = false;  ///< A plain number, whose type is bool, i64 or f64.
};

std::int64_t count_of(const Ints& shape);
std::string to_string(const Ints& numbers);

/// `start + Σ index × stride` for each index of the shape, in C order.
Ints offsets(const Ints& shape, const Ints& strides, std::int64_t start = 0);
Ints packed_strides(const Ints& shape);

/// A small generator whose sequence is the same everywhere, unlike the standard distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// In [low, high).
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t count) { return between(0, count) == 0; }
  template <class Items>
  auto pick(const Items& items) {
    return std::data(items)[between(0, std::ssize(items))];
  }
  Ints permutation(std::size_t count);

  /// Whole numbers in [low, high), clamped to the type. Small ones sum exactly in any order.
  Tensor whole(DType type, const Ints& shape, std::int64_t low, std::int64_t high);
  Tensor uniform(DType type, const Ints& shape, double low, double high);

 private:
  std::uint64_t next();

  std::uint64_t state_;
};

Tensor filled(DType type, const Ints& shape, Real value);
/// The values of a type at which implementations go wrong.
Tensor edge_values(DType type);
Tensor number(double value);
Tensor number(int value);

}  // namespace kiln::test
