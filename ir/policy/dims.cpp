#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

bool merge_a_pair(Draft& draft) {
  const std::vector<DimId>& order = draft.stage().order;
  for (std::size_t inner = order.size(); inner-- > 0;) {
    for (std::size_t outer = inner; outer-- > 0;) {
      const Merge merge{order[outer], order[inner]};
      if (!draft.allows(merge) || merge.outer == rows_that_share_loads(draft.stage())) continue;
      draft.apply(merge);
      return true;
    }
  }
  return false;
}

/// The outermost reduced loop that is long enough to make the pieces, else the longest.
DimId choose_piece_dim(const Stage& stage) {
  DimId longest = kNoDim;
  for (const DimId dim : stage.order) {
    if (!(stage.parallel & stage.crossed).has(dim)) continue;
    if (stage.nominal_length(dim) >= tuning::kLeastPieceLength * stage.pieces) return dim;
    if (longest == kNoDim || stage.nominal_length(dim) > stage.nominal_length(longest)) {
      longest = dim;
    }
  }
  return longest;
}

}  // namespace

void merge_dims(Draft& draft) {
  while (merge_a_pair(draft)) {
  }
  // A dynamic axis may turn out to be short, and its rows to be packed.
  const std::vector<DimId>& order = draft.stage().order;
  for (std::size_t outer = order.size(); outer-- > 0;) {
    const MergeIfPacked merge{order[outer], order.back()};
    if (draft.allows(merge)) draft.apply(merge);
  }
}

void flatten_short_rows(Draft& draft, const std::function<bool(std::int64_t period)>& suits) {
  const Stage& stage = draft.stage();
  if (stage.order.size() < 2) return;
  const Merge merge{stage.order[stage.order.size() - 2], stage.order.back(), true};
  if (suits(stage.nominal_length(merge.inner)) &&
      stage.nominal_size({merge.outer, merge.inner}) >= tuning::kLeastPatternElements &&
      draft.allows(merge)) {
    draft.apply(merge);
  }
}

void place_pieces(Draft& draft) {
  const Stage& stage = draft.stage();
  if (stage.pieces == 0) return;
  const DimId last = stage.innermost(stage.parallel);
  const bool has_wide_rows = !draft.machine().gpu && !stage.crossed.has(last) &&
                             stage.nominal_length(last) > tuning::kWidestStrip;
  Pieces pieces{choose_piece_dim(stage), has_wide_rows};
  pieces.in_memory = pieces.in_memory && draft.allows(pieces);
  draft.apply(pieces);
}

}  // namespace kiln::ir
