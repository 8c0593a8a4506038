#pragma once

#include "ir/math/function.hpp"

namespace kiln::ir::math {

/// x = m 2^e, with m between the roots of 1/2 and 2. Where log(x) is infinite or NaN, so is e.
struct Decomposed {
  Value m;
  Value e;
};

Decomposed decompose(const Value& x);

/// log(1 + x), for x in [0, 1].
Value log1p_of_fraction(const Value& x, Accuracy accuracy);

}  // namespace kiln::ir::math
