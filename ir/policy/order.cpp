#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

std::int64_t magnitude(const Affine::Part& part) {
  return part.formula >= 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(part.coefficient);
}

/// For each two dims, the bytes that would have the first outside the second.
class Votes {
 public:
  explicit Votes(const Stage& stage)
      : stage_(stage), bytes_(stage.dims.size() * stage.dims.size()) {}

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

  void add_accesses(std::span<const Buffer> buffers) {
    for (const Term& term : stage_.terms) {
      if (term.kind == TermKind::load) add(term.affine, size_of(term.type));
    }
    for (const Store& store : stage_.stores)
      add(store.address, tuning::kStoreTraffic * size_of(buffers[store.buffer].element));
  }

  bool prefer_outside(DimId outer, DimId inner) {
    return between(outer, inner) > between(inner, outer);
  }

 private:
  double& between(DimId outer, DimId inner) { return bytes_[outer * stage_.dims.size() + inner]; }

  const Stage& stage_;
  std::vector<double> bytes_;
};

}  // namespace

void order_dims(Draft& draft) {
  const Stage& stage = draft.stage();
  Votes votes(stage);
  votes.add_accesses(draft.buffers());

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
  DimSet scattered = stage.scattered;
  for (DimId& dim : reorder.order) {
    if (!stage.scattered.has(dim)) continue;
    dim = *scattered;
    ++scattered;
  }
  draft.apply(std::move(reorder));
}

void keep_rows_whole(Draft& draft) {
  const Stage& stage = draft.stage();
  const DimSet serial = stage.scanned | stage.scattered;
  const DimId column = stage.innermost(stage.parallel);
  if (serial.empty() || column == kNoDim || stage.pieces > 0) return;
  Votes votes(stage);
  votes.add_accesses(draft.buffers());
  const DimId row = stage.innermost(serial);
  const Store& store = stage.stores[0];
  const bool is_inside =
      stage.scatters()
          ? store.address.along(column).steps_by(size_of(draft.buffers()[store.buffer].element))
          : votes.prefer_outside(row, column);
  // Inner loops would spend the time that a strip waits for memory.
  if (!is_inside || stage.order.back() != row ||
      stage.nominal_length(column) <= tuning::kWidestStrip)
    return;
  const std::int64_t length = stage.nominal_length(column);
  const std::int64_t span = divide_up(length, divide_up(length, tuning::kSerialRow));
  const Split split{column, divide_up(span, tuning::kWidestStrip) * tuning::kWidestStrip};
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
    if (term.kind != TermKind::load || !term.operands.empty() || !term.free.has(inner)) continue;
    if (stage.nominal_size(stage.parallel - term.free) < tuning::kLeastRereads) continue;
    bytes += size_of(term.type) * stage.nominal_size((term.free - stage.parallel) | DimSet{inner});
  }
  if (bytes <= tuning::kCacheBytes) return;

  // A power of two, so that it is a whole number of most loops' steps.
  const double fits =
      tuning::kBlockBytes / bytes * static_cast<double>(stage.nominal_length(inner));
  const Split split{inner,
                    static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(fits)))};
  if (split.span < draft.machine().lanes || !draft.allows(split)) return;
  draft.apply(split);
  Reorder reorder{stage.order};
  const auto counter = std::ranges::find(reorder.order, stage.dims[inner].counter);
  std::rotate(reorder.order.begin(), counter, counter + 1);
  draft.apply(std::move(reorder));
}

}  // namespace kiln::ir
