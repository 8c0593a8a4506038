#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>
#include <optional>

#include "ir/inline_vector.hpp"

// Where arrays lie in memory. These functions read a view's layout, and never its own address.
namespace kiln::detail {

/// The bytes from an array's lowest to just past its highest, counted from element 0.
struct Reach {
  std::int64_t low = 0;
  std::int64_t high = 0;

  [[nodiscard]] bool empty() const { return high == low; }
  [[nodiscard]] std::int64_t size() const { return high - low; }
};

/// Nothing if a length is negative, or if the array's size or reach overflows. The other functions
/// take only layouts that have a reach, and that is not empty.
std::optional<Reach> reach_of(const View& layout) noexcept;
/// For a layout that has passed a call's checks.
inline Reach known_reach(const View& layout) noexcept { return reach_of(layout).value_or(Reach{}); }

struct Axis {
  std::size_t position;
  std::int64_t length;
  std::int64_t stride;
};
using Axes = ir::InlineVector<Axis, kMaxRank>;

/// The axes longer than 1, from the smallest step to the largest.
Axes axes_by_step(const View& layout) noexcept;

/// False only if no two elements share a byte.
bool may_overlap_itself(const View& layout) noexcept;

/// Whether any bytes of the two reaches meet. `distance` is from the first element 0 to the second.
inline bool meet(Reach a, Reach b, std::int64_t distance) {
  // As unsigned numbers, both comparisons fold into one that cannot overflow.
  const auto sizes = static_cast<std::uint64_t>(a.size()) + b.size();
  return static_cast<std::uint64_t>(distance) + b.high - a.low - 1 < sizes - 1;
}

/// True only if arrays whose reaches meet still share no byte, as with two fields of an array of
/// records, or two blocks of columns of a matrix.
bool interleave(const View& a, const View& b, std::int64_t distance) noexcept;

/// Whether, at one address, each element of `a` is exactly the same element of `b`.
bool same_layout(const View& a, const View& b) noexcept;

}  // namespace kiln::detail
