#include "ir/schedule/keeps.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "ir/program/value.hpp"

namespace kiln::ir {
namespace {

/// What the loops that fill and read a keep ask of it.
struct KeepUse {
  std::int64_t copies = 1;
  std::optional<DimId> lane;
  bool same_lanes = true;
  bool flat = true;
  const Loop* level = nullptr;   ///< The loop in whose turns it lives.
  const Loop* filler = nullptr;  ///< The innermost loops that fill it, and last read it.
  const Loop* last_reader = nullptr;
};

void note_use(KeepUse& use, Keep& keep, Path path, const Stage& stage) {
  const DimSet free = stage.terms[keep.term].free;
  std::int64_t copies = 1;
  DimId lane = kNoDim;
  for (const Loop* loop : path) {
    if (!free.has(loop->dim) || loop->dim == keep.along) continue;
    if (loop->lanes) lane = loop->dim;
    if (keep.inner.has(loop->dim)) {
      use.flat = use.flat && stage.is_flat(*loop);
    } else {
      copies *= loop->unroll + (loop->lanes ? 1 : 0);  // A tail may have one vector more.
    }
  }
  use.same_lanes = use.same_lanes && use.lane.value_or(lane) == lane;
  use.lane = lane;
  use.copies = std::max(use.copies, copies);
  keep.whole_vectors = lane != kNoDim && !keep.inner.has(lane);
}

/// An earlier keep whose place this one can take, since each of its elements is read for the last
/// time just before that of this one is written.
std::optional<std::size_t> find_spent(std::size_t id, const Stage& stage,
                                      std::span<const KeepUse> uses) {
  const auto layout = [&](std::size_t at) {
    const Keep& keep = stage.keeps[at];
    const Term& term = stage.terms[keep.term];
    return std::tuple(term.free, keep.inner, size_of(compute_type(term.type)), keep.in_registers,
                      keep.whole_vectors, keep.padded, uses[at].level, uses[at].copies);
  };
  // Unless it holds whole vectors, a tail that was moved back would read elements again.
  if (stage.is_on_gpu() || uses[id].filler == nullptr ||
      !(stage.keeps[id].whole_vectors || stage.keeps[id].padded))
    return std::nullopt;
  for (std::size_t at = 0; at < uses.size(); ++at) {
    if (uses[at].last_reader == uses[id].filler && layout(at) == layout(id)) return at;
  }
  return std::nullopt;
}

}  // namespace

void place_keeps(Stage& stage, Quantities& quantities) {
  // A scatter takes each copy's indices and updates apart in the scratch, at 8 bytes a lane.
  if (stage.scatters()) stage.scratch_bytes = {std::int64_t{2 * kMaxCopies} * 8 * stage.lanes};
  if (stage.keeps.empty()) return;
  std::vector<KeepUse> uses(stage.keeps.size());
  std::vector<std::size_t> filled;  // In order of time.
  for_each_loop(std::as_const(stage.body), [&](Path path) {
    const Loop& loop = *path.back();
    for (const int keep : loop.keeps) {
      note_use(uses[keep], stage.keeps[keep], path, stage);
      filled.push_back(keep);
      uses[keep].filler = &loop;
      uses[keep].level = path[path.size() - 1 - stage.keeps[keep].inner.count()];
    }
    for_each_step(loop, [&](const Step& step) {
      if (step.state >= 0) {
        note_use(uses[step.state], stage.keeps[step.state], path, stage);
        filled.push_back(step.state);
      }
      if (step.keep < 0) return;
      note_use(uses[step.keep], stage.keeps[step.keep], path, stage);
      uses[step.keep].last_reader = &loop;
    });
  });

  for (const std::size_t at : filled) {
    Keep& keep = stage.keeps[at];
    keep.in_registers = uses[at].flat && uses[at].same_lanes && keep.along == kNoDim;
    keep.padded = uses[at].same_lanes && !keep.inner.empty() &&
                  uses[at].lane == stage.innermost(keep.inner) &&
                  stage.dims[stage.innermost(keep.inner)].counter == kNoDim;
    if (keep.in_registers) continue;
    if (const auto spent = find_spent(at, stage, uses)) {
      keep.address = stage.keeps[*spent].address;
      keep.copy_bytes = stage.keeps[*spent].copy_bytes;
      uses[*spent].last_reader = nullptr;
      continue;
    }
    const std::int64_t lanes = keep.whole_vectors ? stage.lanes : 1;
    Quantity bytes{lanes * size_of(compute_type(stage.terms[keep.term].type))};
    for (auto dim = stage.order.rbegin(); dim != stage.order.rend(); ++dim) {
      if (!(keep.inner - stage.counters).has(*dim)) continue;
      const Dim& range = stage.dims[*dim];
      keep.address.add(*dim, bytes);
      // Within a turn of a split dim's counter, the keep holds one block.
      const bool is_block = range.counter != kNoDim && !keep.inner.has(range.counter);
      if (is_block)
        keep.address.add(range.counter, quantities.product(bytes, {-range.span.constant}));
      const std::int64_t unit = keep.padded && *dim == uses[at].lane ? stage.lanes : 1;
      bytes = quantities.product(bytes,
                                 quantities.round_up(is_block ? range.span : range.length, unit));
    }
    keep.address.add(Affine::kOne, stage.scratch_bytes);
    keep.copy_bytes = quantities.round_up(bytes, kCacheLine);
    stage.scratch_bytes =
        quantities.sum(stage.scratch_bytes, quantities.product(keep.copy_bytes, {uses[at].copies}));
  }
}

}  // namespace kiln::ir
