#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

std::int64_t magnitude(const Affine::Part& part) {
  return part.formula >= 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(part.coefficient);
}

/// For each two dims, the bytes that would have the first outside the second.
class Votes {
 public:
  explicit Votes(const Draft& draft)
      : stage_(draft.stage()), bytes_(stage_.dims.size() * stage_.dims.size()) {
    for (const Term& term : stage_.terms) {
      if (term.kind == TermKind::load) add(term.affine, size_of(term.type));
    }
    for (const Store& store : stage_.stores)
      add(store.address, tuning::kStoreTraffic * size_of(draft.buffers()[store.buffer].element));
  }

  bool prefer_outside(DimId outer, DimId inner) {
    return between(outer, inner) > between(inner, outer);
  }

 private:
  void add(const Affine& address, double element_bytes) {
    const DimSet dims = address.dims();
    const double bytes = element_bytes * stage_.nominal_size(dims);
    for (const Affine::Part& outer : address.parts) {
      if (!outer.is_dim()) continue;
      for (const Affine::Part& inner : address.parts) {
        if (inner.is_dim() && magnitude(outer) > magnitude(inner)) {
          between(outer.variable, inner.variable) += bytes;
        }
      }
      // The rows that a reduction reads are used up while they are in the cache.
      if (dims.within(stage_.parallel)) continue;
      for (const DimId inner : stage_.parallel - dims) between(outer.variable, inner) += bytes;
    }
  }

  double& between(DimId outer, DimId inner) { return bytes_[outer * stage_.dims.size() + inner]; }

  const Stage& stage_;
  std::vector<double> bytes_;
};

}  // namespace

void order_dims(Draft& draft) {
  const Stage& stage = draft.stage();
  Votes votes(draft);

  Reorder reorder;
  for (const DimSet group : {stage.parallel, ~stage.parallel - stage.in_sequence}) {
    std::vector<DimId> dims;
    for (const DimId dim : stage.order) {
      if (!group.has(dim)) continue;
      const auto is_inside = [&](DimId other) { return votes.prefer_outside(dim, other); };
      dims.insert(std::ranges::find_if(dims, is_inside), dim);
    }
    reorder.order.insert(reorder.order.end(), dims.begin(), dims.end());
  }
  for (const DimId dim : stage.in_sequence) reorder.order.push_back(dim);
  // The dims of a scatter's indices keep the places that they were given, but fill them by number.
  DimSet scattered = stage.scattered;
  for (DimId& dim : reorder.order) {
    if (!stage.scattered.has(dim)) continue;
    dim = *scattered;
    ++scattered;
  }
  draft.apply(std::move(reorder));
}

void order_groups(Draft& draft, std::initializer_list<DimSet> groups) {
  Reorder reorder;
  for (const DimSet group : groups) {
    for (const DimId dim : draft.stage().order) {
      if (group.has(dim)) reorder.order.push_back(dim);
    }
  }
  draft.apply(std::move(reorder));
}

bool is_stored_along(const Draft& draft, DimId dim) {
  return std::ranges::all_of(draft.stage().stores, [&](const Store& store) {
    return store.address.along(dim).steps_by(size_of(draft.buffers()[store.buffer].element));
  });
}

void keep_rows_whole(Draft& draft) {
  const Stage& stage = draft.stage();
  const DimSet serial = stage.scanned | stage.scattered;
  const DimId column = stage.innermost(stage.parallel);
  if (serial.empty() || column == kNoDim || stage.pieces > 0) return;
  const DimId row = stage.innermost(serial);
  const bool is_inside =
      stage.scatters() ? is_stored_along(draft, column) : Votes(draft).prefer_outside(row, column);
  // Inner loops would spend the time that a strip waits for memory.
  if (!is_inside || stage.order.back() != row ||
      stage.nominal_length(column) <= tuning::kWidestStrip)
    return;
  const std::int64_t span = even_share(stage.nominal_length(column), tuning::kSerialRow);
  const Split split{column, next_multiple(span, tuning::kWidestStrip)};
  if (draft.allows(split)) draft.apply(split);
  draft.apply(Serialise{column});
  Reorder reorder{stage.order};
  const auto at = std::ranges::find(reorder.order, column);
  std::rotate(at, at + 1, reorder.order.end());
  if (draft.allows(reorder)) draft.apply(std::move(reorder));
}

void block_for_cache(Draft& draft) {
  const Stage& stage = draft.stage();
  if (stage.pieces > 0 || stage.parallel.count() < 2) return;
  const DimId inner = stage.innermost(stage.parallel);
  double bytes = 0;  // That one run of the inner loop reads, and the next run reads again.
  for (const Term& term : stage.terms) {
    if (!term.is_plain_load() || !term.free.has(inner)) continue;
    if (stage.nominal_size(stage.parallel - term.free) < tuning::kLeastRereads) continue;
    bytes += size_of(term.type) * stage.nominal_size((term.free - stage.parallel) | DimSet{inner});
  }
  if (bytes <= tuning::kCacheBytes) return;

  // A power of two, so that it is a whole number of most loops' steps.
  const double fits =
      tuning::kBlockBytes / bytes * static_cast<double>(stage.nominal_length(inner));
  const Split split{inner, power_of_two_up_to(static_cast<std::int64_t>(fits))};
  if (split.span < draft.machine().lanes || !draft.allows(split)) return;
  draft.apply(split);
  Reorder reorder{stage.order};
  const auto counter = std::ranges::find(reorder.order, stage.dims[inner].counter);
  std::rotate(reorder.order.begin(), counter, counter + 1);
  draft.apply(std::move(reorder));
}

}  // namespace kiln::ir
