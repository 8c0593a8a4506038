#pragma once

#include "ir/schedule/draft.hpp"
#include "tests/support/tensor.hpp"

namespace kiln::test {

/// Applies random directives, of those that the draft allows, with no thought of speed.
void schedule_at_random(ir::Draft& draft, Random& random);

}  // namespace kiln::test
