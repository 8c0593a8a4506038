#include <algorithm>
#include <bit>
#include <utility>

#include "ir/plan/passes.hpp"
#include "ir/plan/survey.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

bool is_partial(const Store& store) { return !store.combines.empty(); }

/// The outermost reduced loop that is long enough to make the pieces, else the longest.
DimId choose_piece_dim(const Stage& stage) {
  DimId longest = kNoDim;
  for (const DimId dim : stage.order) {
    if (!(stage.parallel & stage.crossed).has(dim)) continue;
    if (stage.nominal_length(dim) >= 4 * std::int64_t{stage.pieces}) return dim;
    if (longest == kNoDim || stage.nominal_length(dim) > stage.nominal_length(longest))
      longest = dim;
  }
  return longest;
}

/// Whether more results lie side by side than a strip of registers holds.
bool has_wide_rows(const Stage& stage) {
  constexpr std::int64_t kWidestStrip = 64;
  const DimId last = stage.innermost(stage.parallel);
  const auto counts = [&](const Store& store) { return finds_position(store.reduction); };
  return !stage.crossed.has(last) && stage.nominal_length(last) > kWidestStrip &&
         std::ranges::none_of(stage.stores,
                              [&](const Store& s) { return is_partial(s) && counts(s); });
}

/// Leaves to the term only the reduced loops inside the results' own.
void accumulate_in_memory(Stage& stage, Store& store) {
  const DimId last_kept = stage.innermost(store.dims - store.combines);
  DimSet inner;
  for (auto dim = stage.order.rbegin(); *dim != last_kept; ++dim) {
    if (store.combines.has(*dim) && !stage.parallel.has(*dim)) inner |= {*dim};
  }
  store.dims -= inner;
  store.combines -= inner;
  TermBuilder terms(stage);
  const Type type = terms[store.value].type;
  const bool is_widened = terms[store.value].kind != TermKind::reduce;
  const auto operands = terms[is_widened ? terms[store.value].operands[0] : store.value].operands;
  store.value = terms.reduce(store.reduction, operands, inner, store.dims,
                             kMaxSumDepth - kPiecesDepth - kMemoryDepth);
  if (is_widened) store.value = terms.map(Op::cast, type, {store.value});
}

/// The loops over the store's results alone, which write `value` to `buffer`.
Loop fill_loops(Stage& stage, std::span<Loop* const> path, Store store, BufferId buffer,
                TermId value) {
  store.dims -= std::exchange(store.combines, {});
  store.buffer = buffer;
  store.compensation = -1;
  store.value = value;
  Loop nest{.steps = {{value}}, .stores = {static_cast<int>(stage.stores.size())}};
  for (auto loop = path.rbegin(); loop != path.rend(); ++loop) {
    if (!store.dims.has((*loop)->dim)) continue;
    if (nest.dim != kNoDim) nest = Loop{.inner = {std::move(nest)}};
    nest.dim = (*loop)->dim;
    nest.lanes = (*loop)->lanes;
    nest.unroll = (*loop)->unroll;
  }
  stage.stores.push_back(std::move(store));
  return nest;
}

}  // namespace

void arrange_partials(Stage& stage) {
  if (stage.pieces == 0) return;
  stage.piece_dim = choose_piece_dim(stage);
  const bool in_order = has_wide_rows(stage);
  if (!in_order) stage.move_outermost(stage.parallel - stage.crossed);
  for (Store& store : stage.stores) {
    if (!is_partial(store)) continue;
    if (in_order || !(store.dims - store.combines).within(stage.parallel)) {
      accumulate_in_memory(stage, store);
    } else {
      store.dims -= std::exchange(store.combines, {});
    }
  }
}

void start_accumulators(Stage& stage, std::vector<Buffer>& buffers) {
  std::vector<Loop> fills;
  for_each_loop(stage.body, [&](std::span<Loop* const> path) {
    for (const int id : path.back()->stores) {
      const Store store = stage.stores[id];
      if (!is_partial(store)) continue;
      const Type type = buffers[store.buffer].element;
      const TermId start = TermBuilder(stage).constant(type, identity(store.reduction, type));
      fills.push_back(fill_loops(stage, path, store, store.buffer, start));

      if (store.reduction != Reduction::sum || !is_float(type)) continue;
      double additions = 1;
      for (const Loop* loop : path) {
        if (!store.combines.has(loop->dim)) continue;
        const std::int64_t length = stage.most_in_task(loop->dim).value_or(INT32_MAX);
        additions *= static_cast<double>(divide_up(length, loop->unroll));
        if (stage.dims[loop->dim].extent.is_symbolic()) additions *= loop->unroll;
      }
      const bool has_inner_loops = stage.terms[store.value].depth < kMaxSumDepth;
      const int room = has_inner_loops ? kMemoryDepth : kMaxSumDepth - kPiecesDepth;
      if (depth_of_copies(store, path) + additions - 1 <= room) continue;
      stage.stores[id].compensation = static_cast<BufferId>(buffers.size());
      buffers.push_back(Buffer(buffers[store.buffer]));
      fills.push_back(fill_loops(stage, path, store, stage.stores[id].compensation, start));
    }
  });
  stage.body.inner.insert(stage.body.inner.begin(), fills.begin(), fills.end());
}

}  // namespace kiln::ir
