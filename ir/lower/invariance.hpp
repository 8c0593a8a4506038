#pragma once

#include <vector>

#include "ir/plan/plan.hpp"

// Which operands change so seldom that the math may prepare for them.
namespace kiln::ir {

/// For each term, whether it is made of constants and inputs of rank 0 alone. One element of an
/// array does not count, since the same node may be computed elsewhere for all the elements, and
/// must get the same bits there.
std::vector<bool> find_numbers(const Plan& plan, const Stage& stage);

/// Whether each value of the operand serves many vectors of its user in a row.
bool is_steady(const Term& operand, const Term& user, const Stage& stage);

}  // namespace kiln::ir
