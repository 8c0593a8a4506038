#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/plan/costs.hpp"
#include "ir/plan/passes.hpp"
#include "ir/plan/survey.hpp"
#include "ir/program/value.hpp"

namespace kiln::ir {
namespace {

using Path = std::span<Loop* const>;

int power_of_two_up_to(int limit) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(limit, 1))));
}

int registers_for(Type type) { return size_of(type) == 8 ? 2 : 1; }

std::int64_t period_of(const Stage& stage) {
  std::int64_t period = 1;
  for (const Term& term : stage.terms) period = std::max(period, term.period);
  return period;
}

/// An interpreter's vectors are as long as the longest row needs, and cut it evenly.
int interpreter_lanes(Stage& stage, const Machine& machine) {
  std::int64_t longest = 1;
  for_each_loop(stage.body, [&](Path path) {
    if (path.back()->lanes) longest = std::max(longest, stage.nominal_length(path.back()->dim));
  });
  constexpr std::int64_t kGranule = 16;
  const std::int64_t unit = std::lcm(period_of(stage), kGranule);
  const std::int64_t most = machine.lanes / unit * unit;
  const std::int64_t even = divide_up(longest, divide_up(longest, most));
  return static_cast<int>(divide_up(even, unit) * unit);
}

class Unroller {
 public:
  Unroller(Stage& stage, std::span<const Buffer> buffers, const Machine& machine)
      : stage_(stage), buffers_(buffers), machine_(machine), last_use_(stage.terms.size()) {}

  /// An interpreter gains from copies only where they share the work of adding to memory.
  void share_accumulators() {
    for_each_loop(stage_.body, [&](Path path) {
      Loop& loop = *path.back();
      if (!accumulates_in_memory(loop, loop.dim)) return;
      loop.unroll =
          static_cast<int>(std::min<std::int64_t>(kMaxCopies, stage_.nominal_length(loop.dim)));
    });
  }

  void fill_registers() {
    for_each_loop(stage_.body, [&](Path path) {
      form_tiles(path);
      path.back()->interleave = copies_that_fit(*path.back());
    });
    for (Loop& loop : stage_.body.inner) unroll(loop, 1, false);
  }

 private:
  void form_tiles(Path path) {
    Loop* lanes = lane_loop(path);
    if (lanes == nullptr) return;
    const auto unroll_columns = [&](const Access& access, const Affine& address, Type element) {
      // A second dim of tiles would multiply the code.
      if (access.pattern != Pattern::tile || std::ranges::any_of(path, &Loop::tiled)) return;
      Loop& loop = **std::ranges::find(path, access.columns, &Loop::dim);
      const std::int64_t length = stage_.nominal_length(loop.dim);
      if (has_tiles(loop)) return;
      loop.tiled = true;
      loop.unroll = length <= kMaxTileColumns ? static_cast<int>(length) : machine_.lanes;
      // Rows that crowd one cache set are evicted at once, so such tiles take whole lines.
      if (length > kMaxTileColumns && size_of(element) <= 4 &&
          crowds_cache(address.along(lanes->dim), stage_)) {
        loop.unroll = kMaxTileColumns;
        lanes->unroll = kMaxTileColumns / machine_.lanes;
      }
    };
    const Loop& loop = *path.back();
    const auto visit = [&](const std::vector<Step>& steps) {
      for (const Step& step : steps) {
        const Term& term = stage_.terms[step.term];
        if (step.keep < 0 && term.kind == TermKind::load) {
          unroll_columns(classify(term, lanes->dim, stage_, machine_), term.affine, term.type);
        }
      }
    };
    visit(loop.steps);
    for (const Loop& inner : loop.inner) visit(inner.before);
    for (const int id : loop.stores) {
      const Store& store = stage_.stores[id];
      const Type element = buffers_[store.buffer].element;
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
    constexpr int kCostOfAPolynomial = 12;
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
      live += registers_for(stage_.terms[id].type) *
              (finds_position(stage_.terms[id].reduction) ? 2 : 1);
    }
    int peak = live;
    for (int at = 0; at < count; ++at) {
      const Term& term = stage_.terms[loop.steps[at].term];
      for (const TermId operand : operands_of(loop.steps[at])) {
        if (last_use_[operand] != at) continue;
        live -= registers_for(stage_.terms[operand].type);
        last_use_[operand] = -1;
      }
      const int width = registers_for(term.type);
      live += width;
      const bool is_polynomial = loop.steps[at].keep < 0 && term.kind == TermKind::map &&
                                 info(term.op).cost >= kCostOfAPolynomial;
      peak = std::max(peak, live + (is_polynomial ? 2 * width : 0));
    }
    return std::max(peak, 1);
  }

  int copies_that_fit(const Loop& loop) {
    constexpr int kLargestBody = 600;  // Beyond it, copies only cost compile time and decoding.
    const int cost = std::max(1, cost_of_steps(loop, stage_));
    // A light body is bound by the latency of its accumulators.
    const bool is_light_reduction = loop.reductions.size() == 1 && cost <= 4;
    const int wanted = std::min(is_light_reduction ? 8 : 4, kLargestBody / cost);
    return power_of_two_up_to(std::min(wanted, machine_.registers / pressure(loop)));
  }

  /// The copies that the loops inside can all hold.
  static int copies_wanted(const Loop& loop) {
    int copies = loop.inner.empty() ? loop.interleave : static_cast<int>(kMaxCopies);
    for (const Loop& inner : loop.inner) copies = std::min(copies, copies_wanted(inner));
    return copies;
  }

  [[nodiscard]] bool accumulates_in_memory(const Loop& loop, DimId dim) const {
    const auto combines = [&](int store) { return stage_.stores[store].combines.has(dim); };
    return std::ranges::any_of(loop.inner, [&](const Loop& inner) {
      return inner.lanes && std::ranges::any_of(inner.stores, combines);
    });
  }

  /// The rows to run at once, so that the wait for each pass's result is spent on other rows.
  [[nodiscard]] int rows_to_hide_latency(const Loop& loop) const {
    constexpr std::int64_t kTinyRow = 250;
    constexpr std::int64_t kShortRow = 1000;
    if (loop.inner.size() < 2) return 1;
    std::int64_t cost = 0;
    for (const Loop& pass : loop.inner) {
      if (!pass.lanes || !pass.inner.empty()) return 1;
      cost +=
          divide_up(stage_.nominal_length(pass.dim), stage_.lanes) * cost_of_steps(pass, stage_);
    }
    if (cost <= kTinyRow) return 4;
    return cost <= kShortRow ? 2 : 1;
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
      if (size_of(term.type) >= 4 && bytes > kNominalCache) return false;
      shares = shares || !term.free.has(loop.dim);
    }
    return shares && !loop.inner[0].reductions.empty();
  }

  [[nodiscard]] int copies_for_lanes(const Loop& loop, int room) const {
    if (loop.dim == stage_.periodic) {
      const std::int64_t period = period_of(stage_);
      const auto vectors = static_cast<int>(period / std::gcd(period, stage_.lanes));
      return vectors * std::max(1, room / vectors);
    }
    const std::int64_t vectors = divide_up(stage_.nominal_length(loop.dim), stage_.lanes);
    return vectors <= room + 1 ? static_cast<int>(vectors) : room;
  }

  [[nodiscard]] int copies_for_rows(const Loop& loop, int room, bool has_lanes) const {
    const std::int64_t length = stage_.nominal_length(loop.dim);
    int copies = 1;
    if (has_lanes && loop.inner.empty()) {
      copies = length <= 4 && room > 1 ? static_cast<int>(length) : room;
    } else if (accumulates_in_memory(loop, loop.dim)) {
      copies = loop.inner.size() == 1 ? 2 * room : std::min(room, 2);
    } else if (could_share_loads(loop)) {
      copies = std::min(room, 4);
    } else if (!has_lanes) {
      copies = std::min(room, rows_to_hide_latency(loop));
    }
    return static_cast<int>(std::min<std::int64_t>(copies, length));
  }

  void unroll(Loop& loop, int outer_copies, bool has_lanes) {
    if (loop.unroll == 1) {
      const int room = power_of_two_up_to(copies_wanted(loop) / outer_copies / tile_columns(loop));

      loop.unroll =
          loop.lanes ? copies_for_lanes(loop, room) : copies_for_rows(loop, room, has_lanes);
    }
    for (Loop& inner : loop.inner)
      unroll(inner, outer_copies * loop.unroll, has_lanes || loop.lanes);
  }

  Stage& stage_;
  std::span<const Buffer> buffers_;
  const Machine& machine_;
  std::vector<int> last_use_;
};

}  // namespace

void unroll_loops(Stage& stage, std::span<const Buffer> buffers, const Machine& machine) {
  stage.lanes = machine.interpreted ? interpreter_lanes(stage, machine) : machine.lanes;
  Unroller unroller(stage, buffers, machine);
  if (machine.interpreted) {
    unroller.share_accumulators();
  } else {
    unroller.fill_registers();
  }
}

}  // namespace kiln::ir
