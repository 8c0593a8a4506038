// Sums of narrow integers in which one operand serves many results, as in a quantised product. They
// take their elements a word at a time. With many rows they are then tiled as floats are. With few,
// strips of the large operand stream past the small one, which each task prepares once.

#include "ir/plan/words.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/policy/accesses.hpp"
#include "ir/policy/policy.hpp"

namespace kiln::ir {
namespace {

using namespace tuning::words;

/// The results of a sum, as the columns that one operand gives and the rows that share it.
struct Results {
  DimId column = kNoDim;
  DimSet rows{};
  bool is_contiguous = true;  ///< Each column's elements are, and are bytes.
};

std::optional<Results> results_along(DimId column, const Stage& stage, const Term& term,
                                     const WordSum& sum) {
  Results results{column, term.free, sum.elements == 4};
  bool is_shared = false;
  bool is_read = false;
  for (const TermId id : sum.loads) {
    const Term& load = stage.terms[id];
    (load.free.has(column) ? is_read : is_shared) = true;
    if (!load.free.has(column)) continue;
    results.rows -= load.free;
    results.is_contiguous &= load.affine.along(sum.dim).steps_by(1) && load.operands.empty();
  }
  return is_shared && is_read ? std::optional(results) : std::nullopt;
}

/// Chooses the column of the largest sum: first for few rows, and then for results that are stored
/// side by side.
std::optional<Results> find_results(const Draft& draft) {
  const Stage& stage = draft.stage();
  const TermId id = largest_reduction(stage);
  const Term& largest = stage.terms[id];
  const WordSum sum = as_word_sum(stage, id);
  if (sum.elements == 0) return std::nullopt;
  const auto merit = [&](const Results& results) {
    const double rows = stage.nominal_size(results.rows);
    const bool streams = rows < tuning::tiles::kRowsToRepayTransposing && results.is_contiguous;
    return std::pair(streams ? 1 / rows : 0, is_stored_along(draft, results.column));
  };
  std::optional<Results> best;
  for (const DimId column : (largest.free & stage.parallel)) {
    if (stage.nominal_length(column) < draft.machine().lanes) continue;
    const std::optional<Results> results = results_along(column, stage, largest, sum);
    if (results && (!best || merit(*results) > merit(*best))) best = results;
  }
  return best;
}

class Strips {
 public:
  Strips(Draft& draft, const Results& results)
      : draft_(draft), stage_(draft.stage()), column_(results.column), rows_(results.rows) {}

  void schedule() {
    order_loops();
    pack_rows();
    nest();
    unroll();
    for_each_loop(stage_.body, [&](Path path) { fetch_ahead(path); });
  }

 private:
  /// Each task takes a block of columns through all the rows.
  void order_loops() {
    const DimSet rows = rows_ & stage_.parallel;
    const DimSet batches = stage_.parallel - rows - DimSet{column_};
    order_groups(draft_, {batches, {column_}, rows, ~stage_.parallel});

    std::int64_t span = kColumnsOfATask;
    const double columns = stage_.nominal_size(batches | DimSet{column_});
    while (span > kFewestColumnsOfATask &&
           columns < tuning::tiles::kEnoughBlocks * static_cast<double>(span)) {
      span /= 2;
    }
    if (const Split split{column_, span}; draft_.allows(split)) draft_.apply(split);
    while (stage_.parallel.has(column_)) draft_.apply(Serialise{stage_.innermost(stage_.parallel)});
  }

  void pack_rows() {
    for (const Term& user : stage_.terms) {
      if (!user.free.has(column_)) continue;
      for (const TermId id : user.operands) {
        const Term& term = stage_.terms[id];
        if (term.kind == TermKind::map && !term.free.has(column_) &&
            !term.free.within(stage_.parallel) &&
            stage_.nominal_size(term.free - stage_.parallel) <= tuning::kLargestOptionalKeep) {
          draft_.apply(Pack{id});
        }
      }
    }
  }

  /// A keep is filled along its last dim, where its words lie side by side.
  void nest() {
    nest_with_lanes(draft_, [&](const NestWork& work) {
      const auto is_packed = [&](TermId id) { return stage_.terms[id].is_packed; };
      const auto has_column = [&](TermId id) { return stage_.terms[id].free.has(column_); };
      const bool packs = std::ranges::any_of(work.terms, is_packed) &&
                         std::ranges::none_of(work.terms, has_column);
      if (!packs) return cheapest_lanes(work, draft_);
      const DimId last =
          stage_.innermost(stage_.terms[*std::ranges::find_if(work.terms, is_packed)].free);
      return work.candidates.has(last) ? last : kNoDim;
    });
  }

  /// Rows side by side share the strip's words, and the work of transposing them.
  void unroll() {
    const DimId row = stage_.innermost(rows_);
    const auto has_sums = [&](Path path) {
      return path.back()->inner.empty() && !path.back()->reductions.empty() &&
             std::ranges::count(path, column_, &Loop::dim) > 0;
    };
    for_each_loop(stage_.body, [&](Path path) {
      const auto rows = std::ranges::find(path, row, &Loop::dim);
      if (row == kNoDim || rows == path.end() || !has_sums(path)) return;
      const std::int64_t length = stage_.nominal_length(row);
      const int most = std::min(draft_.machine().registers - kRegistersOfAStrip, kMaxTileColumns);
      draft_.apply(Unroll{(*rows)->id, static_cast<int>(even_share(length, most))});
    });
    fill_registers(draft_);
    for_each_loop(stage_.body, [&](Path path) {
      // The words of a longer tile would not stay in the registers.
      const Loop& loop = *path.back();
      if (has_sums(path) && loop.tiled && loop.unroll > kMostWordsOfATile && row != kNoDim)
        draft_.apply(Unroll{loop.id, kWordsOfATile, true});
      if (const Tile tile{path.back()->id}; has_sums(path) && draft_.allows(tile))
        draft_.apply(tile);
    });
  }

  /// The hardware follows a strip's columns badly, since they are many and short.
  void fetch_ahead(Path path) {
    const Loop* lanes = lane_loop(path);
    const Loop& words = *path.back();
    if (lanes == nullptr || lanes->dim != column_ || !words.tiled) return;
    const Loop& loop = stage_.is_flat(words) ? *path[path.size() - 2] : words;
    for (const Step& step : words.steps) {
      const Term& term = stage_.terms[step.term];
      if (step.keep >= 0 || !term.is_plain_load()) continue;
      const Affine::Part turn = term.affine.along(loop.dim);
      const std::int64_t bytes = turn.coefficient * stage_.nominal_length(loop.dim);
      if (turn.formula >= 0 || bytes <= 0 || turn.coefficient > kLongestBlock ||
          !term.affine.along(column_).steps_by(bytes) ||
          2 * bytes * stage_.nominal_length(column_) <= draft_.machine().l2_bytes) {
        continue;
      }
      Prefetch next{term.buffer, term.affine};
      next.address.remove(words.dim);
      const std::int64_t strip = bytes * stage_.step_of(*lanes);
      next.address.constant = std::max<std::int64_t>(kLeastBytesAhead - strip, 0);
      fetch_next_strip(next, strip, std::array{&loop}, draft_);
    }
  }

  Draft& draft_;
  const Stage& stage_;
  DimId column_;
  DimSet rows_;
};

}  // namespace

bool stream_words(Draft& draft) {
  const Stage& stage = draft.stage();
  const auto is_banded = [&](DimId dim) { return stage.dims[dim].band != 0; };
  if (!draft.machine().all_widths || stage.pieces > 0 ||
      std::ranges::any_of(stage.order, is_banded))
    return false;
  const std::optional<Results> results = find_results(draft);
  if (!results) return false;
  const bool has_few_rows =
      stage.nominal_size(results->rows) < tuning::tiles::kRowsToRepayTransposing;
  const Words words{results->column, !has_few_rows};
  if ((has_few_rows && !results->is_contiguous) || !draft.allows(words)) return false;
  draft.apply(words);
  if (has_few_rows) Strips(draft, *results).schedule();
  return has_few_rows;
}

}  // namespace kiln::ir
