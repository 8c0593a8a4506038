#pragma once

#include "tests/support/check.hpp"

namespace kiln::test {

/// A reduction with exact results, some of whose turns a comparison of indices rules out. Its
/// inputs may have an infinity or a NaN anywhere.
Case masked_program(Random& random);

}  // namespace kiln::test
