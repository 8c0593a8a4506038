#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "ir/inline_vector.hpp"

namespace kiln::ir {

inline constexpr std::size_t kMaxRank = 8;

/// The length of an axis: a constant, or a symbol whose value (at least 1) comes with each call.
class Extent {
 public:
  constexpr Extent() = default;
  constexpr Extent(std::int64_t length) : code_(length) {}  // NOLINT(*-explicit-*)
  static constexpr Extent symbolic(int symbol) { return {-1 - std::int64_t{symbol}}; }

  [[nodiscard]] constexpr bool is_symbolic() const { return code_ < 0; }
  [[nodiscard]] constexpr int symbol() const { return static_cast<int>(-1 - code_); }
  /// The constant. For a symbol it is negative, and still tells extents apart.
  [[nodiscard]] constexpr std::int64_t length() const { return code_; }

  friend constexpr bool operator==(Extent, Extent) = default;

 private:
  std::int64_t code_ = 1;
};

using Shape = InlineVector<Extent, kMaxRank>;

/// In bytes. The stride of an axis of length 1 is never looked at.
using Strides = InlineVector<std::int64_t, kMaxRank>;

/// A stride that comes with each call. It is taken to be larger than every constant stride.
inline constexpr std::int64_t kDynamicStride = std::numeric_limits<std::int64_t>::min();

}  // namespace kiln::ir
