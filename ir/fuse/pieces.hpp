#pragma once

#include "ir/fuse/survey.hpp"

namespace kiln::ir {

/// Into how many pieces a reduction is split, or 0. Its `traits` still have the strides and the
/// arithmetic of its `operand`.
int choose_pieces(const Node& node, const Node& operand, const Traits& traits);

}  // namespace kiln::ir
