#include "ir/policy/policy.hpp"

#include <algorithm>
#include <numeric>

#include "ir/program/value.hpp"

namespace kiln::ir {
namespace {

/// Generated code: short vectors, unrolled until the registers are full.
void schedule_native(Draft& draft) {
  // Which loops there are.
  order_dims(draft);
  merge_dims(draft);
  // Tiles would unroll the indices of a scatter, and those of a split sum would cut a scan.
  const Stage& stage = draft.stage();
  const bool may_tile = !stage.scatters() && (stage.scanned.empty() || stage.pieces == 0);
  if (may_tile && (stream_words(draft) || tile_products(draft))) {
    divide_tasks(draft);
    choose_accumulators(draft);
    return plan_prefetches(draft);
  }
  const int lanes = most_lanes(draft);
  flatten_short_rows(draft, [&](std::int64_t period) {
    return period % lanes != 0 && pattern_suits(period, lanes, draft.machine());
  });
  block_for_cache(draft);
  keep_rows_whole(draft);
  place_pieces(draft);
  // Their tree and lanes, and then their steps, since those depend on what each body holds.
  choose_lane_count(draft);
  nest_with_cheapest_lanes(draft);
  share_looked_up_columns(draft);
  fill_registers(draft);
  // A task is a whole number of steps, and a reduction is as long as its task.
  divide_tasks(draft);
  choose_accumulators(draft);
  stream_large_results(draft);
  plan_prefetches(draft);
  run_ahead_of_streams(draft);
}

/// Vectors as long as the longest row needs, which cut it evenly.
void fit_lanes_to_rows(Draft& draft) {
  const Stage& stage = draft.stage();
  std::int64_t longest = 1;
  for_each_loop(stage.body, [&](Path path) {
    if (path.back()->lanes) longest = std::max(longest, stage.nominal_length(path.back()->dim));
  });
  const std::int64_t unit = std::lcm(stage.period(), tuning::kInterpreterGranule);
  const std::int64_t most = draft.machine().lanes / unit * unit;
  draft.apply(Lanes{static_cast<int>(next_multiple(even_share(longest, most), unit))});
}

/// Copies gain only where they share the work of adding to memory.
void share_accumulators(Draft& draft) {
  const Stage& stage = draft.stage();
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    if (!stage.accumulates_in_memory(loop)) return;
    const auto copies = std::min<std::int64_t>(kMaxCopies, stage.nominal_length(loop.dim));
    draft.apply(Unroll{loop.id, static_cast<int>(copies)});
  });
}

/// An interpreter pays for each instruction that it starts, so it gets long vectors and few copies.
void schedule_interpreted(Draft& draft) {
  order_dims(draft);
  merge_dims(draft);
  flatten_short_rows(draft, [&](std::int64_t period) {
    return period <= draft.machine().lanes / tuning::kInterpreterGranule;
  });
  block_for_cache(draft);
  place_pieces(draft);
  nest_with_cheapest_lanes(draft);
  fit_lanes_to_rows(draft);
  share_accumulators(draft);
  divide_tasks(draft);
  choose_accumulators(draft);
}

}  // namespace

void schedule_for_machine(Draft& draft) {
  if (draft.machine().gpu) return schedule_for_gpu(draft);
  (draft.machine().interpreted ? schedule_interpreted : schedule_native)(draft);
}

}  // namespace kiln::ir
