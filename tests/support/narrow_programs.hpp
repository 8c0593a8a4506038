#pragma once

#include "tests/support/check.hpp"

// Random kernels on narrow integers, whose results are exact.
namespace kiln::test {

/// Sums over the pairs of rows of two arrays: of products, plain or in scaled blocks, or of the
/// bits that differ. Each factor may be unpacked, looked up or moved first.
Case narrow_product(Random& random);

/// A weighted sum of neighbouring pixels, at indices that mostly lie near each other, but may be
/// clamped or count from the end.
Case resampling(Random& random);

}  // namespace kiln::test
