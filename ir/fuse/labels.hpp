#pragma once

#include <span>

#include "ir/fuse/survey.hpp"

namespace kiln::ir {

/// Sets `Traits::labels` of each node that is used. They tell axes apart where lengths cannot, as
/// in a square array.
void label_axes(const Graph& graph, std::span<Traits> traits);

}  // namespace kiln::ir
