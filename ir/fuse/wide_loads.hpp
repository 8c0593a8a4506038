#pragma once

#include <optional>

#include "ir/plan/terms.hpp"

namespace kiln::ir {

/// If the term puts two neighbours in one of the first `inputs` buffers together, as in
/// `u16(x[0]) | u16(x[1]) << 8`, the one load that gives the same. It need not be aligned.
std::optional<Term> as_one_load(const Term& term, const TermBuilder& terms, int inputs);

}  // namespace kiln::ir
