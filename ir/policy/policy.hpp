#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <initializer_list>

#include "ir/schedule/draft.hpp"
#include "ir/schedule/nest.hpp"

// The policies, and the choices that they are made of. Each choice looks at the draft and applies
// directives to it, so none can make a result wrong.
namespace kiln::ir {

/// Counts of lanes and of copies are powers of two, and at least 1.
inline int power_of_two_up_to(std::int64_t most) {
  return static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(most, 1, INT32_MAX))));
}

/// The size of each part, if a length is cut evenly into the fewest parts of at most `most`.
inline std::int64_t even_share(std::int64_t length, std::int64_t most) {
  return divide_up(length, divide_up(length, most));
}

/// The policy for a kind of machine.
void schedule_for_machine(Draft& draft);

/// The one for a GPU, in gpu.cpp.
void schedule_for_gpu(Draft& draft);

// order.cpp

/// Orders the dims by the traffic that each order would cause, and never by how they were written.
void order_dims(Draft& draft);
/// Nests the groups of dims in this order, outermost first. Within each, the order stays.
void order_groups(Draft& draft, std::initializer_list<DimSet> groups);
/// Whether every store writes neighbouring elements along the dim.
bool is_stored_along(const Draft& draft, DimId dim);
/// Has a scan down columns, or a scatter of rows, take a long piece of each row in turn.
void keep_rows_whole(Draft& draft);
/// Splits a dim along which each turn of an outer loop would read a large array anew.
void block_for_cache(Draft& draft);

// dims.cpp

/// Makes one dim of each two that every access steps through as one, or may in some calls.
void merge_dims(Draft& draft);
/// Lays short rows end to end if all that parts them is a row broadcast over the others, such as
/// the three means of an RGB image. That row becomes a pattern, if `suits(its length)`.
void flatten_short_rows(Draft& draft, const std::function<bool(std::int64_t period)>& suits);
/// Chooses the dim of the pieces, and where their partials accumulate.
void place_pieces(Draft& draft);

// stencils.cpp

/// The dim whose neighbouring turns load mostly the same elements, as a filter's rows do; or none.
DimId rows_that_share_loads(const Stage& stage);

/// Runs rows side by side whose look-ups have the same columns, so that those are worked out once.
void share_looked_up_columns(Draft& draft);

// lanes.cpp

/// The most lanes that the stage's arrays suggest: a register of their narrowest elements.
int most_lanes(const Draft& draft);
/// Whether a repeating pattern takes few enough vectors of so many lanes.
bool pattern_suits(std::int64_t period, int lanes, const Machine& machine);
/// On a machine that has all widths, gives the stage the lanes with which it costs least.
void choose_lane_count(Draft& draft);
/// The dim along which a nest's lanes cost least.
DimId cheapest_lanes(const NestWork& work, const Draft& draft);
/// Nests the loops, with the lanes of each nest where `choose` puts them. `recomputes` is as in
/// `Nest`.
void nest_with_lanes(Draft& draft, const LaneChooser& choose, bool recomputes = false);
void nest_with_cheapest_lanes(Draft& draft);

// products.cpp

/// The reduction that takes in most elements, or the first term if there is none.
TermId largest_reduction(const Stage& stage);

/// If most of the stage is a reduction whose loads can each serve several results, gives it its
/// loops, with register tiles and packed operands. Otherwise does nothing, and returns false.
bool tile_products(Draft& draft);

// words.cpp

/// If most of the stage is a sum of narrow integers whose loads can each serve several results, has
/// it take them in words. If its rows are also few, gives it its loops and returns true.
bool stream_words(Draft& draft);

// unroll.cpp

/// Unrolls loops to form tiles and to fill the registers.
void fill_registers(Draft& draft);
/// Gives each loop's reductions enough accumulators to hide their latency.
void choose_accumulators(Draft& draft);

// tasks.cpp

/// Cuts the parallel loops into tasks of a few microseconds.
void divide_tasks(Draft& draft);

// memory.cpp

/// Has results that are too large for the cache bypass it.
void stream_large_results(Draft& draft);
/// Fetches ahead where the hardware would not: across the passes over a row, and down strips.
void plan_prefetches(Draft& draft);
/// Where the machine `fetches_late`, also fetches ahead of plain streams and of the rows of tiles.
void run_ahead_of_streams(Draft& draft);

}  // namespace kiln::ir
