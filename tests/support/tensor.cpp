#include "tests/support/tensor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace kiln::test {
namespace {

struct Format {
  int digits;
  int lowest_exponent;  ///< Of a normal number.

  [[nodiscard]] Real largest() const {
    return std::ldexp(2 - std::ldexp(1.0L, 1 - digits), 1 - lowest_exponent);
  }
};

Format format_of(DType type) {
  if (type == DType::f16) return {11, -14};
  if (type == DType::bf16) return {8, -126};
  return type == DType::f32 ? Format{24, -126} : Format{53, -1022};
}

Real decode_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<Real>(bits & 1023U);
  Real size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? kInfinity : std::nanl("");
  return (bits & 0x8000U) != 0 ? -size : size;
}

std::uint64_t encode_half(Real value) {
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7E00U : 0x7C00U);
  const int exponent = std::max(std::ilogb(value), -14);
  const auto steps = static_cast<std::uint64_t>(std::ldexp(std::abs(value), 10 - exponent));
  return sign | ((static_cast<std::uint64_t>(exponent + 14) << 10U) + steps);
}

}  // namespace

std::string type_name(DType type) {
  if (type == DType::boolean) return "bool";
  if (type == DType::bf16) return "bf16";
  const char* family = is_signed(type) ? "i" : "u";
  return (is_float(type) ? "f" : family) + std::to_string(8 * size_of(type));
}

Real lowest(DType type) { return is_signed(type) ? -highest(type) - 1 : 0; }

Real highest(DType type) {
  if (type == DType::boolean) return 1;
  return static_cast<Real>(~std::uint64_t{0} >>
                           (64 - (8 * size_of(type)) + (is_signed(type) ? 1 : 0)));
}

Real ulp(Real value, DType type) {
  const Format format = format_of(type);
  const int exponent =
      std::clamp(std::ilogb(value), format.lowest_exponent, 1 - format.lowest_exponent);
  return std::ldexp(1.0L, exponent + 1 - format.digits);
}

Real rounded(Real value, DType type) {
  if (type == DType::f32) return static_cast<float>(value);
  if (type == DType::f64) return static_cast<double>(value);
  if (!std::isfinite(value)) return value;
  const Real nearest = std::rint(value / ulp(value, type)) * ulp(value, type);
  return std::abs(nearest) > format_of(type).largest() ? std::copysign(kInfinity, value) : nearest;
}

Real load(const std::byte* address, DType type) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, static_cast<std::size_t>(size_of(type)));
  if (type == DType::f16) return decode_half(bits);
  if (type == DType::bf16) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
  if (type == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == DType::f64) return std::bit_cast<double>(bits);
  const auto value = static_cast<Real>(bits);
  return is_signed(type) && value > highest(type) ? value + (2 * lowest(type)) : value;
}

void store(std::byte* address, DType type, Real value) {
  std::uint64_t bits = 0;
  if (type == DType::f16) {
    bits = encode_half(value);
  } else if (type == DType::f64) {
    bits = std::bit_cast<std::uint64_t>(static_cast<double>(value));
  } else if (is_float(type)) {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> (type == DType::f32 ? 0 : 16);
  } else {
    bits = value < 0 ? -static_cast<std::uint64_t>(-value) : static_cast<std::uint64_t>(value);
  }
  std::memcpy(address, &bits, static_cast<std::size_t>(size_of(type)));
}

std::int64_t count_of(const Ints& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string to_string(const Ints& numbers) {
  std::string text = "(";
  for (const std::int64_t number : numbers) text += std::to_string(number) + ",";
  return text + ")";
}

Ints offsets(const Ints& shape, const Ints& strides, std::int64_t start) {
  Ints result = {start};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Ints longer;
    longer.reserve(result.size() * static_cast<std::size_t>(shape[axis]));
    for (const std::int64_t outer : result) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) longer.push_back(outer + (i * strides[axis]));
    }
    result = std::move(longer);
  }
  return result;
}

Ints packed_strides(const Ints& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies());
  return strides;
}

std::uint64_t Random::next() {
  state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
  const std::uint64_t folded = (state_ ^ (state_ >> 32U)) * 0xD6E8FEB86659FD93U;
  return folded ^ (folded >> 32U);
}

std::int64_t Random::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(high - low));
}

Ints Random::permutation(std::size_t count) {
  Ints order;
  while (order.size() < count) {
    order.insert(order.begin() + between(0, std::ssize(order) + 1), std::ssize(order));
  }
  return order;
}

Tensor Random::whole(DType type, const Ints& shape, std::int64_t low, std::int64_t high) {
  Tensor tensor = filled(type, shape, 0);
  for (Real& value : tensor.values) {
    value = static_cast<Real>(between(low, high));
    value = is_float(type) ? rounded(value, type) : std::clamp(value, lowest(type), highest(type));
  }
  return tensor;
}

Tensor Random::uniform(DType type, const Ints& shape, double low, double high) {
  Tensor tensor = filled(type, shape, 0);
  for (Real& value : tensor.values) {
    value = rounded(low + ((high - low) * static_cast<Real>(next()) * 0x1p-64L), type);
  }
  return tensor;
}

Tensor filled(DType type, const Ints& shape, Real value) {
  return {type, shape, std::vector<Real>(static_cast<std::size_t>(count_of(shape)), value)};
}

Tensor edge_values(DType type) {
  std::vector<Real> values;
  if (is_float(type)) {
    const Format format = format_of(type);
    values = {std::nanl("")};
    for (const Real size :
         {0.0L, 0.1L, 0.5L, 1.0L, 1.5L, 2.5L, 3.0L, 127.5L, 255.5L, 32768.0L, 0x1p24L, 0x1p31L,
          0x1p32L, 0x1p63L, 0x1p64L, ulp(0, type), std::ldexp(1.0L, format.lowest_exponent),
          format.largest(), kInfinity}) {
      values.insert(values.end(), {rounded(size, type), -rounded(size, type)});
    }
  } else {
    const Real top = highest(type);
    const auto bits = static_cast<Real>(8 * size_of(type));
    values = {0,
              1,
              2,
              3,
              7,
              bits - 1,
              bits,
              100,
              std::floor(top / 2),
              top,
              top - 1,
              -1,
              -2,
              -7,
              lowest(type),
              lowest(type) + 1,
              std::ceil(top / 2)};
    std::erase_if(values, [&](Real value) { return value < lowest(type) || value > top; });
  }
  return {type, {std::ssize(values)}, values};
}

Tensor number(double value) { return {DType::f64, {}, {value}, true}; }
Tensor number(int value) { return {DType::i64, {}, {static_cast<Real>(value)}, true}; }

}  // namespace kiln::test
