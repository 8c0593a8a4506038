#include <algorithm>
#include <cstdlib>

#include "ir/plan/costs.hpp"
#include "ir/plan/passes.hpp"

namespace kiln::ir {
namespace {

using Path = std::span<Loop* const>;

/// The accesses of a loop's own steps and stores to arrays too large to stay in the cache.
std::vector<Prefetch> distant_accesses(const Loop& loop, const Stage& stage,
                                       std::span<const Buffer> buffers, const Machine& machine) {
  std::vector<Prefetch> accesses;
  const auto add = [&](BufferId buffer, const Affine& address, bool for_writing) {
    const double bytes = stage.nominal_size(address.dims()) * size_of(buffers[buffer].element);
    if (2 * bytes > static_cast<double>(machine.l2_bytes))
      accesses.push_back({buffer, address, for_writing});
  };
  for (const Step& step : loop.steps) {
    const Term& term = stage.terms[step.term];
    if (step.keep < 0 && term.kind == TermKind::load && term.operands.empty())
      add(term.buffer, term.affine, false);
  }
  for (const int id : loop.stores) {
    const Store& store = stage.stores[id];
    if (!store.streams && store.combines.empty()) add(store.buffer, store.address, true);
  }
  return accesses;
}

void advance(Prefetch& prefetch, DimId dim, std::int64_t steps) {
  const Affine::Part part = prefetch.address.along(dim);
  prefetch.address.add({Affine::kOne, part.formula, part.coefficient * steps});
}

void add_once(Loop& loop, const Prefetch& prefetch) {
  if (std::ranges::find(loop.prefetches, prefetch) == loop.prefetches.end())
    loop.prefetches.push_back(prefetch);
}

bool is_dense_along(const Prefetch& access, DimId dim) {
  const Affine::Part step = access.address.along(dim);
  return step.formula < 0 && step.coefficient != 0 && std::abs(step.coefficient) <= 16;
}

/// While the costliest pass over a row computes, memory would idle, and then the light passes would
/// wait for it. So that pass fetches what they need: this row's results and the next row's inputs.
void overlap_passes(Loop& rows, const Stage& stage, std::span<const Buffer> buffers,
                    const Machine& machine) {
  const auto is_simple = [&](const Loop& pass) {
    return pass.lanes && pass.inner.empty() && pass.dim == rows.inner[0].dim;
  };
  if (rows.dim == kNoDim || rows.inner.size() < 2 || !std::ranges::all_of(rows.inner, is_simple))
    return;
  Loop& busiest = *std::ranges::max_element(rows.inner, {}, [&](const Loop& pass) {
    // The first and the last pass have traffic of their own.
    const bool is_end = &pass == &rows.inner.front() || &pass == &rows.inner.back();
    return cost_of_steps(pass, stage) * (is_end ? 1 : 2);
  });

  if (4 * stage.nominal_length(busiest.dim) > machine.l2_bytes) return;
  for (const Loop& pass : rows.inner) {
    if (&pass == &busiest) continue;
    for (Prefetch access : distant_accesses(pass, stage, buffers, machine)) {
      if (!is_dense_along(access, pass.dim) || !access.address.dims().has(rows.dim)) continue;

      if (!access.for_writing) advance(access, rows.dim, rows.unroll);
      add_once(busiest, access);
    }
  }
}

/// A strip of columns touches more rows than the hardware follows, so each row fetches ahead: the
/// next strip if the column is short, else a later row.
void run_ahead_of_strips(Path path, const Stage& stage, std::span<const Buffer> buffers,
                         const Machine& machine) {
  constexpr std::int64_t kFollowedRows = 8;
  constexpr std::int64_t kNearby = 512;
  constexpr std::int64_t kShortColumn = 64;
  constexpr std::int64_t kRowsAhead = 8;
  Loop& loop = *path.back();
  const Loop* strip = lane_loop(path);
  if (strip == nullptr || strip == &loop || stage.nominal_length(loop.dim) <= kFollowedRows) return;
  for (Prefetch access : distant_accesses(loop, stage, buffers, machine)) {
    const Affine::Part row = access.address.along(loop.dim);
    if (!is_dense_along(access, strip->dim) ||
        (row.formula < 0 && std::abs(row.coefficient) < kNearby))
      continue;

    if (stage.nominal_length(loop.dim) <= kShortColumn) {
      advance(access, strip->dim, stage.step_of(*strip));
    } else {
      advance(access, loop.dim, kRowsAhead);
    }
    add_once(loop, access);
  }
}

}  // namespace

void plan_prefetches(Stage& stage, std::span<const Buffer> buffers, const Machine& machine) {
  if (machine.interpreted) return;
  for_each_loop(stage.body, [&](Path path) {
    overlap_passes(*path.back(), stage, buffers, machine);
    run_ahead_of_strips(path, stage, buffers, machine);
  });
}

}  // namespace kiln::ir
