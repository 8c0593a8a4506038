#pragma once

#include "ir/compile.hpp"
#include "ir/plan/plan.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {

/// The program that runs a range of the stage's tasks: its loops unrolled, with their tails.
Program lower(const Plan& plan, const Stage& stage, const Request& request);

}  // namespace kiln::ir
