#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "ir/plan/plan.hpp"

// A schedule says which loops run a stage's terms, as a list of directives. Every legal one
// computes the same values, but for the order of a float sum. They come in three phases: those on
// dims, one `Nest`, and those on loops.
namespace kiln::ir {

/// The dims, outermost first. The parallel ones come before all others.
struct Reorder {
  std::vector<DimId> order;
};

/// Makes one dim of two that every access steps through as one. With `repeats_row`, a load may
/// instead read the same row in each turn of `outer`, and becomes a repeating pattern.
struct Merge {
  DimId outer, inner;
  bool repeats_row = false;
};

/// The same for two parallel dims whose strides come with each call. If those make them one, the
/// call gives the inner dim all the elements, and the outer one a single turn.
struct MergeIfPacked {
  DimId outer, inner;
};

/// Cuts a dim into blocks of `span` elements, the last of which may be shorter. A new dim, just
/// outside it, counts the blocks; it has no lanes and no copies.
struct Split {
  DimId dim;
  std::int64_t span;
};

/// Takes the innermost parallel dim from the tasks, so that its turns can share a keep.
struct Serialise {
  DimId dim;
};

/// Keeps a term for all the turns of a loop that would repeat it, however little it costs. That
/// lays its elements out in the order in which they are used.
struct Pack {
  TermId term;
};

/// For a stage that computes partials, which must have this last in its phase: the dim whose blocks
/// the pieces are, and whether results accumulate in memory, so that a wide array is read in order.
/// Otherwise their loops move outermost, and they accumulate in registers.
struct Pieces {
  DimId dim;
  bool in_memory;
};

/// Builds the tree of loops. For each nest that has a choice, in the order in which they are
/// formed, the dim along which its lanes run, or `kNoDim` to leave that to the nests inside it.
struct Nest {
  std::vector<DimId> lane_dims;
  bool recomputes = false;  ///< A pass keeps nothing for later ones but its reductions.
};

/// The lanes of each vector, if not all that the machine has. On one that has all widths it comes
/// just before `Nest`, and narrows the integer terms to suit.
struct Lanes {
  int count;
};

/// In place of `Lanes`: has sums of narrow integers take them a word at a time, as `form_words`
/// does.
struct Words {
  DimId column;
  bool prepares_columns;
};

/// Runs copies of a loop's body side by side. Those of an outer loop are jammed into the inner
/// ones.
struct Unroll {
  LoopId loop;
  int copies;
  bool tiled = false;  ///< The copies are there to be the columns of tiles.
};

/// How many copies of a loop's steps to compute together.
struct Interleave {
  LoopId loop;
  int copies;
};

/// Sets the fields of the same names in the loop's `Accumulation`. It follows the loop's `Unroll`.
struct Accumulate {
  LoopId loop;
  int ways;
  bool joins_ways;
  bool screens;
  bool stops = false;
};

/// Makes a register tile of the copies around a loop that only reduces. They are computed one by
/// one, in the order that holds the fewest operands; and its sums of products get `kProductDepth`,
/// unless they are in sequence.
struct Tile {
  LoopId loop;
};

/// Gives each task about `span` elements of a parallel dim: a whole number of its loop's steps. The
/// span of the dim of the pieces follows from their number. It follows every `Unroll`.
struct Distribute {
  DimId dim;
  std::int64_t span;
};

/// Has a store's whole, contiguous vectors bypass the cache.
struct Stream {
  int store;
};

/// Adds a prefetch to each turn of a loop.
struct FetchAhead {
  LoopId loop;
  Prefetch prefetch;
};

/// On a GPU, which must have this before `Nest`: the threads that hold a vector, and so its lanes.
struct Spread {
  Team team;
};

/// On a GPU: has each turn of a loop with lanes count them, so that it needs no tail.
struct Predicate {
  LoopId loop;
};

/// On a GPU: gives each task several teams, which take the turns of a dim in rotation.
struct Share {
  DimId dim;
  int teams;
};

using Directive = std::variant<Reorder, Merge, MergeIfPacked, Split, Pieces, Nest, Lanes, Unroll,
                               Interleave, Accumulate, Distribute, Stream, FetchAhead, Spread,
                               Predicate, Share, Serialise, Pack, Tile, Words>;
using Schedule = std::vector<Directive>;

}  // namespace kiln::ir
