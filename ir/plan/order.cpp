#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "ir/plan/passes.hpp"

namespace kiln::ir {
namespace {

std::int64_t magnitude(const Affine::Part& part) {
  return part.formula >= 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(part.coefficient);
}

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

bool can_merge(const Stage& stage, DimId outer, DimId inner, bool rows_may_repeat) {
  if (stage.dims[outer].extent.is_symbolic() || stage.dims[inner].extent.is_symbolic())
    return false;
  const std::int64_t length = stage.dims[inner].extent.length();
  const auto together = [&](DimSet set) { return set.has(outer) == set.has(inner); };
  const auto store_agrees = [&](const Store& store) {
    return together(store.dims) && together(store.combines) &&
           steps_as_one(store.address, outer, inner, length);
  };
  const auto term_agrees = [&](const Term& term) {
    if (term.kind == TermKind::reduce) {
      return together(term.free) && together(term.bound) && !rows_may_repeat;
    }
    return steps_as_one(term.affine, outer, inner, length) ||
           (rows_may_repeat && repeats_row(term, outer));
  };
  return together(stage.parallel) && stage.nominal_size({outer, inner}) < 0x1p62 &&
         std::ranges::all_of(stage.stores, store_agrees) &&
         std::ranges::all_of(stage.terms, term_agrees);
}

void merge(Stage& stage, DimId outer, DimId inner) {
  Dim& dim = stage.dims[inner];
  dim.extent = dim.extent.length() * stage.dims[outer].extent.length();
  dim.length = {dim.extent.length()};
  for (Term& term : stage.terms) {
    term.affine.remove(outer);
    term.free -= {outer};
    term.bound -= {outer};
  }
  for (Store& store : stage.stores) {
    store.address.remove(outer);
    store.dims -= {outer};
    store.combines -= {outer};
  }
  stage.parallel -= {outer};
  stage.crossed -= {outer};
  std::erase(stage.order, outer);
}

/// Lays short rows end to end if all that parts them is a row broadcast over the others, such as
/// the three means of an RGB image. That row becomes a pattern which a few vectors hold.
void flatten_short_rows(Stage& stage, const Machine& machine) {
  constexpr std::int64_t kMostVectors = 7;
  constexpr double kWorthThePattern = 1024;
  if (stage.order.size() < 2) return;
  const DimId inner = stage.order.back();
  const DimId outer = stage.order[stage.order.size() - 2];
  const std::int64_t period = stage.nominal_length(inner);
  const bool fits =
      machine.interpreted
          ? period <= machine.lanes / 16
          : period % machine.lanes != 0 && period / std::gcd(period, machine.lanes) <= kMostVectors;
  if (!fits || stage.nominal_size({outer, inner}) < kWorthThePattern ||
      !can_merge(stage, outer, inner, true)) {
    return;
  }
  for (Term& term : stage.terms) {
    if (repeats_row(term, outer) && term.free.has(inner)) term.period = period;
  }
  merge(stage, outer, inner);
  stage.periodic = inner;
}

}  // namespace

void order_dims(Stage& stage, std::span<const Buffer> buffers) {
  const std::size_t count = stage.dims.size();
  std::vector<double> outside(count * count);  // The bytes that would have one dim outside another.
  const auto vote = [&](const Affine& address, double element_bytes) {
    const double bytes = element_bytes * stage.nominal_size(address.dims());
    for (const Affine::Part& a : address.parts) {
      for (const Affine::Part& b : address.parts) {
        if (a.is_dim() && b.is_dim() && magnitude(a) > magnitude(b)) {
          outside[a.variable * count + b.variable] += bytes;
        }
      }
    }
  };
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load) vote(term.affine, size_of(term.type));
  }
  // A line that is written is also read, and later written back.
  for (const Store& store : stage.stores)
    vote(store.address, 1.5 * size_of(buffers[store.buffer].element));

  for (DimId dim = 0; dim < static_cast<DimId>(count); ++dim) {
    const auto is_inside = [&](DimId other) {
      return outside[dim * count + other] > outside[other * count + dim];
    };
    stage.order.insert(std::ranges::find_if(stage.order, is_inside), dim);
  }
  stage.move_outermost(stage.parallel);
}

void merge_dims(Stage& stage, const Machine& machine) {
  const auto merge_a_pair = [&] {
    for (std::size_t inner = stage.order.size(); inner-- > 0;) {
      for (std::size_t outer = inner; outer-- > 0;) {
        if (!can_merge(stage, stage.order[outer], stage.order[inner], false)) continue;
        merge(stage, stage.order[outer], stage.order[inner]);
        return true;
      }
    }
    return false;
  };
  while (merge_a_pair()) {
  }
  flatten_short_rows(stage, machine);
}

}  // namespace kiln::ir
