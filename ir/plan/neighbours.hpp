#pragma once

#include <optional>

#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// A load's place among those of neighbouring elements, as of `x[:, 0]`, `x[:, 1]` and so on.
struct Neighbours {
  int column;
  int columns;
};

/// If the load would go lane by lane, but has enough neighbours to be read with them as a tile.
std::optional<Neighbours> neighbours_of(const Term& load, DimId lane, const Stage& stage,
                                        const Machine& machine);

}  // namespace kiln::ir
