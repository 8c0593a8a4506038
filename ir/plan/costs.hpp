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
  table,      ///< Looked up in a table that registers hold.
  words,      ///< Looked up in rows so short that one 32-bit word has all their columns.
  scattered,  ///< Each lane on its own.
};

struct Access {
  Pattern pattern = Pattern::broadcast;
  DimId columns = kNoDim;  ///< For a tile or words, the dim along which elements are adjacent.
  int cost = 1;            ///< Of one vector.
};

Access classify(const Affine& address, Type element, DimId lane, const Stage& stage,
                const Machine& machine);
Access classify(const Term& load, DimId lane, const Stage& stage, const Machine& machine);

/// Whether registers serve as a table of so many consecutive elements.
bool fits_registers(std::int64_t entries, Type element, const Stage& stage, const Machine& machine);
/// For a load that looks up in such a table, its entries; else 0.
int entries_in_registers(const Term& load, const Stage& stage, const Machine& machine);
/// The registers that those fill.
int registers_of_table(const Term& load, const Stage& stage, const Machine& machine);

/// Whether the lines that a dim steps through fall into so few of the first-level cache's sets that
/// they evict each other.
bool crowds_cache(const Affine::Part& step, const Stage& stage, const Machine& machine);

// Costs are in vector instructions.

/// For any term but a load. For a reduction, it is the cost of one more vector.
int cost_of(const Term& term);
/// The same with the lanes that the stage has.
int cost_of(const Term& term, const Stage& stage);
/// The same for any term, loads too, if the lanes run along `lane`.
int cost_of(const Term& term, DimId lane, const Stage& stage, const Machine& machine);

/// Of one copy of a loop's body, without its inner loops, if every access is contiguous.
int cost_of_steps(const Loop& loop, const Stage& stage);

/// How many tables of so many bytes a scatter fills side by side: a power of two.
int tables_at_once(double bytes);

}  // namespace kiln::ir
