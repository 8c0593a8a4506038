#pragma once

#include <span>

#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Has look-ups of neighbours, as `x[i, j]` and `x[i, j + 1]` are in an interpolation, share one
/// load for each lane. That they are near is only likely, since an index may be clamped or count
/// from the end; so each load keeps a rare path of its own.
void join_near_look_ups(Stage& stage, std::span<const Buffer> buffers);

}  // namespace kiln::ir
