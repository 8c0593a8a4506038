#pragma once

#include "ir/lower/evaluator.hpp"

namespace kiln::ir {

/// Emits the one store of a stage that scatters, for all the copies of the body that it is in.
void emit_scatter(ProgramBuilder& builder, Position& position, Accessor& accessor,
                  Evaluator& evaluator, const Stage& stage);

}  // namespace kiln::ir
