// Which temporaries may be rings.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/bands/bands.hpp"
#include "ir/bands/reach.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

/// The dim that takes the longest steps through an address.
Affine::Part outermost_part(const Affine& address) {
  Affine::Part longest{.variable = kNoDim};
  for (const Affine::Part& part : address.parts) {
    if (part.is_dim() && std::abs(part.coefficient) > std::abs(longest.coefficient)) longest = part;
  }
  return longest;
}

/// Whether it moves forward as the stage's outer loop does, or else keeps to a small part.
bool is_in_order(const Touch& touch, const Stage& stage, const Buffer& buffer) {
  if (!touch.spread || !std::ranges::all_of(touch.address->parts, &Affine::Part::is_dim))
    return false;
  const auto is_small = [&](Interval bytes) {
    return static_cast<double>(bytes.high - bytes.low) <=
           tuning::kLargestRingShare / 2 * buffer.nominal_bytes;
  };
  if (is_small(reach_of(touch, whole_block(stage)))) return true;
  const Affine::Part rows = outermost_part(*touch.address);
  const Store& store = stage.stores[0];
  const bool leads = store.is_partial() ? stage.crossed.has(rows.variable)
                                        : outermost_part(store.address).variable == rows.variable;
  return is_small(*touch.spread) && rows.coefficient > 0 && stage.parallel.has(rows.variable) &&
         leads;
}

/// Whether some sum reads only what several of its results share. Its register tiles need long
/// tasks.
bool has_product(const Stage& stage) {
  TermWalker walker(stage.terms);
  return std::ranges::any_of(stage.terms, [&](const Term& sum) {
    if (stage.nominal_size(sum.bound) < tuning::tiles::kShortestSum) return false;
    bool shares = true;
    walker.walk(sum.operands, [&](TermId id) {
      const Term& term = stage.terms[id];
      if (term.kind == TermKind::load && term.free.meets(sum.bound))
        shares = shares && stage.nominal_size(sum.free - term.free) >= tuning::tiles::kShortestSum;
      return shares && term.kind != TermKind::reduce;
    });
    return shares;
  });
}

class RingFinder {
 public:
  explicit RingFinder(Plan& plan) : plan_(plan), spans_(plan.buffers.size()) {}

  std::vector<StageRun> find() {
    mark_candidates();
    std::vector<BufferId> rings;
    for (BufferId id = plan_.arrays; id < std::ssize(plan_.buffers); ++id) {
      if (spans_[id].end == 0) plan_.buffers[id].may_be_ring = false;
      if (is_ring(id)) rings.push_back(id);
    }
    std::ranges::sort(rings, {}, [&](BufferId id) { return spans_[id].first; });

    std::vector<StageRun> runs;
    for (std::size_t next = 0; next < rings.size();) {
      const std::size_t first = next;
      StageRun run = spans_[rings[first]];
      for (; next < rings.size() && spans_[rings[next]].first < run.end; ++next) {
        if (next - first < tuning::kMostRings) {
          run.end = std::max(run.end, spans_[rings[next]].end);
        } else {
          plan_.buffers[rings[next]].may_be_ring = false;
        }
      }
      if (set_apart(run)) {
        runs.push_back(run);
      } else {
        for (std::size_t at = first; at < next; ++at) plan_.buffers[rings[at]].may_be_ring = false;
      }
    }
    return runs;
  }

 private:
  [[nodiscard]] bool is_ring(BufferId id) const { return plan_.buffers[id].may_be_ring; }

  void mark_candidates() {
    for (std::size_t at = 0; at < plan_.stages.size(); ++at) {
      const Stage& stage = plan_.stages[at];
      const bool suits = std::ranges::none_of(stage.dims, &Dim::is_dynamic) && !has_product(stage);
      for (const Touch& touch : touches_of(stage, plan_)) {
        Buffer& buffer = plan_.buffers[touch.buffer];
        if (spans_[touch.buffer].end == 0) spans_[touch.buffer].first = at;
        spans_[touch.buffer].end = at + 1;
        buffer.may_be_ring = buffer.may_be_ring && suits && is_in_order(touch, stage, buffer);
      }
    }
    drop_mixed_stores();
  }

  /// A task that fills a ring may run twice, so it must write nothing else.
  [[nodiscard]] bool has_mixed_stores(const Stage& stage) const {
    return std::ranges::any_of(stage.stores, [&](const Store& store) {
      return is_ring(store.buffer) != is_ring(stage.stores[0].buffer);
    });
  }

  void drop_mixed_stores() {
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Stage& stage : plan_.stages) {
        if (!has_mixed_stores(stage)) continue;
        for (const Store& store : stage.stores)
          changed |= std::exchange(plan_.buffers[store.buffer].may_be_ring, false);
      }
    }
  }

  /// Moves the stages that use no ring ahead of the run. False if some stage needs the whole of
  /// what one of the run's own writes.
  bool set_apart(StageRun& run) {
    const auto uses_ring = [&](const Stage& stage) {
      return std::ranges::any_of(touches_of(stage, plan_),
                                 [&](const Touch& touch) { return is_ring(touch.buffer); });
    };
    const std::span stages = std::span(plan_.stages).subspan(run.first, run.end - run.first);
    std::vector<char> is_written(plan_.buffers.size());
    for (const Stage& stage : stages) {
      const bool is_member = uses_ring(stage);
      if (has_mixed_stores(stage)) return false;
      for (const Touch& touch : touches_of(stage, plan_)) {
        if (is_ring(touch.buffer)) continue;
        if (!touch.writes && is_written[touch.buffer] != 0) return false;
        if (touch.writes && is_member) is_written[touch.buffer] = 1;
      }
    }
    auto next = stages.begin();
    for (auto stage = next; stage != stages.end(); ++stage) {
      if (!uses_ring(*stage)) std::rotate(next++, stage, stage + 1);
    }
    run.first += static_cast<std::size_t>(next - stages.begin());
    return true;
  }

  Plan& plan_;
  std::vector<StageRun> spans_;  ///< Of the stages that use each buffer.
};

}  // namespace

std::vector<StageRun> find_rings(Plan& plan, std::int64_t band_bytes) {
  if (band_bytes == 0) return {};
  const double least = tuning::kLeastRingBands * static_cast<double>(band_bytes);
  for (Buffer& buffer : std::span(plan.buffers).subspan(plan.arrays)) {
    buffer.may_be_ring = buffer.bytes.is_constant() && buffer.piece_stride == Quantity{} &&
                         buffer.nominal_bytes >= least;
  }
  if (std::ranges::none_of(plan.buffers, &Buffer::may_be_ring)) return {};
  const std::vector<StageRun> runs = RingFinder(plan).find();
  for (Stage& stage : plan.stages) {
    for (const Touch& touch : touches_of(stage, plan)) {
      if (!plan.buffers[touch.buffer].may_be_ring) continue;
      for (const Affine::Part& part : touch.address->parts) {
        Dim& dim = stage.dims[part.variable];
        const std::int64_t band = divide_up(band_bytes / 2, std::abs(part.coefficient));
        if (stage.parallel.has(part.variable) && band < dim.length.constant)
          dim.band = dim.band == 0 ? band : std::min(dim.band, band);
      }
    }
  }
  return runs;
}

}  // namespace kiln::ir
