#pragma once

#include <span>
#include <vector>

#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

// Sums of narrow integers that take a 32-bit word of them at a time. Each lane then holds four
// bytes or two halves of its own sum, and the planner can tile, transpose and pack them as it does
// floats.
namespace kiln::ir {

/// A sum that can be taken in words.
struct WordSum {
  int elements = 0;             ///< Of a word; 0 if the term is no such sum.
  DimId dim = kNoDim;           ///< Along which they lie.
  std::vector<TermId> loads{};  ///< Those that step along it.
};

WordSum as_word_sum(const Stage& stage, TermId id);

/// Rewrites every such sum that has the dim `column`. The instructions want one factor of a product
/// prepared, and the sum corrected by that factor's own. That falls to the factor which has the
/// column if `prepares_columns`, and else to the other, so that a loop can hoist it.
void form_words(Stage& stage, std::span<const Buffer> buffers, const Machine& machine, DimId column,
                bool prepares_columns);

/// Lets the sums that correct one factor leave the loop over a dim that is no longer parallel.
void hoist_corrections(Stage& stage, DimId dim);

}  // namespace kiln::ir
