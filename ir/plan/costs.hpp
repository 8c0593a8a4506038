#pragma once

#include <cstdint>
#include <span>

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
bool crowds_cache(const Affine::Part& step, const Stage& stage);

// Costs are in vector instructions.

int cost_of(const Access& access, const Stage& stage, const Machine& machine);
/// Of any term but a load. For a reduction, of taking in one more vector.
int cost_of(const Term& term);
int cost_of(const Term& term, DimId lane, const Stage& stage, const Machine& machine);

/// Of one copy of a loop's body, without its inner loops, if every access is contiguous.
int cost_of_steps(const Loop& loop, const Stage& stage);

/// Work that a nest of loops must do.
struct Work {
  std::span<const TermId> terms;
  std::span<const int> stores;
  DimSet open;    ///< The loops around the nest.
  DimSet shared;  ///< The loops that all its work has.
};

/// The one of the shared dims along which the lanes run most cheaply, or none if inner nests had
/// better each choose their own.
DimId choose_lanes(const Work& work, const Stage& stage, std::span<const Buffer> buffers,
                   const Machine& machine);

}  // namespace kiln::ir
