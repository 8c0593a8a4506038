#include "ir/schedule/nest.hpp"

#include <algorithm>
#include <utility>

#include "ir/plan/costs.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

/// What loops exist for: a store, a reduction to feed, or a keep to fill.
struct Sink {
  enum class Kind : std::uint8_t { store, reduction, keep };

  Kind kind;
  int id;                    ///< Of the store, the term or the keep.
  DimSet dims;               ///< The loops that must be around it.
  bool starts_here = false;  ///< What it makes is used at this level.
  int pass = -1;             ///< It needs what earlier passes at this level make.
};

/// Sinks that share their next loop, and so make one nest.
struct Group {
  int pass;
  DimId dim;
  DimId lane;
  std::vector<Sink> sinks;
};

/// The inside of one loop.
struct Level {
  DimSet open;
  DimId lane;
  std::vector<Sink> sinks;
};

class Nester {
 public:
  Nester(const Stage& stage, const Machine& machine, const LaneChooser& choose, bool recomputes,
         std::vector<Keep>& keeps)
      : stage_(stage),
        machine_(machine),
        choose_(choose),
        worth_a_keep_(recomputes ? INT32_MAX : tuning::kWorthAKeep),
        keeps_(keeps),
        walker_(stage.terms),
        probe_(stage.terms),
        available_(stage.terms.size()),
        keep_of_(stage.terms.size(), -1) {}

  void fill(Loop& loop, Level level) {
    const std::size_t scope = made_available_.size();
    for (std::size_t sink = 0; sink < level.sinks.size(); ++sink) find_pass(level, sink);
    std::vector<Group> nests = form_nests(level);
    share_between_passes(nests, level.open);
    for (Group& nest : nests) {
      if (!nest.sinks.empty()) loop.inner.push_back(build(nest, level.open));
    }
    std::erase_if(level.sinks, [&](const Sink& sink) { return !sink.dims.within(level.open); });
    loop.steps = steps_for(needs(level.sinks), level.open);
    for (const Sink& sink : level.sinks) {
      if (sink.kind == Sink::Kind::store) loop.stores.push_back(sink.id);
      if (sink.kind == Sink::Kind::keep) loop.keeps.push_back(sink.id);
    }

    for (; made_available_.size() > scope; made_available_.pop_back()) {
      available_[made_available_.back()] = 0;
    }
    for (const Group& nest : nests) publish_keeps(nest, false);
  }

 private:
  [[nodiscard]] bool is_ready(TermId id) const { return available_[id] != 0 || keep_of_[id] >= 0; }

  [[nodiscard]] TermId term_of(const Sink& sink) const {
    if (sink.kind == Sink::Kind::store) return stage_.stores[sink.id].value;
    return sink.kind == Sink::Kind::keep ? keeps_[sink.id].term : sink.id;
  }

  [[nodiscard]] std::vector<TermId> needs(std::span<const Sink> sinks) const {
    std::vector<TermId> roots;
    for (const Sink& sink : sinks) {
      if (sink.kind == Sink::Kind::reduction) {
        for (const TermId operand : stage_.terms[sink.id].operands) roots.push_back(operand);
      } else {
        roots.push_back(term_of(sink));
      }
    }
    return roots;
  }

  /// Whether to compute the term again, inside the open loops, would cost at least `enough`.
  template <class IsKept>
  bool is_worth_keeping(TermId root, DimSet open, DimId lane, int enough, const IsKept& is_kept) {
    int cost = 0;
    bool reduces = false;
    if (stage_.nominal_size(stage_.terms[root].free - open) > tuning::kLargestOptionalKeep)
      enough = INT32_MAX;
    // Long rows spread over the cache's sets, wherever they start.
    const bool is_narrow = lane == kNoDim || open.has(lane) ||
                           4 * stage_.nominal_length(lane) <= tuning::kCrowdingBytes;
    probe_.walk({&root, 1}, [&](TermId id) {
      const Term& term = stage_.terms[id];
      if (reduces || cost >= enough || available_[id] != 0 || term.free.within(open)) return false;
      if (keep_of_[id] >= 0 || is_kept(id)) {
        ++cost;
        return false;
      }
      reduces = term.kind == TermKind::reduce;
      cost += cost_of(term, lane, stage_, machine_);
      for (const Affine::Part& step : term.affine.parts) {
        if (is_narrow && term.kind == TermKind::load && crowds_cache(step, stage_, machine_) &&
            !open.has(step.variable))
          cost += tuning::kWorthAKeep;
      }
      return true;
    });
    return reduces || cost >= enough;
  }

  Sink new_keep(TermId id, DimSet open) {
    const DimSet inner = stage_.terms[id].free - open;
    keeps_.push_back({.term = id, .inner = inner});
    return {Sink::Kind::keep, static_cast<int>(keeps_.size()) - 1, inner, true};
  }

  /// The sink at this level that makes the term: a reduction if it is one value, else a keep.
  std::size_t maker_of(Level& level, TermId id) {
    const auto makes = [&](const Sink& sink) { return sink.starts_here && term_of(sink) == id; };
    const auto at = std::ranges::find_if(level.sinks, makes) - level.sinks.begin();
    if (at == std::ssize(level.sinks)) {
      const Term& term = stage_.terms[id];
      level.sinks.push_back(term.free.within(level.open)
                                ? Sink{Sink::Kind::reduction, id, term.bound, true}
                                : new_keep(id, level.open));
    }
    return at;
  }

  /// Gives the sink's pass. First adds sinks for what must be made before its next loop, since each
  /// turn of that would repeat it.
  int find_pass(Level& level, std::size_t at) {
    if (level.sinks[at].pass >= 0) return level.sinks[at].pass;
    const DimId next = stage_.outermost(level.sinks[at].dims - level.open);
    const bool has_scratch = stage_.parallel.within(level.open);
    std::vector<std::size_t> earlier;
    walker_.walk(needs({&level.sinks[at], 1}), [&](TermId id) {
      const Term& term = stage_.terms[id];
      if (is_ready(id)) return false;
      const bool made_before =
          term.free.within(level.open)
              ? term.kind == TermKind::reduce
              : has_scratch && !term.free.has(next) &&
                    (term.is_packed || level.open.has(term.along) ||
                     is_worth_keeping(id, level.open, level.lane, tuning::kWorthAPass,
                                      [](TermId) { return false; }));
      if (made_before) earlier.push_back(maker_of(level, id));
      return !made_before;
    });
    int pass = 0;
    for (const std::size_t sink : earlier) pass = std::max(pass, find_pass(level, sink) + 1);
    return level.sinks[at].pass = pass;
  }

  std::vector<Group> form_nests(const Level& level) {
    const auto next_dim = [&](const Sink& sink) {
      return stage_.outermost(sink.dims - level.open);
    };
    std::vector<Group> nests;
    for (Sink sink : level.sinks) {
      const DimId dim = next_dim(sink);
      if (dim == kNoDim) continue;
      // A result is written in the last pass, so that it may replace an input of the earlier ones.
      for (const Sink& other : level.sinks) {
        if (sink.kind == Sink::Kind::store && other.pass > sink.pass && next_dim(other) == dim) {
          sink.pass = other.pass;
        }
      }
      auto nest = std::ranges::lower_bound(nests, std::pair(sink.pass, dim), {},
                                           [](const Group& n) { return std::pair(n.pass, n.dim); });
      if (nest == nests.end() || nest->pass != sink.pass || nest->dim != dim) {
        nest = nests.insert(nest, {sink.pass, dim, level.lane, {}});
      }
      nest->sinks.push_back(sink);
    }
    for (Group& nest : nests) {
      if (nest.lane == kNoDim) nest.lane = lanes_for(nest, level);
    }
    return nests;
  }

  DimId lanes_for(const Group& nest, const Level& level) {
    if (stage_.periodic != kNoDim) return stage_.periodic;
    std::vector<TermId> terms;
    std::vector<int> stores;
    DimSet shared = nest.sinks[0].dims - level.open;
    for (const Sink& sink : nest.sinks) {
      shared &= sink.dims;
      if (sink.kind == Sink::Kind::store) stores.push_back(sink.id);
      if (sink.kind == Sink::Kind::reduction) terms.push_back(sink.id);
    }
    const auto is_made_earlier = [&](TermId id) {
      return std::ranges::any_of(level.sinks, [&](const Sink& sink) {
        return sink.kind == Sink::Kind::keep && sink.pass < nest.pass && term_of(sink) == id;
      });
    };
    walker_.walk(needs(nest.sinks), [&](TermId id) {
      if (is_ready(id) || stage_.terms[id].free.within(level.open)) return false;
      if (is_made_earlier(id)) return false;
      terms.push_back(id);
      return true;
    });
    DimSet serial = stage_.outer_scattered();
    for (const TermId id : terms) {
      if (stage_.terms[id].kind == TermKind::scan) serial |= {stage_.terms[id].along};
    }
    DimSet candidates = shared - stage_.counters - stage_.in_sequence - serial;
    // Lanes cannot all accumulate into one place in memory.
    for (const int store : stores) candidates -= stage_.stores[store].combines;
    // A band has too few rows for them, unless a scan leaves them nowhere else to go.
    for (const DimId dim : serial.empty() ? shared : DimSet{}) {
      const std::int64_t band = stage_.dims[dim].band;
      if (band != 0 && band < tuning::kCopies * machine_.lanes) candidates -= {dim};
    }
    // The nests inside cannot have their lanes along a serial dim either.
    return choose_({terms, stores, level.open, shared | serial, candidates});
  }

  /// Has the first pass that computes a costly term keep it for the later ones.
  void share_between_passes(std::vector<Group>& nests, DimSet open) {
    if (nests.size() < 2) return;
    std::vector<Group*> computed_by(stage_.terms.size());
    std::vector<char> kept(stage_.terms.size());
    const auto is_kept = [&](TermId id) { return kept[id] != 0; };
    const auto can_keep = [&](const Group* nest, TermId id) {
      if (nest == nullptr) return false;
      const Term& term = stage_.terms[id];
      // Another nest would add in another order, so a float sum is kept even if that takes a loop.
      if (term.kind == TermKind::reduce && depends_on_order(term.reduction, term.type)) return true;
      return std::ranges::any_of(
          nest->sinks, [&](const Sink& sink) { return sink.dims - open == term.free - open; });
    };
    const auto starts_keep = [](const Sink& sink) {
      return sink.kind == Sink::Kind::keep && sink.starts_here;
    };
    for (Group& nest : nests) {
      std::erase_if(nest.sinks, [&](const Sink& sink) {
        if (!starts_keep(sink)) return false;
        const TermId id = term_of(sink);
        if (!is_kept(id) && can_keep(computed_by[id], id)) {
          computed_by[id]->sinks.push_back(sink);
          kept[id] = 1;
        }
        return is_kept(id);
      });
      walker_.walk(needs(nest.sinks), [&](TermId id) {
        if (is_ready(id) || is_kept(id) || stage_.terms[id].free.within(open)) return false;
        Group* first = computed_by[id];
        if (first == nullptr) computed_by[id] = &nest;
        if (!can_keep(first, id) ||
            !is_worth_keeping(id, open, first->lane, worth_a_keep_, is_kept)) {
          return true;
        }
        first->sinks.push_back(new_keep(id, open));
        kept[id] = 1;
        return false;
      });
      for (const Sink& sink : nest.sinks) {
        if (starts_keep(sink)) kept[term_of(sink)] = 1;
      }
    }
  }

  Loop build(const Group& nest, DimSet open) {
    Loop loop{.dim = nest.dim, .lanes = nest.lane == nest.dim};
    std::vector<TermId> needed = needs(nest.sinks);
    if (stage_.skips(nest.dim, open))
      needed.insert(needed.end(), stage_.live.bounds.begin(), stage_.live.bounds.end());
    loop.before = steps_for(needed, open);
    Level inside{open | DimSet{nest.dim}, kNoDim, {}};
    if (inside.open.has(nest.lane)) inside.lane = nest.lane;
    for (const Sink& sink : nest.sinks) {
      inside.sinks.push_back({sink.kind, sink.id, sink.dims});
      if (sink.kind == Sink::Kind::reduction) loop.reductions.push_back(sink.id);
    }
    path_.push_back(nest.dim);
    fill(loop, std::move(inside));
    path_.pop_back();
    for (const Sink& sink : nest.sinks) {
      if (sink.starts_here && sink.kind == Sink::Kind::reduction) make_available(sink.id);
    }
    publish_keeps(nest, true);
    return loop;
  }

  /// The steps that compute the terms, as far as the open loops allow.
  std::vector<Step> steps_for(std::span<const TermId> terms, DimSet open) {
    std::vector<Step> steps;
    const auto add_step = [&](TermId id) {
      if (!stage_.terms[id].free.within(open)) return;
      steps.push_back({id, keep_of_[id]});
      if (keep_of_[id] < 0 && stage_.terms[id].kind == TermKind::scan)
        steps.back().state = new_state(id);
      make_available(id);
    };
    const auto enter = [&](TermId id) {
      if (available_[id] == 0 && keep_of_[id] >= 0) add_step(id);
      return !is_ready(id);
    };
    walker_.walk(terms, enter, add_step);
    return steps;
  }

  /// A scan has a state for each turn of the loops inside its own.
  int new_state(TermId id) {
    Keep state{.term = id, .along = stage_.terms[id].along};
    for (auto dim = path_.rbegin(); *dim != state.along; ++dim) state.inner |= {*dim};
    keeps_.push_back(state);
    return static_cast<int>(keeps_.size()) - 1;
  }

  void make_available(TermId id) {
    available_[id] = 1;
    made_available_.push_back(id);
  }

  /// Lets later steps read the keeps that the nest has `filled`, or ends that as their level ends.
  void publish_keeps(const Group& nest, bool filled) {
    for (const Sink& sink : nest.sinks) {
      if (sink.starts_here && sink.kind == Sink::Kind::keep)
        keep_of_[term_of(sink)] = filled ? sink.id : -1;
    }
  }

  const Stage& stage_;
  const Machine& machine_;
  const LaneChooser& choose_;
  int worth_a_keep_;
  std::vector<Keep>& keeps_;
  TermWalker walker_;
  TermWalker probe_;             ///< For a walk within a walk.
  std::vector<char> available_;  ///< The terms computed in the open loops.
  std::vector<TermId> made_available_;
  std::vector<int> keep_of_;
  std::vector<DimId> path_;  ///< Of the open loops, outermost first.
};

}  // namespace

Nesting nest_loops(const Stage& stage, const Machine& machine, const LaneChooser& choose,
                   bool recomputes) {
  Level top{{}, kNoDim, {}};
  for (int store = 0; store < std::ssize(stage.stores); ++store) {
    top.sinks.push_back({Sink::Kind::store, store, stage.stores[store].dims});
  }
  Nesting nesting;
  Nester(stage, machine, choose, recomputes, nesting.keeps).fill(nesting.body, std::move(top));
  return nesting;
}

}  // namespace kiln::ir
