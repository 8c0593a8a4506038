#pragma once

#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {

/// Where the `count` least elements of each row stand along the last axis, in order; or else the
/// greatest. NaN is greater than all, and of equal elements the earlier comes first.
Tensor first_positions(Tensor x, Extent count, bool greatest);

}  // namespace kiln::ir::lang
