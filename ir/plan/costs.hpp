#pragma once

#include <cstdint>

#include "ir/machine.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// How the lanes of a vector lie in memory.
enum class Pattern : std::uint8_t {
  broadcast,
  contiguous,
  periodic,   ///< A short row, repeated.
  shuffled,   ///< Reversed, or a few elements apart: whole loads and a shuffle.
  tile,       ///< Far apart, but adjacent along another dim: transposed in registers.
  scattered,  ///< Each lane on its own.
};

struct Access {
  Pattern pattern = Pattern::broadcast;
  DimId columns = kNoDim;  ///< For a tile, the dim along which its elements are adjacent.
};

Access classify(const Affine& address, Type element, DimId lane, const Stage& stage,
                const Machine& machine);
Access classify(const Term& load, DimId lane, const Stage& stage, const Machine& machine);

/// Whether the lines that a dim steps through fall into so few of the first-level cache's sets that
/// they evict each other.
bool crowds_cache(const Affine::Part& step, const Stage& stage, const Machine& machine);

// Costs are in vector instructions.

int cost_of(const Access& access, const Stage& stage, const Machine& machine);
/// Of any term but a load. For a reduction, of taking in one more vector.
int cost_of(const Term& term);
int cost_of(const Term& term, DimId lane, const Stage& stage, const Machine& machine);

/// Of one copy of a loop's body, without its inner loops, if every access is contiguous.
int cost_of_steps(const Loop& loop, const Stage& stage);

}  // namespace kiln::ir
