// The directives that come before the loops are nested.

#include <algorithm>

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
  return term.kind == TermKind::load && term.operands.empty() && !term.free.has(outer);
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
}

/// Whether the dims of the stage may still change, and this is one that is whole.
bool is_free_to_change(const Stage& stage, DimId dim) {
  return stage.piece_dim == kNoDim && stage.periodic == kNoDim &&
         std::ranges::count(stage.order, dim) == 1 && !stage.dims[dim].is_blocked() &&
         !stage.counters.has(dim);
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
    outside |= {dim};
  }
  return true;
}

bool Draft::is_legal(const Merge& merge) const {
  const DimId outer = merge.outer;
  const DimId inner = merge.inner;
  if (is_nested() || outer == inner) return false;
  for (const DimId dim : {outer, inner}) {
    if (!is_free_to_change(stage_, dim) || stage_.dims[dim].extent.is_symbolic()) return false;
  }
  const std::int64_t length = stage_.dims[inner].extent.length();
  const auto together = [&](DimSet set) { return set.has(outer) == set.has(inner); };
  const auto store_agrees = [&](const Store& store) {
    return together(store.dims) && together(store.combines) &&
           steps_as_one(store.address, outer, inner, length);
  };
  const auto term_agrees = [&](const Term& term) {
    if (term.kind == TermKind::reduce) {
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
      term.period = dim.extent.length();
    }
    term.affine.remove(merge.outer);
  }
  for (Store& store : stage_.stores) store.address.remove(merge.outer);
  change_dim_sets(stage_, [&](DimSet& set) { set -= {merge.outer}; });
  std::erase(stage_.order, merge.outer);
  if (merge.repeats_row) stage_.periodic = merge.inner;
  dim.extent = dim.extent.length() * stage_.dims[merge.outer].extent.length();
  dim.length = {dim.extent.length()};
}

bool Draft::is_legal(const Split& split) const {
  if (is_nested() || !is_free_to_change(stage_, split.dim)) return false;
  const Extent extent = stage_.dims[split.dim].extent;
  return stage_.dims.size() < kMaxDims && split.span > 1 &&
         (extent.is_symbolic() || split.span < extent.length());
}

void Draft::perform(const Split& split) {
  const auto counter = static_cast<DimId>(stage_.dims.size());
  Dim& dim = stage_.dims[split.dim];
  dim.span = {split.span};
  dim.blocks = quantities_.quotient(dim.length, dim.span);
  dim.counter = counter;
  const Dim blocks{.extent = dim.extent.is_symbolic() ? dim.extent : dim.blocks.constant,
                   .length = dim.blocks,
                   .typical = divide_up(tuning::kTypicalLength, split.span)};
  stage_.dims.push_back(blocks);
  stage_.counters |= {counter};
  stage_.order.insert(std::ranges::find(stage_.order, split.dim), counter);
  change_dim_sets(stage_, [&](DimSet& set) {
    if (set.has(split.dim)) set |= {counter};
  });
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
