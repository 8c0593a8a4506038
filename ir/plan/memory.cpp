#include <algorithm>
#include <optional>

#include "ir/plan/passes.hpp"

namespace kiln::ir {
namespace {

using Path = std::span<Loop* const>;

/// What the loops that fill and read a keep ask of it.
struct KeepUse {
  std::int64_t copies = 1;
  std::optional<DimId> lane;
  bool same_lanes = true;
  bool flat = true;
};

void note_use(KeepUse& use, Keep& keep, Path path, const Stage& stage) {
  const DimSet free = stage.terms[keep.term].free;
  std::int64_t copies = 1;
  DimId lane = kNoDim;
  for (const Loop* loop : path) {
    if (!free.has(loop->dim)) continue;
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

struct Lifetime {
  std::size_t first, last;
};

std::vector<std::optional<Lifetime>> find_lifetimes(const Plan& plan) {
  std::vector<std::optional<Lifetime>> lifetimes(plan.buffers.size());
  for (std::size_t at = 0; at < plan.stages.size(); ++at) {
    const auto use = [&](BufferId buffer) {
      if (buffer < plan.arrays) return;
      lifetimes[buffer] = {lifetimes[buffer].value_or(Lifetime{at, at}).first, at};
    };
    for (const Term& term : plan.stages[at].terms) use(term.buffer);
    for (const Store& store : plan.stages[at].stores) use(store.buffer);
  }
  return lifetimes;
}

}  // namespace

void place_keeps(Stage& stage, Quantities& quantities) {
  if (stage.keeps.empty()) return;
  std::vector<KeepUse> uses(stage.keeps.size());
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    for (const int keep : loop.keeps) note_use(uses[keep], stage.keeps[keep], path, stage);
    const auto note_reads = [&](const std::vector<Step>& steps) {
      for (const Step& step : steps) {
        if (step.keep >= 0) note_use(uses[step.keep], stage.keeps[step.keep], path, stage);
      }
    };
    note_reads(loop.steps);
    for (const Loop& inner : loop.inner) note_reads(inner.before);
  });

  for (std::size_t at = 0; at < uses.size(); ++at) {
    Keep& keep = stage.keeps[at];
    keep.in_registers = uses[at].flat && uses[at].same_lanes;
    keep.padded = uses[at].same_lanes && uses[at].lane == stage.innermost(keep.inner);
    if (keep.in_registers) continue;
    const std::int64_t lanes = keep.whole_vectors ? stage.lanes : 1;
    Quantity bytes{lanes * size_of(compute_type(stage.terms[keep.term].type))};
    for (auto dim = stage.order.rbegin(); dim != stage.order.rend(); ++dim) {
      if (!keep.inner.has(*dim)) continue;
      keep.address.add(*dim, bytes);
      const std::int64_t unit = keep.padded && *dim == uses[at].lane ? stage.lanes : 1;
      bytes = quantities.product(bytes, quantities.round_up(stage.dims[*dim].length, unit));
    }
    keep.address.add(Affine::kOne, stage.scratch_bytes);
    keep.copy_bytes = quantities.round_up(bytes, kCacheLine);
    stage.scratch_bytes =
        quantities.sum(stage.scratch_bytes, quantities.product(keep.copy_bytes, {uses[at].copies}));
  }
}

void stream_large_results(Stage& stage, std::span<const Buffer> buffers, const Machine& machine) {
  constexpr std::int64_t kShortestRun = 1024;
  if (machine.interpreted) return;
  const auto cache = static_cast<double>(machine.last_level_bytes);
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    if (!loop.lanes || std::ranges::any_of(path, &Loop::tiled)) return;
    for (const int id : loop.stores) {
      Store& store = stage.stores[id];
      const int size = size_of(buffers[store.buffer].element);
      const auto is_constant = [&](const Loop* outer) {
        return outer->dim == kNoDim || !stage.dims[outer->dim].extent.is_symbolic();
      };
      store.streams = store.combines.empty() && store.address.along(loop.dim).steps_by(size) &&
                      std::ranges::all_of(path, is_constant) &&
                      stage.nominal_length(loop.dim) * size >= kShortestRun &&
                      stage.nominal_size(store.dims) * size >= cache;
    }
  });
}

Quantity place_temporaries(Plan& plan, Quantities& quantities) {
  if (std::ssize(plan.buffers) == plan.arrays) return {};
  const std::vector<std::optional<Lifetime>> lifetimes = find_lifetimes(plan);
  std::vector<BufferId> waiting;
  for (BufferId id = plan.arrays; id < std::ssize(lifetimes); ++id) {
    if (lifetimes[id]) waiting.push_back(id);
  }
  std::ranges::sort(waiting, {},
                    [&](BufferId id) { return std::pair(lifetimes[id].value().first, id); });

  // A temporary takes over the place of one that is dead and was large enough.
  struct Place {
    Quantity offset, bytes;
    std::size_t busy_until;
  };
  std::vector<Place> places;
  Quantity total;
  for (const BufferId id : waiting) {
    Buffer& buffer = plan.buffers[id];
    const Lifetime lifetime = lifetimes[id].value();
    auto place = std::ranges::find_if(places, [&](const Place& p) {
      return p.busy_until < lifetime.first && p.bytes.formula == buffer.bytes.formula &&
             p.bytes.constant >= buffer.bytes.constant;
    });
    if (place == places.end()) {
      place = places.insert(place, {total, buffer.bytes, 0});
      total = quantities.sum(total, buffer.bytes);
    }
    place->busy_until = lifetime.last;
    buffer.offset = place->offset;
  }
  return total;
}

}  // namespace kiln::ir
