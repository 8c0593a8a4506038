#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// What a nest of loops must do.
struct NestWork {
  std::span<const TermId> terms;
  std::span<const int> stores;
  DimSet open;        ///< The loops around the nest.
  DimSet shared;      ///< The loops that all its work has.
  DimSet candidates;  ///< Those of them along which its lanes may run.
};

/// Gives one of the candidates, or `kNoDim` if the nests inside had better each choose their own.
using LaneChooser = std::function<DimId(const NestWork&)>;

struct Nesting {
  Loop body;
  std::vector<Keep> keeps;
};

/// Builds the tree of loops in the stage's order. Each term lands in the outermost loop that has
/// its dims, and what a later pass would recompute at some cost is kept, unless it `recomputes`.
Nesting nest_loops(const Stage& stage, const Machine& machine, const LaneChooser& choose,
                   bool recomputes = false);

}  // namespace kiln::ir
