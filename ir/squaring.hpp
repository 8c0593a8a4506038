#pragma once

#include <bit>
#include <cstdint>

namespace kiln::ir {

/// `base` to a positive power, by squaring and multiplying from the exponent's top bit down.
template <class T, class Multiply>
T raise_by_squaring(const T& base, std::uint64_t exponent, const Multiply& multiply) {
  T product = base;
  for (std::uint64_t bit = std::bit_floor(exponent) >> 1U; bit != 0; bit >>= 1U) {
    product = multiply(product, product);
    if ((exponent & bit) != 0) product = multiply(product, base);
  }
  return product;
}

}  // namespace kiln::ir
