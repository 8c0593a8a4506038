#pragma once

#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

// A rough time, in nanoseconds, for all of a stage on one thread.
namespace kiln::ir {

/// If its dynamic axes have their typical length.
double estimate_nanoseconds(const Stage& stage, const Machine& machine);

/// Scaled to the lengths of each call.
Quantity estimate_for_each_call(const Stage& stage, const Machine& machine, Quantities& quantities);

}  // namespace kiln::ir
