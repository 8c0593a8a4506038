#include "ir/schedule/partials.hpp"

#include <algorithm>
#include <utility>

#include "ir/plan/terms.hpp"
#include "ir/schedule/sums.hpp"

namespace kiln::ir {
namespace {

/// The additions to memory that a register tile's sum may have, beyond its own `kProductDepth`.
constexpr int kProductMemoryDepth = 64;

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
Loop fill_loops(Stage& stage, Path path, Store store, BufferId buffer, TermId value) {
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
    nest.predicated = (*loop)->predicated;
  }
  stage.stores.push_back(std::move(store));
  return nest;
}

/// Whether the task's results of the store are just one vector, or a few, which a GPU can hold.
bool fits_in_registers(const Store& store, Path path, const Stage& stage) {
  const DimSet kept = store.dims - store.combines;
  return stage.is_on_gpu() && std::ranges::all_of(path, [&](const Loop* loop) {
           return !kept.has(loop->dim) || stage.is_flat(*loop);
         });
}

}  // namespace

void arrange_partials(Stage& stage, bool in_memory) {
  if (!in_memory) stage.move_outermost(stage.parallel - stage.crossed);
  for (Store& store : stage.stores) {
    if (!store.is_partial()) continue;
    const DimSet kept = store.dims - store.combines;
    if ((in_memory && !kept.empty()) || !kept.within(stage.parallel)) {
      accumulate_in_memory(stage, store);
    } else {
      store.dims -= std::exchange(store.combines, {});
    }
  }
}

void start_accumulators(Stage& stage, std::vector<Buffer>& buffers) {
  std::vector<Loop> fills;
  for_each_loop(std::as_const(stage.body), [&](Path path) {
    for (const int id : path.back()->stores) {
      if (!stage.stores[id].is_partial()) continue;
      stage.stores[id].held = fits_in_registers(stage.stores[id], path, stage);
      const Store store = stage.stores[id];
      const Type type = buffers[store.buffer].element;
      const TermId start = TermBuilder(stage).constant(type, identity(store.reduction, type));
      fills.push_back(fill_loops(stage, path, store, store.buffer, start));

      if (store.reduction != Reduction::sum || !is_float(type)) continue;
      double additions = 1;
      for (const Loop* loop : path) {
        if (!store.combines.has(loop->dim)) continue;
        const std::int64_t length = stage.most_in_task(loop->dim).value_or(INT32_MAX);
        additions *= static_cast<double>(divide_up(length, loop->unroll));
        if (stage.is_ragged(*loop)) additions *= loop->unroll;
      }
      const bool has_inner_loops = stage.terms[store.value].depth < kMaxSumDepth;
      int room = has_inner_loops ? kMemoryDepth : kMaxSumDepth - kPiecesDepth;
      if (stage.terms[store.value].depth == kProductDepth) room = kProductMemoryDepth;
      if (depth_of_copies(store, path) + additions - 1 <= room) continue;
      stage.stores[id].compensation = static_cast<BufferId>(buffers.size());
      buffers.push_back(Buffer(buffers[store.buffer]));
      fills.push_back(fill_loops(stage, path, store, stage.stores[id].compensation, start));
    }
  });
  stage.body.inner.insert(stage.body.inner.begin(), fills.begin(), fills.end());
}

}  // namespace kiln::ir
