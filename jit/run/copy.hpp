#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>

#include "jit/run/stop.hpp"

// Copies of arrays, and layouts for them. All of these take only arrays that are not empty.
namespace kiln::detail {

/// Those along a broadcast axis count once.
std::int64_t distinct_elements(const View& layout) noexcept;

/// Whether a copy with the same strides would take far more memory than its elements need.
bool is_sparse(const View& layout) noexcept;

/// What a new layout makes of the gaps between elements.
enum class Gaps : std::uint8_t {
  closed,
  narrowed,  ///< To a cache line or two, which the planner treats as it does a wider gap.
  paged,     ///< By whole pages, so that the rows still fall in the same sets of the cache.
};

/// A layout without data, which keeps the order, direction, broadcasts and marks of the axes.
View with_gaps(const View& layout, Gaps gaps);

/// Whether any byte between its lowest and its highest belongs to no element.
bool has_gaps(const View& layout) noexcept;

/// The layout on a device, with an address that is as aligned as it will be once the array's lowest
/// byte starts an allocation there. That settles its signature before any memory is taken.
View on_fresh_memory(const View& layout, int device, void* stream);

/// Copies the elements and none of the gaps, unless it is stopped. `to` points to element 0.
void copy_elements(const View& from, std::byte* to, const Dims& to_strides,
                   const StopFlag& stop) noexcept;

}  // namespace kiln::detail
