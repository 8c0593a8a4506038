#pragma once

#include <array>
#include <cstdint>

namespace kiln::test {

using Block = std::array<std::uint32_t, 4>;

/// Philox4x32-10 of a counter, with the seed as its key.
inline Block philox(Block x, std::uint64_t seed) {
  auto low = static_cast<std::uint32_t>(seed);
  auto high = static_cast<std::uint32_t>(seed >> 32U);
  for (int round = 0; round < 10; ++round, low += 0x9E3779B9, high += 0xBB67AE85) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t b = std::uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<std::uint32_t>(b >> 32U) ^ x[1] ^ low, static_cast<std::uint32_t>(b),
         static_cast<std::uint32_t>(a >> 32U) ^ x[3] ^ high, static_cast<std::uint32_t>(a)};
  }
  return x;
}

}  // namespace kiln::test
