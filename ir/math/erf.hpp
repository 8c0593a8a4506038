#pragma once

#include "ir/math/function.hpp"

namespace kiln::ir::math {

/// erf of a number that is not negative.
Value erf_of_size(const Value& size, Accuracy accuracy);

}  // namespace kiln::ir::math
