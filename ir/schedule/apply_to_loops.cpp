// The directives that build the tree of loops and shape it.

#include <algorithm>

#include "ir/plan/narrowing.hpp"
#include "ir/plan/terms.hpp"
#include "ir/plan/words.hpp"
#include "ir/program/value.hpp"
#include "ir/schedule/draft.hpp"
#include "ir/schedule/nest.hpp"

namespace kiln::ir {
namespace {

/// The innermost loop of a sum in sequence is unrolled as the columns of tiles are.
void unroll_in_sequence(Loop& loop, const Stage& stage) {
  const Dim& dim = stage.dims[loop.dim];
  if (loop.reductions.empty() || stage.innermost(stage.terms[loop.reductions[0]].bound) != loop.dim)
    return;
  const bool is_short = !dim.is_dynamic() && dim.length.constant <= kMaxTileColumns;
  loop.unroll = static_cast<int>(is_short ? dim.length.constant : kMaxTileColumns / 2);
  loop.tiled = true;
}

}  // namespace

bool Draft::is_legal(const Nest& /*nest*/) const {
  // Which lanes are legal shows only as the nests are formed.
  return is_ready_to_nest() && machine_.gpu == stage_.is_on_gpu();
}

void Draft::perform(const Nest& nest) {
  std::size_t next = 0;
  const auto choose = [&](const NestWork& work) {
    ensure(next < nest.lane_dims.size(), "a schedule has too few choices of lanes");
    const DimId dim = nest.lane_dims[next++];
    ensure(dim == kNoDim || work.candidates.has(dim), "a schedule has lanes where none can run");
    return dim;
  };
  Nesting nesting = nest_loops(stage_, machine_, choose, nest.recomputes);
  stage_.body = std::move(nesting.body);
  stage_.keeps = std::move(nesting.keeps);
  // Loops with other live ranges could read what such a keep lacks.
  const auto spans_ranges = [&](const Keep& keep) {
    return keep.inner.has(stage_.live.dim) && keep.inner.meets(stage_.dims_of_live_bounds());
  };
  if (std::ranges::any_of(stage_.keeps, spans_ranges)) stage_.live.bounds = {};
  const auto number = [&](const auto& self, Loop& loop) -> void {
    loop.id = static_cast<LoopId>(loops_.size());
    loops_.push_back(&loop);
    if (stage_.in_sequence.has(loop.dim)) unroll_in_sequence(loop, stage_);
    for (Loop& inner : loop.inner) self(self, inner);
  };
  number(number, stage_.body);
}

bool Draft::is_legal(const Lanes& lanes) const {
  if (machine_.all_widths) {
    return is_ready_to_nest() && !has_applied<Lanes>() && !has_applied<Words>() &&
           2 * lanes.count >= machine_.lanes && 4 * machine_.lanes % lanes.count == 0;
  }
  return is_nested() && !is_distributed_ && machine_.interpreted && lanes.count <= machine_.lanes &&
         lanes.count > 0 && lanes.count % tuning::kInterpreterGranule == 0;
}

void Draft::perform(const Lanes& lanes) {
  stage_.lanes = lanes.count;
  if (machine_.all_widths) narrow_to_lanes(stage_, buffers_, machine_, lanes.count);
}

bool Draft::is_legal(const Words& /*words*/) const {
  return machine_.all_widths && is_legal(Lanes{machine_.lanes}) && stage_.periodic == kNoDim;
}

void Draft::perform(const Words& words) {
  form_words(stage_, buffers_, machine_, words.column, words.prepares_columns);
  perform(Lanes{machine_.lanes});
}

bool Draft::is_legal(const Unroll& unroll) const {
  if (!has_loop(unroll.loop) || is_distributed_) return false;
  const Loop& loop = *loops_[unroll.loop];
  if (stage_.in_sequence.has(loop.dim) && !loop.reductions.empty()) return false;
  const bool is_single =
      (stage_.counters | stage_.outer_scattered()).has(loop.dim) || loop.predicated;
  const int most = is_single ? 1 : machine_.tile_columns;
  return unroll.copies >= loop.accumulation.ways && unroll.copies <= most;
}

void Draft::perform(const Unroll& unroll) {
  loops_[unroll.loop]->unroll = unroll.copies;
  loops_[unroll.loop]->tiled = unroll.tiled;
}

bool Draft::is_legal(const Interleave& interleave) const {
  return (interleave.loop == 0 || has_loop(interleave.loop)) && is_nested() &&
         interleave.copies >= 1 && interleave.copies <= static_cast<int>(kMaxCopies);
}

void Draft::perform(const Interleave& interleave) {
  loops_[interleave.loop]->interleave = interleave.copies;
}

bool Draft::is_legal(const Accumulate& accumulate) const {
  if (!has_loop(accumulate.loop)) return false;
  const Loop& loop = *loops_[accumulate.loop];
  const int most = stage_.in_sequence.has(loop.dim) ? 1 : std::min<int>(loop.unroll, kMaxCopies);
  return accumulate.ways >= 1 && accumulate.ways <= most &&
         ((loop.lanes && !machine_.gpu) || !accumulate.screens) &&
         (!accumulate.stops || (!machine_.gpu && may_stop_early(loop, stage_)));
}

void Draft::perform(const Accumulate& accumulate) {
  loops_[accumulate.loop]->accumulation = {.ways = accumulate.ways,
                                           .joins_ways = accumulate.joins_ways,
                                           .screens = accumulate.screens,
                                           .stops = accumulate.stops};
}

bool Draft::is_legal(const Tile& tile) const {
  if (!has_loop(tile.loop)) return false;
  const Loop& loop = *loops_[tile.loop];
  return !loop.reductions.empty() && loop.inner.empty() && loop.stores.empty() &&
         loop.keeps.empty();
}

void Draft::perform(const Tile& tile) {
  loops_[tile.loop]->is_register_tile = true;
  if (stage_.in_sequence.has(loops_[tile.loop]->dim)) return;  // Its other copies must round alike.
  for (const TermId id : loops_[tile.loop]->reductions) {
    Term& term = stage_.terms[id];
    if (term.reduction == Reduction::sum && term.operands.size() == 2) term.depth = kProductDepth;
  }
}

bool Draft::is_legal(const Distribute& distribute) const {
  // Tasks that shared a result's reduced dim would each write the same partial.
  const bool is_shared = stage_.crossed.has(distribute.dim) && distribute.dim != stage_.piece_dim;
  return is_nested() && stage_.parallel.has(distribute.dim) && !is_shared &&
         stage_.dims[distribute.dim].span == Quantity{} && distribute.span >= 1;
}

void Draft::perform(const Distribute& distribute) {
  // The parallel loops are the outermost, and each is the only one over its dim.
  const Loop& loop = **std::ranges::find(loops_, distribute.dim, &Loop::dim);
  Dim& dim = stage_.dims[distribute.dim];
  const std::int64_t step = stage_.step_of(loop);
  if (distribute.dim == stage_.piece_dim) {
    dim.blocks = {stage_.pieces};
    dim.span = quantities_.round_up(quantities_.quotient(dim.length, dim.blocks), step);
  } else {
    dim.span = quantities_.round_up({distribute.span}, step);
    dim.blocks = quantities_.quotient(dim.length, dim.span);
  }
  tasks_ = quantities_.product(tasks_, dim.blocks);
  is_distributed_ = true;
}

bool Draft::is_legal(const Stream& stream) const {
  return std::ranges::any_of(loops_, [&](const Loop* loop) {
    if (!loop->lanes || std::ranges::count(loop->stores, stream.store) == 0) return false;
    const Store& store = stage_.stores[stream.store];
    return !store.is_partial() && !stage_.scatters(store) && !buffers_[store.buffer].may_be_ring &&
           store.address.along(loop->dim).steps_by(size_of(buffers_[store.buffer].element));
  });
}

bool Draft::is_legal(const FetchAhead& fetch) const { return has_loop(fetch.loop); }

void Draft::perform(const FetchAhead& fetch) {
  std::vector<Prefetch>& prefetches = loops_[fetch.loop]->prefetches;
  if (std::ranges::count(prefetches, fetch.prefetch) == 0) prefetches.push_back(fetch.prefetch);
}

}  // namespace kiln::ir
