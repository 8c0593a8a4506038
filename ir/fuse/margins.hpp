#pragma once

#include <optional>
#include <span>

#include "ir/fuse/survey.hpp"

// A node's margins are the elements that need the border of some pad. Its loops are cut around the
// rest, the interior, which then runs as if there were no pad.
namespace kiln::ir {

inline bool has_margin(Interval interior, Extent extent) {
  return !extent.is_symbolic() && (interior.low > 0 || interior.high < extent.length() - 1);
}

/// Sets `Traits::interior`, given `Traits::is_stored`: the readers of a temporary see no margins.
/// A split reduction cannot be cut along its axes, so it also has what is padded there stored.
void find_margins(const Graph& graph, std::span<Traits> traits);

/// The next cut of a dim after which, in one of its parts, `position` lies wholly `within`. None if
/// it already does, or if that part would be shorter than `shortest`.
std::optional<Refinement> cut_around(const Affine& position, Interval within, std::int64_t shortest,
                                     std::span<const Dim> dims);

}  // namespace kiln::ir
