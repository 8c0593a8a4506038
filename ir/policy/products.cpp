// Register tiles. Where each element that a reduction reads serves several of its results, as in a
// matrix product or in all distances between two sets, a tile of results stays in registers and
// each load feeds a whole row or column of it.

#include <algorithm>
#include <compare>
#include <optional>
#include <vector>

#include "ir/plan/costs.hpp"
#include "ir/plan/terms.hpp"
#include "ir/policy/policy.hpp"
#include "ir/schedule/nest.hpp"

namespace kiln::ir {
namespace {

using namespace tuning::tiles;

/// The results of a reduction, seen as a matrix of which no load needs both a row and a column.
class Sides {
 public:
  Sides(const Stage& stage, TermId reduction)
      : stage_(stage), bound_(stage.terms[reduction].bound) {
    TermWalker(stage.terms).walk(stage.terms[reduction].operands, [&](TermId id) {
      const Term& term = stage.terms[id];
      if (!term.free.meets(bound_)) return false;
      inside_.push_back(id);
      return !is_leaf(term);
    });
  }

  /// Whether the results along the two dims can share all their loads, and little else is left.
  [[nodiscard]] bool are_apart(DimId column, DimId row) const {
    bool has_column = false;
    bool has_row = false;
    for (const TermId id : inside_) {
      const Term& term = stage_.terms[id];
      if (!is_leaf(term)) continue;
      if (DimSet{column, row}.within(term.free)) return false;
      has_column = has_column || term.free.has(column);
      has_row = has_row || term.free.has(row);
    }
    return has_column && has_row && joint_cost(column, row) <= kMostJointCost;
  }

  /// The cost of what each result computes for itself, before it takes that in.
  [[nodiscard]] int joint_cost(DimId column, DimId row) const {
    int cost = 0;
    for (const TermId id : inside_) {
      if (DimSet{column, row}.within(stage_.terms[id].free)) cost += cost_of(stage_.terms[id]);
    }
    return cost;
  }

  /// The cost of widening and computing what varies along one side alone.
  [[nodiscard]] int cost_beyond_loads(DimId side, DimId other) const {
    int cost = 0;
    for (const TermId id : inside_) {
      const Term& term = stage_.terms[id];
      if (!term.free.has(side) || term.free.has(other)) continue;
      cost += is_leaf(term) ? static_cast<int>(size_of(term.type) < 4) : cost_of(term);
    }
    return cost;
  }

  /// Whether it sums narrow integers several to a lane, as the directive `Words` has them.
  [[nodiscard]] bool takes_words() const {
    return std::ranges::any_of(inside_, [&](TermId id) {
      const Op op = stage_.terms[id].op;
      return op == Op::dot_bytes || op == Op::dot_halves || op == Op::count_nibbles;
    });
  }

  /// All the dims of what is read along this one.
  [[nodiscard]] DimSet dims_with(DimId dim) const {
    DimSet dims;
    for (const TermId id : inside_) {
      if (is_leaf(stage_.terms[id]) && stage_.terms[id].free.has(dim))
        dims |= stage_.terms[id].free;
    }
    return dims;
  }

  /// Whether all that is read along `side` lies side by side along `dim`.
  [[nodiscard]] bool is_contiguous(DimId side, DimId dim) const {
    return std::ranges::all_of(inside_, [&](TermId id) {
      const Term& term = stage_.terms[id];
      return term.kind != TermKind::load || !term.free.has(side) || !term.free.has(dim) ||
             term.affine.along(dim).steps_by(size_of(term.type));
    });
  }

  /// The terms that vary along the column but not the row, and that something which does uses.
  [[nodiscard]] std::vector<TermId> operands_along(DimId column, DimId row,
                                                   TermId reduction) const {
    std::vector<TermId> operands;
    const auto note = [&](const Term& user) {
      for (const TermId id : user.operands) {
        const DimSet free = stage_.terms[id].free;
        if (free.has(column) && !free.has(row) && free.meets(bound_)) operands.push_back(id);
      }
    };
    note(stage_.terms[reduction]);
    for (const TermId id : inside_) {
      if (!is_leaf(stage_.terms[id]) && stage_.terms[id].free.has(row)) note(stage_.terms[id]);
    }
    return operands;
  }

 private:
  static bool is_leaf(const Term& term) {
    return term.kind != TermKind::map && term.kind != TermKind::checked;
  }

  const Stage& stage_;
  DimSet bound_;
  std::vector<TermId> inside_;  ///< The terms that it computes or reads in each of its turns.
};

/// What makes one tile better than another, from the weightiest on.
struct Merit {
  bool needs_no_copy = false;
  bool fits_cache = false;      ///< The columns that a tile reads in all its inner loops do.
  bool has_plain_rows = false;  ///< They need no arithmetic.
  bool has_one_strip = false;   ///< No such loop takes other columns in each turn.
  bool has_plain_stores = false;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  friend auto operator<=>(const Merit&, const Merit&) = default;
};

/// A reduction that tiles suit. The `column` is a parallel dim, and the outer of the tile's two.
struct Product {
  TermId term;
  DimId column, row;
  DimId depth;  ///< The innermost of the dims that it reduces.
  DimId lane;   ///< The column; or a reduced dim, if each result has a vector to itself.
  DimSet rows;  ///< All the dims along which a column's operands serve again.
  Merit merit{};
};

std::optional<Product> with_dims(const Draft& draft, const Sides& sides, TermId id, DimId column,
                                 DimId row, int lanes) {
  const Stage& stage = draft.stage();
  const Term& term = stage.terms[id];
  const DimSet rows = term.free - sides.dims_with(column);
  const double reuse = stage.nominal_size(rows);
  const std::int64_t columns = stage.nominal_length(column);
  const DimId inner = stage.innermost(term.bound);
  Product product{id, column, row, inner, column, rows};

  // Too few rows to repay a transposed copy of the columns: both are read as they lie.
  if (!sides.is_contiguous(column, column) && reuse < kRowsToRepayTransposing &&
      !stage.in_sequence.has(inner)) {
    if (!sides.is_contiguous(column, inner) || !sides.is_contiguous(row, inner) ||
        stage.nominal_length(inner) < kVectorsToRepayFolding * lanes ||
        static_cast<double>(columns) < reuse || stage.pieces > 0) {
      return std::nullopt;
    }
    product.lane = inner;
    product.merit = {.needs_no_copy = true,
                     .fits_cache = true,
                     .has_plain_rows = true,
                     .rows = stage.nominal_length(row),
                     .columns = columns};
    return product;
  }
  if (columns < lanes || reuse < kFewestRows) return std::nullopt;
  const double strips = stage.nominal_size(sides.dims_with(column) - stage.parallel - term.bound);
  const double bytes = strips * stage.nominal_size(term.bound) * 2 * 4 * draft.machine().lanes;
  // Words were formed for the columns along which the results are stored.
  product.merit = {
      .fits_cache = sides.takes_words() || strips == 1 || bytes <= tuning::kCacheBytes,
      .has_plain_rows = sides.takes_words() || sides.cost_beyond_loads(row, column) == 0,
      .has_one_strip = sides.takes_words() || strips == 1,
      .has_plain_stores = is_stored_along(draft, column),
      .rows = stage.nominal_length(row),
      .columns = columns};
  return product;
}

/// The best tile for a reduction, with its columns along one of these dims.
std::optional<Product> find_product(const Draft& draft, TermId id, DimSet columns) {
  const Stage& stage = draft.stage();
  const Term& term = stage.terms[id];
  if (term.kind != TermKind::reduce || term.free.count() < 2) return std::nullopt;
  const Sides sides(stage, id);
  if (is_float(term.type) ? stage.nominal_size(term.bound) < kShortestSum : !sides.takes_words())
    return std::nullopt;
  const int lanes = 4 * draft.machine().lanes / size_of(term.type);
  std::optional<Product> best;
  for (const DimId column : (term.free & columns)) {
    for (const DimId row : term.free - DimSet{column}) {
      if (!sides.are_apart(column, row)) continue;
      const std::optional<Product> product = with_dims(draft, sides, id, column, row, lanes);
      if (product && (!best || product->merit >= best->merit)) best = product;
    }
  }
  return best;
}

/// The best tile for the reduction which is most of the stage's work, if it has any.
std::optional<Product> find_main_product(const Draft& draft) {
  const Stage& stage = draft.stage();
  const TermId id = largest_reduction(stage);
  const Term& largest = stage.terms[id];
  const auto is_like_it = [&](const Store& store) {
    const Term& term = stage.terms[store.value];
    return store.is_partial() && !finds_position(store.reduction) && term.free == largest.free &&
           term.bound == largest.bound;
  };
  if (stage.pieces == 0) return find_product(draft, id, stage.parallel);
  if (!stage.in_sequence.empty()) return std::nullopt;
  // The pieces are of its results, which another reduction takes in; or else of its own sum.
  if (largest.bound != stage.crossed) {
    const auto finds = [](const Store& store) { return finds_position(store.reduction); };
    // One that also runs along the product's own sum needs each result's terms a second time.
    const bool suits = largest.free == stage.parallel && !largest.bound.meets(stage.crossed) &&
                       std::ranges::none_of(stage.stores, finds);
    return find_product(draft, id, suits ? stage.crossed : DimSet{});
  }
  const auto is_nested = [&](const Term& term) { return term.bound.meets(~largest.bound); };
  const bool suits = std::ranges::all_of(stage.stores, is_like_it) &&
                     std::ranges::none_of(stage.terms, is_nested) &&
                     (largest.free | largest.bound).within(stage.parallel) &&
                     stage.nominal_size(stage.crossed) > kStreams;
  return find_product(draft, id, suits ? stage.parallel : DimSet{});
}

struct TileSize {
  int columns = 1;  ///< In vectors, if the lanes run along them.
  int rows = 1;
};

/// What a tile must cover, and with what.
struct TileProblem {
  std::int64_t columns, rows;
  int registers;
  std::int64_t most_rows;
  double cost_of_a_row;
  int across;  ///< The columns that it must have, or 0.
};

/// The tile that covers the results soonest, of those whose accumulators and operands all fit.
TileSize best_size(const TileProblem& problem) {
  const std::int64_t columns = problem.columns;
  const std::int64_t rows = problem.rows;
  const auto turn = [&](std::int64_t across, std::int64_t down) {
    if (across == 0 || down == 0) return 0.0;
    return static_cast<double>(std::max({across * down, across + down, kChainsToHideLatency})) +
           (kCostOfAColumn * static_cast<double>(across)) +
           (problem.cost_of_a_row * static_cast<double>(down));
  };
  TileSize best{std::max(problem.across, 1), 1};
  double least = 0;
  for (int across = 1; across <= std::min<std::int64_t>(columns, kMostColumns); ++across) {
    for (int down = 1; down <= std::min(rows, problem.most_rows); ++down) {
      if (problem.across != 0 && across != problem.across) break;
      if ((across * down) + std::min(across, down) + 1 > problem.registers) break;
      const auto strip = [&](std::int64_t width) {
        const std::int64_t whole = rows / down;
        return (static_cast<double>(whole) * turn(width, down)) + turn(width, rows % down);
      };
      const std::int64_t strips = columns / across;
      const double cost = (static_cast<double>(strips) * strip(across)) + strip(columns % across);
      if (least != 0 && cost >= least) continue;
      least = cost;
      best = {across, down};
    }
  }
  return best;
}

class Tiler {
 public:
  Tiler(Draft& draft, const Product& main)
      : draft_(draft),
        stage_(draft.stage()),
        main_(main),
        streams_(stage_.crossed.has(main.depth) &&
                 stage_.nominal_size(main.rows) < kRowsToStopStreaming) {}

  void schedule() {
    const Type type = stage_.terms[main_.term].type;
    lengthen_inner_loop();
    stage_.crossed.has(main_.depth) ? order_blocks() : order_strips();
    if (const Lanes lanes{4 * draft_.machine().lanes / size_of(type)}; draft_.allows(lanes))
      draft_.apply(lanes);
    gather_products();
    for (const Product& product : products_) streams_ ? pack_rows(product) : pack_columns(product);
    nest();
    // Unrolling the other loops needs the tiles' copies but may change them, so they are set twice.
    form_tiles();
    fill_registers(draft_);
    form_tiles();
  }

 private:
  void serialise(DimSet dims) {
    while (dims.has(stage_.innermost(stage_.parallel)))
      draft_.apply(Serialise{stage_.innermost(stage_.parallel)});
  }

  /// Each run of a tile's innermost loop starts its accumulators afresh, so it should not be short.
  void lengthen_inner_loop() {
    const DimSet bound = stage_.terms[main_.term].bound;
    if (main_.lane != main_.column || stage_.in_sequence.has(main_.depth) ||
        stage_.nominal_size({main_.depth}) >= 2 * kShortestSum) {
      return;
    }
    for (const DimId dim : bound) {
      if (stage_.nominal_length(dim) > stage_.nominal_length(main_.depth)) main_.depth = dim;
    }
    const DimSet depth{main_.depth};
    order_groups(draft_, {stage_.parallel - depth, stage_.parallel & depth,
                          ~stage_.parallel - depth, depth - stage_.parallel});
  }

  /// A split sum runs in blocks that suit the caches, and the tiles of each add to the partials.
  void order_blocks() {
    const DimSet block = cut_block(streams_ ? kStreams : kBlockOfASum);
    const DimSet outer = stage_.crossed - block;
    const DimSet column{main_.column};
    const DimSet row{main_.row};
    const DimSet batches = stage_.parallel - stage_.crossed - main_.rows - column;
    order_groups(draft_, {batches, outer, column, main_.rows - row, row, block});
    // A task that has all the columns has scratch for what they share.
    serialise(main_.rows | block | (streams_ ? column : DimSet{}));
    const auto length = [&](DimId dim) { return outer.has(dim) ? stage_.nominal_length(dim) : 0; };
    draft_.apply(Pieces{*std::ranges::max_element(stage_.order, {}, length), true});
  }

  /// The innermost dims of the sum, with about so many elements. Some others are left.
  DimSet cut_block(std::int64_t elements) {
    DimSet block;
    while (elements > 1) {
      const DimId dim = stage_.innermost(stage_.crossed - block);
      const std::int64_t length = stage_.nominal_length(dim);
      const bool is_last = (stage_.crossed - block).count() == 1;
      if (const Split split{dim, std::min(elements, divide_up(length, 2))};
          (is_last || length > elements) && draft_.allows(split)) {
        draft_.apply(split);
        return block | DimSet{dim};
      }
      if (is_last) break;
      block |= {dim};
      elements /= length;
    }
    return block;
  }

  /// Each task takes a strip of columns down a block of rows, for which it packs them once.
  void order_strips() {
    const DimSet rows = main_.rows & stage_.parallel;
    const DimSet batches = stage_.parallel - rows - DimSet{main_.column};
    const DimSet row = rows & DimSet{main_.row};
    order_groups(draft_, {batches, {main_.column}, rows - row, row, ~stage_.parallel});
    if (stage_.pieces > 0) {
      serialise(rows);
      return draft_.apply(Pieces{main_.column, false});
    }
    if (rows.empty()) return;

    const DimId outer = stage_.outermost(rows);
    if (const Split split{outer, rows_of_a_block(outer, rows)}; draft_.allows(split)) {
      draft_.apply(split);
      order_groups(draft_,
                   {batches, stage_.counters, {main_.column}, rows - row, row, ~stage_.parallel});
    }
    serialise(rows);
  }

  /// The main product, which narrowing may have renumbered, and then all that can share its lanes:
  /// its like, as in a gated layer, or one that takes its results, as in attention.
  void gather_products() {
    const DimSet dims = main_.rows | DimSet{main_.column};
    for (TermId id = 0; id < std::ssize(stage_.terms); ++id) {
      const Term& term = stage_.terms[id];
      if (term.kind != TermKind::reduce) continue;
      if (dims.within(term.free) && term.bound.has(main_.depth)) {
        products_.insert(products_.begin(), main_)->term = id;
      } else if (const std::optional<Product> other = find_product(draft_, id, {main_.column});
                 other && main_.lane == main_.column && other->lane == main_.column) {
        products_.push_back(*other);
      }
    }
  }

  /// As elements of the outermost of the rows' dims.
  [[nodiscard]] std::int64_t rows_of_a_block(DimId outer, DimSet rows) const {
    const Term& term = stage_.terms[main_.term];
    const double row_bytes = stage_.nominal_size(term.bound) * size_of(term.type);
    const double strips =
        stage_.nominal_size(stage_.parallel - rows) / (2 * draft_.machine().lanes);
    const double all = stage_.nominal_size(main_.rows);
    // A block's rows stay in the cache from strip to strip, unless those are so long that to pack
    // them more often would cost more. There must also be enough tasks.
    double wanted = std::max(tuning::kCacheBytes / 2 / row_bytes, stage_.nominal_size(term.bound));
    wanted = std::max(std::min(wanted, all * strips / kEnoughBlocks), kRowsToRepayPacking);
    const std::int64_t length = stage_.nominal_length(outer);
    const auto blocks =
        std::clamp<std::int64_t>(static_cast<std::int64_t>(all / wanted), 1, length);
    const std::int64_t unit = outer == main_.row ? kRowsOfAnyTile : 1;
    return next_multiple(divide_up(length, blocks), unit);
  }

  /// A strip's operands are copied to lie in order, unless they are few and do so already.
  void pack_columns(const Product& product) {
    const Term& term = stage_.terms[product.term];
    const double length = stage_.nominal_size(term.bound);
    if (product.lane != product.column || length > kLongestPacked) return;
    const Sides sides(stage_, product.term);
    const double bytes =
        length * static_cast<double>(stage_.nominal_length(product.column)) * size_of(term.type);
    const bool is_near =
        bytes <= kBytesNotWorthPacking || stage_.nominal_size(product.rows) <= kRowsOfOneTile;
    for (const TermId id : sides.operands_along(product.column, product.row, product.term)) {
      const bool is_plain = stage_.terms[id].kind == TermKind::load &&
                            sides.is_contiguous(product.column, product.column);
      if (!is_plain || !is_near) draft_.apply(Pack{id});
    }
  }

  /// In streams, the rows' operands are the ones that serve again and again.
  void pack_rows(const Product& product) {
    for (const TermId id :
         Sides(stage_, product.term).operands_along(product.row, product.column, product.term))
      draft_.apply(Pack{id});
  }

  void nest() {
    nest_with_lanes(draft_, [&](const NestWork& work) {
      const bool is_around = std::ranges::any_of(products_, [&](const Product& product) {
        return std::ranges::count(work.terms, product.term) > 0;
      });
      if (work.candidates.has(main_.lane)) return main_.lane;
      return is_around ? kNoDim : cheapest_lanes(work, draft_);
    });
  }

  void form_tiles() {
    int across = 0;
    for (const Product& product : products_) {
      for_each_loop(stage_.body, [&](Path path) {
        const Loop& loop = *path.back();
        if (std::ranges::count(loop.reductions, product.term) > 0 && draft_.allows(Tile{loop.id}))
          across = form_tile(product, path, across);
      });
    }
  }

  /// Returns the copies of the columns, on which all tiles must agree.
  int form_tile(const Product& product, Path path, int across) {
    const Loop& loop = *path.back();
    const Sides sides(stage_, product.term);
    int temporaries = sides.joint_cost(product.column, product.row) > 0 ? 1 : 0;
    // Words may come in two parts, and their steps need a constant.
    if (sides.takes_words()) {
      const std::size_t parts =
          sides.operands_along(product.column, product.row, product.term).size();
      temporaries = parts > 1 ? 4 : draft_.machine().byte_dots ? 0 : 1;
    }
    const auto sums = static_cast<int>(loop.reductions.size());
    const int width = product.lane == product.column ? stage_.lanes : 1;
    const Term& term = stage_.terms[product.term];
    const double row_bytes = stage_.nominal_size(product.rows | term.bound) * size_of(term.type);
    // Rows that an inner loop goes on from are whole blocks apart, and so share the cache's sets.
    const bool are_rows_far =
        product.rows.has(path[path.size() - 2]->dim) && path[path.size() - 2]->dim != product.row;
    const TileSize size = best_size(
        {.columns = divide_up(stage_.nominal_length(product.column), width),
         .rows = stage_.nominal_length(product.row),
         .registers = (draft_.machine().registers - temporaries) / sums,
         .most_rows = are_rows_far ? draft_.machine().l1_ways : kMaxTileColumns,
         .cost_of_a_row = (row_bytes > tuning::kCacheBytes ? kCostOfADistantRow : kCostOfARow) +
                          (streams_ ? 0 : sides.cost_beyond_loads(product.row, product.column)),
         .across = across});
    for (const Loop* around : path.subspan(1)) {
      int copies = 1;
      if (around->dim == product.column) copies = size.columns;
      if (around->dim == product.row) copies = size.rows;
      if (around == &loop && !loop.lanes) copies = turns_at_once(stage_.nominal_length(loop.dim));
      if (!stage_.in_sequence.has(around->dim)) draft_.apply(Unroll{around->id, copies});
      if (term.free.has(around->dim)) draft_.apply(Interleave{around->id, tuning::kCopies});
    }
    draft_.apply(Interleave{loop.id, 1});
    draft_.apply(Tile{loop.id});
    return size.columns;
  }

  /// A few, to spread the cost of looping, if they leave no tail.
  [[nodiscard]] int turns_at_once(std::int64_t length) const {
    if (streams_ && length >= kStreams) return kStreams;
    int turns = kMostTurnsAtOnce;
    while (length % turns != 0) --turns;
    return turns;
  }

  Draft& draft_;
  const Stage& stage_;
  Product main_;
  /// With so few rows, each block of the sum is a few rows of the columns' operand, read from end
  /// to end, which memory serves far better than it does a strip.
  bool streams_;
  std::vector<Product> products_;
};

}  // namespace

TermId largest_reduction(const Stage& stage) {
  const auto size = [&](const Term& term) {
    return term.kind == TermKind::reduce ? stage.nominal_size(term.free | term.bound) : 0;
  };
  return static_cast<TermId>(std::ranges::max_element(stage.terms, {}, size) - stage.terms.begin());
}

bool tile_products(Draft& draft) {
  const std::optional<Product> product = find_main_product(draft);
  if (product) Tiler(draft, *product).schedule();
  return product.has_value();
}

}  // namespace kiln::ir
