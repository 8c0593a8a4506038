#include <algorithm>
#include <numeric>

#include "ir/plan/costs.hpp"
#include "ir/plan/terms.hpp"
#include "ir/policy/policy.hpp"
#include "ir/program/value.hpp"

namespace kiln::ir {
namespace {

/// Whether the loop searches so many bools that it should end once it has found one.
bool is_worth_stopping(const Loop& loop, const Stage& stage) {
  if (!may_stop_early(loop, stage)) return false;
  const math::Range& range = stage.terms[stage.terms[loop.reductions[0]].operands[0]].range;
  return range.high - range.low == 1 &&
         stage.nominal_length(loop.dim) >= tuning::kVectorsWorthStopping * stage.lanes;
}

class Unroller {
 public:
  explicit Unroller(Draft& draft)
      : draft_(draft),
        stage_(draft.stage()),
        machine_(draft.machine()),
        last_use_(stage_.terms.size()) {}

  void fill_registers() {
    for_each_loop(stage_.body, [&](Path path) {
      form_tiles(path);
      draft_.apply(Interleave{path.back()->id, copies_that_fit(*path.back())});
    });
    for (const Loop& loop : stage_.body.inner) unroll(loop, 1, false);
  }

 private:
  [[nodiscard]] int registers_for(const Term& term) const {
    const bool is_position = term.kind == TermKind::index && stage_.lane_bytes < 4;
    return is_position ? 1 : std::max(size_of(compute_type(term.type)) / stage_.lane_bytes, 1);
  }

  void form_tiles(Path path) {
    const Loop* lanes = lane_loop(path);
    if (lanes == nullptr) return;
    const auto unroll_columns = [&](const Access& access, const Affine& address, Type element) {
      // A second dim of tiles would multiply the code.
      if (access.columns == kNoDim || std::ranges::any_of(path, &Loop::tiled)) return;
      const Loop& loop = **std::ranges::find(path, access.columns, &Loop::dim);
      const std::int64_t length = stage_.nominal_length(loop.dim);
      if (has_tiles(loop) || !draft_.allows(Unroll{loop.id, 2})) return;
      int columns = length <= kMaxTileColumns
                        ? static_cast<int>(length)
                        : std::max(machine_.lanes, std::min(stage_.lanes / 2, kMaxTileColumns));
      if (length > kMaxTileColumns && stage_.lanes < machine_.lanes) {
        if (length > tuning::kShortTileRow) columns = tuning::kSideOfWideTile;
        draft_.apply(Unroll{lanes->id, columns / stage_.lanes});
      }
      // Rows that crowd one cache set are evicted at once, so such tiles take whole lines.
      if (length > kMaxTileColumns && size_of(element) <= 4 &&
          crowds_cache(address.along(lanes->dim), stage_, machine_)) {
        columns = kMaxTileColumns;
        draft_.apply(Unroll{lanes->id, std::max(kMaxTileColumns / stage_.lanes, 1)});
      }
      draft_.apply(Unroll{loop.id, columns, true});
    };
    const Loop& loop = *path.back();
    for_each_step(loop, [&](const Step& step) {
      const Term& term = stage_.terms[step.term];
      if (stage_.loads(step))
        unroll_columns(classify(term, lanes->dim, stage_, machine_), term.affine, term.type);
    });
    for (const int id : loop.stores) {
      const Store& store = stage_.stores[id];
      const Type element = draft_.buffers()[store.buffer].element;
      unroll_columns(classify(store.address, element, lanes->dim, stage_, machine_), store.address,
                     element);
    }
  }

  static int tile_columns(const Loop& loop) {
    int columns = loop.tiled ? loop.unroll : 1;
    for (const Loop& inner : loop.inner) columns = std::max(columns, tile_columns(inner));
    return columns;
  }
  static bool has_tiles(const Loop& loop) { return tile_columns(loop) > 1; }

  /// The most registers that one copy of the steps and the accumulators hold at once.
  int pressure(const Loop& loop) {
    const auto count = static_cast<int>(loop.steps.size());
    const auto operands_of = [&](const Step& step) {
      return step.keep >= 0 ? std::span<const TermId>() : stage_.terms[step.term].operands;
    };
    for (const Step& step : loop.steps) {
      for (const TermId operand : operands_of(step)) last_use_[operand] = -1;
    }
    for (int at = 0; at < count; ++at) {
      last_use_[loop.steps[at].term] = count;
      for (const TermId operand : operands_of(loop.steps[at])) {
        if (last_use_[operand] >= 0) last_use_[operand] = at;
      }
    }
    int live = 0;
    for (const TermId id : loop.reductions) {
      // The copies share one record.
      live += finds_position(stage_.terms[id].reduction) ? 0 : registers_for(stage_.terms[id]);
    }
    int peak = live;
    for (int at = 0; at < count; ++at) {
      const Term& term = stage_.terms[loop.steps[at].term];
      for (const TermId operand : operands_of(loop.steps[at])) {
        if (last_use_[operand] != at) continue;
        live -= registers_for(stage_.terms[operand]);
        last_use_[operand] = -1;
      }
      const int width = registers_for(term);
      live += width;
      const bool is_polynomial = loop.steps[at].keep < 0 && term.kind == TermKind::map &&
                                 info(term.op).cost >= tuning::kPolynomialCost;
      peak = std::max(peak, live + (is_polynomial ? 2 * width : 0));
    }
    return std::max(peak, 1);
  }

  int copies_that_fit(const Loop& loop) {
    const int cost = std::max(1, cost_of_steps(loop, stage_));
    // A light body is bound by the latency of its accumulators.
    const bool is_light_reduction =
        loop.reductions.size() == 1 && cost <= tuning::kLightReductionCost;
    const int wanted =
        std::min(is_light_reduction ? tuning::kLightReductionCopies : tuning::kCopies,
                 tuning::kLargestBody / cost);
    // A value of several registers is so many copies already. Positions are mostly constants.
    int widest = 1;
    for (const Step& step : loop.steps) {
      const Term& term = stage_.terms[step.term];
      if (term.kind != TermKind::index) widest = std::max(widest, std::min(size_of(term.type), 4));
    }
    const int copies = std::min<int>(
        wanted * stage_.lane_bytes / std::max(widest, std::min(stage_.lane_bytes, 4)), kMaxCopies);
    return power_of_two_up_to(std::min(copies, machine_.registers / pressure(loop)));
  }

  /// The copies that the loops inside can all hold.
  static int copies_wanted(const Loop& loop) {
    int copies = loop.inner.empty() ? loop.interleave : static_cast<int>(kMaxCopies);
    for (const Loop& inner : loop.inner) copies = std::min(copies, copies_wanted(inner));
    return copies;
  }

  /// The rows to run at once, so that the wait for each pass's result is spent on other rows.
  [[nodiscard]] int rows_to_hide_latency(const Loop& loop) const {
    // Rows of one vector share the work of counting them.
    if (loop.inner.size() == 1 && loop.inner[0].inner.empty() && loop.inner[0].reductions.empty() &&
        loop.inner[0].lanes && stage_.nominal_length(loop.inner[0].dim) <= stage_.lanes) {
      return tuning::kCopies;
    }
    if (loop.inner.size() < 2) return 1;
    std::int64_t cost = 0;
    for (const Loop& pass : loop.inner) {
      if (!pass.lanes || !pass.inner.empty()) return 1;
      cost +=
          divide_up(stage_.nominal_length(pass.dim), stage_.lanes) * cost_of_steps(pass, stage_);
    }
    if (cost <= tuning::kTinyRowCost) return tuning::kCopies;
    return cost <= tuning::kShortRowsCost ? tuning::kCopies / 2 : 1;
  }

  /// Whether its one inner loop reduces, and reloads values that copies of this loop could share.
  /// Rows that stream from memory stay apart: they wait for it anyway, and it serves one best.
  [[nodiscard]] bool could_share_loads(const Loop& loop) const {
    if (loop.inner.size() != 1 || !loop.inner[0].inner.empty()) return false;
    bool shares = false;
    for (const Step& step : loop.inner[0].steps) {
      const Term& term = stage_.terms[step.term];
      if (term.kind != TermKind::load && step.keep < 0) continue;
      const double bytes = stage_.nominal_size(term.free) * size_of(term.type);
      if (size_of(term.type) >= 4 && bytes > tuning::kCacheBytes) return false;
      shares = shares || !term.free.has(loop.dim);
    }
    return shares && !loop.inner[0].reductions.empty();
  }

  [[nodiscard]] int copies_for_lanes(const Loop& loop, int room) const {
    // Two vectors of 64-bit lanes use up the line that the first brings in.
    if (loop.inner.empty() && loop.interleave > 1)
      room = std::max(room, machine_.lanes / stage_.lanes);
    // The lanes of a scatter go one by one, so more copies would only crowd the scalar registers.
    if (stage_.scattered.has(loop.dim)) room = std::min(room, 2);
    if (loop.dim == stage_.periodic) {
      const std::int64_t period = stage_.period();
      const auto vectors = static_cast<int>(period / std::gcd(period, stage_.lanes));
      return vectors * std::max(1, room / vectors);
    }
    if (is_worth_stopping(loop, stage_) &&
        finds_position(stage_.terms[loop.reductions.back()].reduction)) {
      return std::min({room, tuning::kStoppingCopies, stage_.lane_bytes});
    }
    const std::int64_t vectors = divide_up(stage_.nominal_length(loop.dim), stage_.lanes);
    return vectors <= room + 1 ? static_cast<int>(vectors) : room;
  }

  /// Above 1 if each turn adds single elements to a small table of its own.
  [[nodiscard]] int tables_to_fill(const Loop& loop) const {
    if (loop.inner.size() != 1 || !loop.inner[0].lanes || !stage_.parallel.has(loop.dim) ||
        !stage_.scattered.has(loop.inner[0].dim) ||
        stage_.terms[stage_.stores[0].value].op != Op::add) {
      return 1;
    }
    const Affine::Part table = stage_.stores[0].address.along(loop.dim);
    return table.formula >= 0 ? 1 : tables_at_once(static_cast<double>(table.coefficient));
  }

  [[nodiscard]] int copies_for_rows(const Loop& loop, int room, bool has_lanes) const {
    const std::int64_t length = stage_.nominal_length(loop.dim);
    int copies = 1;
    if (const int tables = tables_to_fill(loop); tables > 1) {
      copies = tables;
    } else if (has_lanes && loop.inner.empty()) {
      copies = length <= (room > 1 ? tuning::kCopies : 2) ? static_cast<int>(length) : room;
    } else if (loop.inner.empty() && stage_.scanned.has(loop.dim)) {
      copies = 2 * room;  // A state waits longer for memory between turns than for its own step.
    } else if (stage_.accumulates_in_memory(loop)) {
      copies = loop.inner.size() == 1 ? std::min<int>(2 * room, kMaxCopies) : std::min(room, 2);
    } else if (loop.dim == rows_that_share_loads(stage_)) {
      copies = tuning::kCopies;  // What they share outweighs what they may spill.
    } else if (could_share_loads(loop)) {
      copies = std::min(room, tuning::kCopies);
    } else if (!has_lanes) {
      copies = std::min(room, rows_to_hide_latency(loop));
    }
    return static_cast<int>(std::min<std::int64_t>(copies, length));
  }

  void unroll(const Loop& loop, int outer_copies, bool has_lanes) {
    if (loop.unroll == 1 && draft_.allows(Unroll{loop.id, 2})) {
      const int room = power_of_two_up_to(copies_wanted(loop) / outer_copies / tile_columns(loop));
      const int copies =
          loop.lanes ? copies_for_lanes(loop, room) : copies_for_rows(loop, room, has_lanes);
      draft_.apply(Unroll{loop.id, copies, loop.tiled});
    }
    for (const Loop& inner : loop.inner) {
      unroll(inner, outer_copies * loop.unroll, has_lanes || loop.lanes);
    }
  }

  Draft& draft_;
  const Stage& stage_;
  const Machine& machine_;
  std::vector<int> last_use_;
};

}  // namespace

void fill_registers(Draft& draft) { Unroller(draft).fill_registers(); }

void choose_accumulators(Draft& draft) {
  const Stage& stage = draft.stage();
  for_each_loop(stage.body, [&](Path path) {
    const Loop& loop = *path.back();
    if (loop.reductions.empty() || stage.in_sequence.has(loop.dim)) return;
    int results = 1;
    for (const Loop* outer : path.first(path.size() - 1)) results *= outer->unroll;
    // The positions of narrow values take several registers each, so a branch repays itself sooner.
    const bool is_long = stage.most_in_task(loop.dim).value_or(0) >=
                         tuning::kScreenedRow * std::min(stage.lane_bytes, 4) / 4;
    const bool stops = results == 1 && is_worth_stopping(loop, stage);
    draft.apply(Accumulate{.loop = loop.id,
                           .ways = std::clamp(loop.interleave / results, 1, loop.unroll),
                           .joins_ways = cost_of_steps(loop, stage) >= tuning::kHeavyBody,
                           .screens = loop.lanes && results == 1 && is_long && !stops,
                           .stops = stops});
  });
}

}  // namespace kiln::ir
