#include <algorithm>
#include <cmath>

#include "ir/policy/policy.hpp"
#include "ir/schedule/time.hpp"

namespace kiln::ir {

void divide_tasks(Draft& draft) {
  const Stage& stage = draft.stage();
  std::vector<const Loop*> loops;
  for (const Loop* loop = &stage.body; std::ssize(loops) < stage.parallel.count();) {
    ensure(loop->inner.size() == 1, "a parallel loop is not shared by the whole stage");
    loop = loop->inner.data();
    loops.push_back(loop);
  }
  const bool has_outer_tiles =
      loops.size() > 1 && std::any_of(loops.begin(), loops.end() - 1, [&](const Loop* loop) {
        return loop->tiled && !stage.is_flat(*loop);
      });

  // From the inside out, a task takes whole loops until it is long enough.
  double task = estimate_nanoseconds(stage, draft.machine()) / stage.nominal_size(stage.parallel);
  for (auto at = loops.rbegin(); at != loops.rend(); ++at) {
    const Loop& loop = **at;
    const Dim& dim = stage.dims[loop.dim];
    double wanted = std::min(tuning::kTaskNanoseconds / task, 0x1p40);
    if (has_outer_tiles && loop.lanes) wanted = std::min(wanted, tuning::kWidestTileTask);
    if (has_outer_tiles && loop.tiled) wanted = std::max(wanted, tuning::kShortestTileTask);
    if (dim.band != 0) wanted = std::min(wanted, static_cast<double>(dim.band));
    const Distribute distribute{loop.dim, static_cast<std::int64_t>(std::ceil(wanted))};

    auto span = static_cast<double>(stage.nominal_length(loop.dim));
    const bool is_long = std::max(1.5 * wanted, static_cast<double>(stage.step_of(loop))) < span;
    if (loop.dim == stage.piece_dim) {
      draft.apply(distribute);
      span /= stage.pieces;
    } else if ((is_long || dim.is_dynamic()) && draft.allows(distribute)) {
      draft.apply(distribute);
      span = std::min(span, static_cast<double>(dim.span.constant));
    }
    task *= span;
  }
}

}  // namespace kiln::ir
