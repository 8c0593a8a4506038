// The policy for a GPU. A vector is spread over a team of threads, and a task is what one team does
// with no loop that could have been another team's.

#include <algorithm>

#include "ir/plan/costs.hpp"
#include "ir/policy/gpu_layout.hpp"
#include "ir/policy/policy.hpp"
#include "ir/program/value.hpp"
#include "ir/schedule/nest.hpp"

namespace kiln::ir {
namespace {

using namespace tuning::gpu;

void nest_along(Draft& draft, const Layout& layout) {
  const Stage& stage = draft.stage();
  const auto choose = [&](const NestWork& work) {
    if (work.candidates.has(layout.lane)) return layout.lane;
    DimSet inside;
    for (const TermId id : work.terms) inside |= stage.terms[id].free | stage.terms[id].bound;
    for (const int id : work.stores) inside |= stage.stores[id].dims;
    return (inside - work.open).has(layout.lane) ? kNoDim : densest_dim(draft, work.candidates);
  };
  // A row that left the registers would have to go to memory, which costs more than its arithmetic.
  nest_with_lanes(draft, choose, !layout.is_resident);
}

/// Has the teams of a block share the longest reduction, if its results alone make too few threads.
void share_reduction(Draft& draft, const Layout& layout) {
  const Stage& stage = draft.stage();
  if (layout.is_resident || layout.tiled != kNoDim) return;
  const DimSet results = stage.parallel - stage.crossed;
  const double threads = stage.nominal_size(results) * std::max(stage.pieces, 1) *
                         (results.has(layout.lane) ? 1.0 / stage.lanes : 1) * stage.team.threads;
  if (threads >= kEnoughThreads) return;
  Share best{kNoDim, 1};
  for (const DimId dim : reduced_dims(stage)) {
    const auto most = std::min<std::int64_t>(length_in_task(stage, dim) / kShortestShare,
                                             kMostSharingThreads / stage.team.threads);
    const Share share{dim, power_of_two_up_to(most)};
    if (share.teams > best.teams && draft.allows(share)) best = share;
  }
  if (best.dim != kNoDim) draft.apply(best);
}

/// A tile's columns and a resident row are written out. Otherwise the innermost loop of a reduction
/// gets enough copies to keep several loads in flight.
int copies_for(const Loop& loop, const Stage& stage, const Layout& layout) {
  if (loop.dim == layout.tiled) return layout.tile_columns;
  const std::int64_t turns = length_in_task(stage, loop.dim) / stage.pitch_of(loop);
  if (layout.tiled != kNoDim || (stage.parallel - stage.crossed).has(loop.dim)) return 1;
  if (layout.is_resident) return stage.parallel.has(layout.lane) ? static_cast<int>(turns) : 1;

  const Loop* body = &loop;
  if (loop.inner.size() == 1 && loop.inner[0].lanes && stage.is_flat(loop.inner[0]))
    body = loop.inner.data();
  if (!body->inner.empty()) return 1;
  const int lanes = stage.team.lanes_a_thread();
  const std::int64_t room = kMostCode / (lanes * std::max(cost_of_steps(*body, stage), 1));
  return static_cast<int>(
      std::max<std::int64_t>(std::min({turns, room, kMostInFlight, kLanesOfALoop / lanes}), 1));
}

void shape_loops(Draft& draft, const Layout& layout) {
  const Stage& stage = draft.stage();
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    if (loop.dim == kNoDim) return;
    draft.apply(Interleave{loop.id, tuning::kCopies});
    if (loop.lanes) {
      // Only whole vectors move as tiles.
      if (layout.tiled == kNoDim && !layout.has_strided_stores) draft.apply(Predicate{loop.id});
      return;
    }
    const Unroll unroll{loop.id, copies_for(loop, stage, layout), loop.dim == layout.tiled};
    if (unroll.copies == 1 || !draft.allows(unroll)) return;
    draft.apply(unroll);
    // Other warps hide the latency of a chain. Ways only keep a long sum shallow.
    const int ways = std::min<int>(unroll.copies / tuning::kCopies, kMaxCopies);
    if (ways > 1 && !loop.reductions.empty())
      draft.apply(Accumulate{loop.id, ways, !stage.is_flat(loop), false});
  });
}

void make_a_task_of_each_turn(Draft& draft) {
  const Stage& stage = draft.stage();
  for_each_loop(stage.body, [&](Path path) {
    const Distribute distribute{path.back()->dim, 1};
    if (distribute.dim != kNoDim && !stage.is_flat(*path.back()) && draft.allows(distribute))
      draft.apply(distribute);
  });
}

}  // namespace

void schedule_for_gpu(Draft& draft) {
  order_dims(draft);
  merge_dims(draft);
  place_pieces(draft);
  const Layout layout = choose_layout(draft);
  draft.apply(Spread{layout.team});
  nest_along(draft, layout);
  share_reduction(draft, layout);
  shape_loops(draft, layout);
  make_a_task_of_each_turn(draft);
}

}  // namespace kiln::ir
