#pragma once

#include <span>

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Gives a stage that has no loops yet so many lanes, and rewrites its integer terms in the
/// narrowest types that suit those and store the same values. Look-ups of neighbours then share
/// their loads. It may be done only once.
void narrow_to_lanes(Stage& stage, std::span<const Buffer> buffers, const Machine& machine,
                     int lanes);

}  // namespace kiln::ir
