#include <algorithm>
#include <cstdlib>

#include "ir/plan/costs.hpp"
#include "ir/policy/accesses.hpp"
#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

void advance(Prefetch& prefetch, DimId dim, std::int64_t steps) {
  const Affine::Part part = prefetch.address.along(dim);
  prefetch.address.add({Affine::kOne, part.formula, part.coefficient * steps});
}

/// A pass over a row, followed inwards for as long as each loop holds just one other.
struct Pass {
  explicit Pass(const Loop& outermost) : loop(&outermost), dims{outermost.dim} {
    while (loop->inner.size() == 1) {
      loop = loop->inner.data();
      dims |= {loop->dim};
    }
  }
  const Loop* loop;  ///< The innermost of those loops.
  DimSet dims;       ///< Of them all.
};

/// While the costliest pass over a row computes, memory would idle, and then the light passes would
/// wait for it. So that pass fetches what they need: this row's results and the next row's inputs.
void overlap_passes(const Loop& rows, Draft& draft) {
  if (rows.dim == kNoDim || rows.inner.size() < 2) return;
  const Stage& stage = draft.stage();
  const std::vector<Pass> passes(rows.inner.begin(), rows.inner.end());
  const auto is_simple = [&](const Pass& pass) {
    return pass.loop->lanes && pass.loop->inner.empty() && pass.dims == passes[0].dims;
  };
  if (!std::ranges::all_of(passes, is_simple)) return;
  if (4 * stage.nominal_size(passes[0].dims) > static_cast<double>(draft.machine().l2_bytes))
    return;
  const Pass& busiest = *std::ranges::max_element(passes, {}, [&](const Pass& pass) {
    // A pass with traffic of its own is less in need of more.
    return cost_of_steps(*pass.loop, stage) *
           (&pass == &passes.front() || !pass.loop->stores.empty() ? 1 : 2);
  });

  for (const Pass& pass : passes) {
    if (&pass == &busiest) continue;
    for (Prefetch access : distant_accesses(*pass.loop, draft)) {
      if (!is_dense_along(access, pass.loop->dim) || !access.address.dims().has(rows.dim)) continue;

      if (!access.for_writing) advance(access, rows.dim, rows.unroll);
      draft.apply(FetchAhead{busiest.loop->id, access});
    }
  }
}

/// A strip of columns touches more rows than the hardware follows, so each row fetches ahead: the
/// next strip if the column is short, else a later row.
void run_ahead_of_strips(Path path, Draft& draft) {
  const Stage& stage = draft.stage();
  const Machine& machine = draft.machine();
  const Loop& loop = *path.back();
  const Loop* strip = lane_loop(path);
  if (strip == nullptr || strip == &loop ||
      stage.nominal_length(loop.dim) <= machine.prefetched_streams)
    return;
  for (Prefetch access : distant_accesses(loop, draft)) {
    const Affine::Part row = access.address.along(loop.dim);
    if (!is_dense_along(access, strip->dim) ||
        (row.formula < 0 && std::abs(row.coefficient) < machine.prefetched_bytes))
      continue;

    if (stage.nominal_length(loop.dim) <= tuning::kShortColumn) {
      advance(access, strip->dim, stage.step_of(*strip));
    } else {
      advance(access, loop.dim, tuning::kRowsAhead);
    }
    draft.apply(FetchAhead{loop.id, access});
    // A loop that only packs has nothing else to do while it waits, so it fetches both.
    if (loop.keeps.empty() || !stage.terms[stage.keeps[loop.keeps[0]].term].is_packed) continue;
    advance(access, strip->dim, stage.step_of(*strip));
    draft.apply(FetchAhead{loop.id, access});
  }
}

/// Memory would idle while a packed strip's tiles compute, and then the packing would wait for it.
void fetch_next_packed_strip(Path path, Draft& draft) {
  const Stage& stage = draft.stage();
  const Loop& sum = *path.back();
  if (!sum.is_register_tile || path.size() < 4) return;
  const Loop& rows = *path[path.size() - 2];
  const Loop& strip = *path[path.size() - 3];
  const Loop& packing = strip.inner.front();
  const std::int64_t row_count = stage.nominal_length(rows.dim);
  if (!strip.lanes || packing.keeps.empty() || stage.most_in_task(rows.dim) != row_count ||
      row_count > tuning::tiles::kRowsThatHidePacking)
    return;
  for (Prefetch next : distant_accesses(packing, draft)) {
    const std::int64_t column =
        next.address.along(packing.dim).coefficient * stage.nominal_length(packing.dim);
    if (column <= 0 || !is_dense_along(next, packing.dim) ||
        !next.address.along(strip.dim).steps_by(column))
      continue;
    next.address.remove(packing.dim);
    fetch_next_strip(next, column * stage.step_of(strip), path.last(2), draft);
  }
}

/// Sorting channels takes so many instructions that the core looks too few lines ahead by itself.
void run_ahead_of_channels(Path path, Draft& draft) {
  const Loop* lanes = lane_loop(path);
  if (lanes == nullptr || !draft.machine().all_widths) return;
  const Stage& stage = draft.stage();
  for (Prefetch access : distant_accesses(*path.back(), draft)) {
    const int size = size_of(draft.buffers()[access.buffer].element);
    const std::int64_t step = access.address.along(lanes->dim).coefficient;
    if (size >= 4 || !is_dense_along(access, lanes->dim) || step <= size) continue;
    // All the channels of a pixel are one stream.
    DimSet inside;
    for (const Loop* loop : path.subspan(std::ranges::find(path, lanes) - path.begin() + 1))
      inside |= {loop->dim};
    for (const DimId dim : inside) {
      if (is_dense_along(access, dim) && stage.nominal_length(dim) <= step)
        access.address.remove(dim);
    }
    if (access.address.dims().meets(inside)) continue;
    access.address.constant =
        access.address.constant / kCacheLine * kCacheLine + tuning::kChannelBytesAhead;
    draft.apply(FetchAhead{lanes->id, access});
  }
}

}  // namespace

void stream_large_results(Draft& draft) {
  const Stage& stage = draft.stage();
  const auto cache = static_cast<double>(draft.machine().last_level_bytes);
  const auto is_plain = [&](const Loop* loop) {
    return !loop->tiled && (loop->dim == kNoDim || !stage.dims[loop->dim].is_dynamic());
  };
  for_each_loop(stage.body, [&](Path path) {
    for (const int id : path.back()->stores) {
      const int size = size_of(draft.buffers()[stage.stores[id].buffer].element);
      if (stage.nominal_size(stage.stores[id].dims) * size >= cache &&
          stage.nominal_length(path.back()->dim) * size >= tuning::kShortestStream &&
          std::ranges::all_of(path, is_plain) && draft.allows(Stream{id})) {
        draft.apply(Stream{id});
      }
    }
  });
}

void plan_prefetches(Draft& draft) {
  for_each_loop(draft.stage().body, [&](Path path) {
    overlap_passes(*path.back(), draft);
    run_ahead_of_strips(path, draft);
    fetch_next_packed_strip(path, draft);
    run_ahead_of_channels(path, draft);
  });
}

}  // namespace kiln::ir
