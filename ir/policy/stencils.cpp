#include <algorithm>
#include <utility>
#include <vector>

#include "ir/plan/costs.hpp"
#include "ir/plan/word_loads.hpp"
#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

/// The share of the loads along `inner` that the next turn of `rows` makes too, if some of them
/// move.
double share_of_loads(const Stage& stage, DimId rows, DimId inner) {
  std::vector<const Term*> loads;
  for (const Term& term : stage.terms) {
    if (term.is_plain_load() && term.free.has(inner)) loads.push_back(&term);
  }
  if (loads.size() < tuning::kFewestStencilLoads * stage.stores.size() ||
      loads.size() > tuning::kMostStencilLoads)
    return 0;
  double fixed = 0;
  double moving = 0;
  for (const Term* load : loads) {
    const Affine::Part step = load->affine.along(rows);
    const auto is_next = [&](const Term* other) {
      return other->affine.constant == load->affine.constant + step.coefficient &&
             other->buffer == load->buffer && other->affine.parts == load->affine.parts;
    };
    if (step.formula < 0 && std::ranges::any_of(loads, is_next))
      ++(step.coefficient == 0 ? fixed : moving);
  }
  return moving == 0 ? 0 : (fixed + moving) / static_cast<double>(loads.size());
}

}  // namespace

DimId rows_that_share_loads(const Stage& stage) {
  if (stage.order.size() < 2 || std::cmp_not_equal(stage.order.size(), stage.parallel.count()))
    return kNoDim;
  DimId best = kNoDim;
  double most = tuning::kLeastSharedLoads;
  DimSet inside;
  for (auto dim = stage.order.rbegin() + 1; dim != stage.order.rend(); ++dim) {
    inside |= {*(dim - 1)};
    if (stage.nominal_size(inside) < tuning::kShortestStencilRow) continue;
    if (const double share = share_of_loads(stage, *dim, stage.order.back()); share > most) {
      best = *dim;
      most = share;
    }
  }
  return best;
}

void share_looked_up_columns(Draft& draft) {
  const Stage& stage = draft.stage();
  const Machine& machine = draft.machine();
  const auto is_pixel = [](const Term& term) {
    return term.kind == TermKind::load && !term.operands.empty() && !picks_bytes(term) &&
           (reads_span(term) || !term.affine.dims().empty());
  };
  const auto pixels = std::ranges::count_if(stage.terms, is_pixel);
  if (pixels == 0 || pixels > tuning::kMostPixelsAtOnce / 2) return;
  const Term& pixel = *std::ranges::find_if(stage.terms, is_pixel);
  const DimSet columns = stage.terms[pixel.operands[reads_span(pixel) ? 1 : 0]].free;
  std::int64_t most = std::min<std::int64_t>(tuning::kCopies, tuning::kMostPixelsAtOnce / pixels);
  // Each row holds a table of its own, and they may have most of the registers.
  if (const int table = registers_of_table(pixel, stage, machine); table > 0)
    most = std::min(most, 3 * machine.registers / 4 / (pixels * table));
  if (most < 2) return;
  for_each_loop(stage.body, [&](Path path) {
    if (path.size() < 3 || !path.back()->lanes || !columns.has(path.back()->dim)) return;
    const Loop& rows = *path[path.size() - 2];
    const Unroll unroll{rows.id, static_cast<int>(std::min(most, stage.nominal_length(rows.dim)))};
    const bool collide = std::ranges::any_of(pixel.affine.parts, [&](const Affine::Part& step) {
      return step.variable == rows.dim && step.formula < 0 &&
             step.coefficient % tuning::kCollidingRowBytes == 0;
    });
    if (!collide && !columns.has(rows.dim) && draft.allows(unroll)) draft.apply(unroll);
  });
}

}  // namespace kiln::ir
