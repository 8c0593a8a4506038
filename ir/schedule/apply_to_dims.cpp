// The directives that come before the loops are nested.

#include <algorithm>

#include "ir/index/indexing.hpp"
#include "ir/plan/words.hpp"
#include "ir/schedule/draft.hpp"
#include "ir/schedule/partials.hpp"

namespace kiln::ir {
namespace {

bool steps_as_one(const Affine& affine, DimId outer, DimId inner, std::int64_t inner_length) {
  const Affine::Part a = affine.along(outer);
  const Affine::Part b = affine.along(inner);
  return a.formula == b.formula && a.coefficient % inner_length == 0 &&
         a.coefficient / inner_length == b.coefficient;
}

/// Whether the load reads the same short row in every turn of the outer loop.
bool repeats_row(const Term& term, DimId outer) {
  return term.is_plain_load() && !term.free.has(outer);
}

template <class Change>
void change_dim_sets(Stage& stage, const Change& change) {
  for (Term& term : stage.terms) {
    change(term.free);
    change(term.bound);
  }
  for (Store& store : stage.stores) {
    change(store.dims);
    change(store.combines);
  }
  change(stage.parallel);
  change(stage.crossed);
  change(stage.scattered);
}

/// Whether the dims of the stage may still change, and this is one that is whole.
bool is_free_to_change(const Stage& stage, DimId dim) {
  return stage.piece_dim == kNoDim && stage.periodic == kNoDim &&
         std::ranges::count(stage.order, dim) == 1 && !stage.dims[dim].is_blocked() &&
         !(stage.counters | stage.in_sequence | stage.scanned).has(dim) && dim != stage.live.dim;
}

/// Whether a stage that computes partials could do so with only these parallel dims.
bool has_dim_for_pieces(const Stage& stage, DimSet parallel) {
  const auto keeps_positions_parallel = [&](const Store& store) {
    return !finds_position(store.reduction) || (store.dims - store.combines).within(parallel);
  };
  return std::ranges::all_of(stage.stores, keeps_positions_parallel) &&
         std::ranges::any_of(stage.order, [&](DimId dim) {
           return (parallel & stage.crossed).has(dim) && !stage.dims[dim].is_blocked();
         });
}

}  // namespace

bool Draft::is_legal(const Reorder& reorder) const {
  if (is_nested() || stage_.piece_dim != kNoDim) return false;
  if (!std::ranges::is_permutation(reorder.order, stage_.order)) return false;
  DimSet outside;
  for (const DimId dim : reorder.order) {
    const DimId counter = stage_.dims[dim].counter;
    if (counter != kNoDim && !outside.has(counter)) return false;
    if (!stage_.parallel.has(dim) && !stage_.parallel.within(outside)) return false;
    for (const DimSet by_number : {stage_.in_sequence, stage_.scattered}) {
      for (const DimId other : (outside & by_number)) {
        if (by_number.has(dim) && other > dim) return false;
      }
    }
    outside |= {dim};
  }
  return true;
}

bool Draft::is_legal(const Merge& merge) const {
  const DimId outer = merge.outer;
  const DimId inner = merge.inner;
  if (is_nested() || outer == inner) return false;
  if (!is_free_to_change(stage_, outer) || !is_free_to_change(stage_, inner)) return false;
  // A pattern must know where a loop's tail starts.
  if (stage_.dims[inner].is_dynamic() || (merge.repeats_row && stage_.dims[outer].is_dynamic()))
    return false;
  const std::int64_t length = stage_.dims[inner].length.constant;
  const auto together = [&](DimSet set) { return set.has(outer) == set.has(inner); };
  if (!together(stage_.scattered) || (stage_.scatters() && merge.repeats_row)) return false;
  // The updates of a scatter keep their order, so only neighbouring dims of its indices merge.
  for (const DimId dim : stage_.scattered) {
    if (stage_.scattered.has(inner) && (outer > inner || (outer < dim && dim < inner)))
      return false;
  }
  const auto store_agrees = [&](const Store& store) {
    return together(store.dims) && together(store.combines) &&
           steps_as_one(store.address, outer, inner, length);
  };
  const auto term_agrees = [&](const Term& term) {
    if (term.kind == TermKind::reduce || term.kind == TermKind::scan) {
      return together(term.free) && together(term.bound) && !merge.repeats_row;
    }
    return steps_as_one(term.affine, outer, inner, length) ||
           (merge.repeats_row && repeats_row(term, outer));
  };
  // A pattern needs the lanes, in every nest.
  const auto has_lanes = [&](const Store& store) { return store.dims.has(inner); };
  return together(stage_.parallel) && stage_.nominal_size({outer, inner}) < 0x1p62 &&
         std::ranges::all_of(stage_.stores, store_agrees) &&
         std::ranges::all_of(stage_.terms, term_agrees) &&
         (!merge.repeats_row || std::ranges::any_of(stage_.stores, has_lanes));
}

void Draft::perform(const Merge& merge) {
  Dim& dim = stage_.dims[merge.inner];
  for (Term& term : stage_.terms) {
    if (merge.repeats_row && repeats_row(term, merge.outer) && term.free.has(merge.inner)) {
      term.period = dim.length.constant;
    }
    term.affine.remove(merge.outer);
  }
  for (Store& store : stage_.stores) store.address.remove(merge.outer);
  change_dim_sets(stage_, [&](DimSet& set) { set -= {merge.outer}; });
  std::erase(stage_.order, merge.outer);
  if (merge.repeats_row) stage_.periodic = merge.inner;
  if (dim.band == 0) dim.band = stage_.dims[merge.outer].band * dim.length.constant;
  dim.typical = dim.length.constant * stage_.nominal_length(merge.outer);
  dim.length = quantities_.product(dim.length, stage_.dims[merge.outer].length);
}

bool Draft::is_legal(const MergeIfPacked& merge) const {
  const DimSet both{merge.outer, merge.inner};
  if (is_nested() || both.count() != 2 || !both.within(stage_.parallel - stage_.crossed))
    return false;
  if (!is_free_to_change(stage_, merge.outer) || !is_free_to_change(stage_, merge.inner))
    return false;
  const auto agrees = [&](DimSet set) { return both.within(set) || !both.meets(set); };
  // The strides of a call must not choose the order of a reduction.
  const auto term_agrees = [&](const Term& term) {
    return agrees(term.affine.dims()) && (term.kind != TermKind::reduce || !both.meets(term.free));
  };
  const auto store_agrees = [&](const Store& store) { return agrees(store.address.dims()); };
  return stage_.dims[merge.inner].is_dynamic() && std::ranges::all_of(stage_.terms, term_agrees) &&
         std::ranges::all_of(stage_.stores, store_agrees);
}

void Draft::perform(const MergeIfPacked& merge) {
  Dim& outer = stage_.dims[merge.outer];
  Dim& inner = stage_.dims[merge.inner];
  Quantity is_packed{1};
  const auto require_packed = [&](const Affine& address) {
    const auto stride = [&](DimId dim) { return stride_of(address.along(dim), quantities_); };
    if (!address.dims().has(merge.inner)) return;
    const Quantity row = quantities_.product(inner.length, stride(merge.inner));
    is_packed = quantities_.product(is_packed, quantities_.equal(row, stride(merge.outer)));
  };
  for (const Term& term : stage_.terms) require_packed(term.affine);
  for (const Store& store : stage_.stores) require_packed(store.address);

  const Quantity rows = quantities_.maximum(quantities_.product(is_packed, outer.length), {1});
  outer.typical = stage_.nominal_length(merge.outer);
  outer.length = quantities_.quotient(outer.length, rows);
  inner.length = quantities_.product(inner.length, rows);
}

bool Draft::is_legal(const Split& split) const {
  if (is_nested() || !is_free_to_change(stage_, split.dim)) return false;
  const Dim& dim = stage_.dims[split.dim];
  return stage_.dims.size() < kMaxDims && split.span > 1 && !stage_.scattered.has(split.dim) &&
         (dim.is_dynamic() || split.span < dim.length.constant);
}

void Draft::perform(const Split& split) {
  const auto counter = static_cast<DimId>(stage_.dims.size());
  Dim& dim = stage_.dims[split.dim];
  dim.span = {split.span};
  dim.blocks = quantities_.quotient(dim.length, dim.span);
  dim.counter = counter;
  const Dim blocks{.length = dim.blocks, .typical = divide_up(dim.typical, split.span)};
  stage_.dims.push_back(blocks);
  stage_.counters |= {counter};
  stage_.order.insert(std::ranges::find(stage_.order, split.dim), counter);
  change_dim_sets(stage_, [&](DimSet& set) {
    if (set.has(split.dim)) set |= {counter};
  });
}

bool Draft::is_legal(const Serialise& serialise) const {
  return !is_nested() && stage_.piece_dim == kNoDim && serialise.dim != kNoDim &&
         serialise.dim == stage_.innermost(stage_.parallel) &&
         (stage_.pieces == 0 ||
          has_dim_for_pieces(stage_, stage_.parallel - DimSet{serialise.dim}));
}

void Draft::perform(const Serialise& serialise) {
  stage_.parallel -= {serialise.dim};
  if (has_applied<Words>()) hoist_corrections(stage_, serialise.dim);
}

bool Draft::is_legal(const Pack& pack) const {
  return !is_nested() && pack.term >= 0 && pack.term < std::ssize(stage_.terms) &&
         stage_.periodic == kNoDim;
}

bool Draft::is_legal(const Pieces& pieces) const {
  const auto needs_registers = [](const Store& store) {
    return store.is_partial() && finds_position(store.reduction);
  };
  return !is_nested() && stage_.piece_dim == kNoDim && stage_.pieces > 0 &&
         (stage_.parallel & stage_.crossed).has(pieces.dim) &&
         !stage_.dims[pieces.dim].is_blocked() &&
         !(pieces.in_memory && std::ranges::any_of(stage_.stores, needs_registers));
}

void Draft::perform(const Pieces& pieces) {
  stage_.piece_dim = pieces.dim;
  arrange_partials(stage_, pieces.in_memory);
}

}  // namespace kiln::ir
