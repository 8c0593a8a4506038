#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/bands/pipeline.hpp"
#include "ir/graph/graph.hpp"
#include "ir/index/affine.hpp"
#include "ir/index/dims.hpp"
#include "ir/index/quantities.hpp"
#include "ir/inline_vector.hpp"
#include "ir/machine.hpp"
#include "ir/math/math.hpp"
#include "ir/plan/launch.hpp"
#include "ir/plan/sort.hpp"
#include "ir/team.hpp"

namespace kiln::ir {

/// A position in `Plan::buffers`.
using BufferId = int;

struct Buffer {
  Type element = Type::f32;
  InlineVector<Quantity, kMaxRank> strides{};
  int alignment = kWidestAccess;  ///< In bytes, as `Request::alignments` gives it.
  // For a temporary:
  Quantity piece_stride{};  ///< Between the pieces of a split reduction.
  Quantity bytes{};
  double nominal_bytes = 0;
  std::optional<Quantity> offset{};  ///< In the workspace, if any stage uses it.
  bool may_be_ring = false;          ///< The stages that use it go through it in order.
};

/// A position in `Stage::terms`. Operands come before their users.
using TermId = std::int32_t;

enum class TermKind : std::uint8_t {
  constant,  ///< As in the graph.
  index,     ///< The value of `affine`.
  load,      ///< From `buffer` at `affine`, plus its operand, if any, times `immediate`.
  map,       ///< `op` of the operands.
  check,  ///< (index, extent): counted from the start. If out of range it is 0, and the call fails.
  checked,  ///< (value, check): the value, with the check made even if the value does not use it.
  /// Over `bound`. (a); for a sum also (a, b), their product; for `arg…` (a, position). The
  /// operands of an integer sum may be narrower than it is.
  reduce,
  /// As in the graph, along the dim `along`. It is a step like any other, but its loop runs whole,
  /// in order and without lanes.
  scan,
  /// (value, check): what a scatter stores, moved by the check times `affine`. It adds to what is
  /// there if `op` is `add`.
  placed,
};

/// The most additions that a term of a float sum passes through. Each rounds by less than a unit in
/// the last place of the total, so that is the bound on the error of a sum of positive terms.
inline constexpr int kMaxSumDepth = 16;
/// Of those, for combining the pieces of a split sum.
inline constexpr int kPiecesDepth = 4;
/// What any number of additions to a compensated total count as.
inline constexpr int kCompensatedDepth = 2;
/// The share for adding to memory, in a sum that also has loops that add in registers.
inline constexpr int kMemoryDepth = 3 + kCompensatedDepth;

/// The same bound for a sum of products in a register tile, where compensation would cost as much
/// as the products. It is about that of a blocked BLAS.
inline constexpr int kProductDepth = 1024;

/// One element of a node of the graph, as a function of the loop variables.
struct Term {
  TermKind kind = TermKind::constant;
  Type type = Type::f32;
  Op op = Op::add;
  Type operand_type = Type::f32;
  Reduction reduction = Reduction::sum;
  int depth = kMaxSumDepth;  ///< Of a float sum: its share of the additions.
  bool is_packed = false;    ///< The directive `Pack` asks for it to be kept.
  math::Range range{};
  BufferId buffer = -1;
  std::int64_t immediate = 0;
  /// If not 0, the load repeats with this period along `Stage::periodic`.
  std::int64_t period = 0;
  DimId along = kNoDim;
  InlineVector<TermId, 3> operands{};
  DimSet free{};   ///< The dims whose loops must be around it.
  DimSet bound{};  ///< Those that it reduces.
  Affine affine{};

  [[nodiscard]] bool is_map(Op wanted) const { return kind == TermKind::map && op == wanted; }
  [[nodiscard]] bool converts() const { return is_map(Op::cast) || is_map(Op::promote); }
  /// Whether it is a load whose address has no look-up.
  [[nodiscard]] bool is_plain_load() const { return kind == TermKind::load && operands.empty(); }

  friend bool operator==(const Term&, const Term&) = default;
};

struct Store {
  TermId value = -1;
  BufferId buffer = -1;
  Affine address{};
  DimSet dims{};  ///< The loops around it.
  /// The loops over which values combine in memory, by `reduction`, instead of replacing.
  DimSet combines{};
  Reduction reduction = Reduction::sum;
  BufferId compensation = -1;  ///< Where a long sum keeps its rounding errors.
  bool streams = false;        ///< It bypasses the cache.
  /// What it combines stays in registers, and reaches memory only as the task ends.
  bool held = false;

  [[nodiscard]] bool is_partial() const { return !combines.empty(); }
};

/// A costly term that one pass leaves in scratch for later ones; or the state that a scan leaves
/// there for the next turn of its loop.
struct Keep {
  TermId term = -1;
  DimId along = kNoDim;  ///< Of that loop.
  DimSet inner{};        ///< The dims that it is an array over.
  bool in_registers = false;
  bool whole_vectors = false;  ///< The lanes run along an outer loop, so an element is a vector.
  /// They run along its innermost dim, and even a tail is a whole, aligned vector of its own.
  bool padded = false;
  Affine address{};
  Quantity copy_bytes{};  ///< Each unrolled copy of the outer loops has an array of its own.
};

struct Prefetch {
  BufferId buffer = -1;
  Affine address{};
  bool for_writing = false;
  /// If not 0, each turn fetches so many lines, `pitch` apart, from the address of its first copy
  /// on. Otherwise it fetches all that each copy covers.
  std::int64_t lines = 0;
  std::int64_t pitch = kCacheLine;

  friend bool operator==(const Prefetch&, const Prefetch&) = default;
};

/// Computes a term, or reads it back from a keep.
struct Step {
  TermId term = -1;
  int keep = -1;
  int state = -1;  ///< If it computes a scan, the keep of that.
};

/// How a loop's reductions hold their state.
struct Accumulation {
  int ways = 1;             ///< Accumulators for each result, so that no step waits for the last.
  bool joins_ways = false;  ///< Only one of them is carried from turn to turn.
  bool screens = false;     ///< `argmax` and `argmin` branch on whether there is a new record.
  bool stops = false;       ///< The loop ends soon after its result is known.
  /// If not 0, a float sum starts afresh after so many turns, and adds that run to a second total.
  std::int64_t run = 0;
  bool compensates = false;    ///< That total keeps its rounding errors.
  bool folds_exactly = false;  ///< The lanes are summed with one rounding.
};

/// Names a loop of a stage: they are counted from the body, each before those inside it.
using LoopId = int;

/// An iteration runs the inner loops, then the steps; then it feeds its reductions and stores.
struct Loop {
  LoopId id = -1;
  DimId dim = kNoDim;
  bool lanes = false;  ///< The lanes run along it. At most one loop around a step has them.
  int unroll = 1;      ///< The copies of the body, inner loops included, that run side by side.
  int interleave = 1;  ///< How many copies of the steps fit in the registers together.
  bool tiled = false;  ///< Its copies are the columns of tiles, transposed in registers.
  bool is_register_tile = false;  ///< Set by the directive `Tile`.
  bool predicated = false;        ///< It has no tail, since each turn counts the lanes that it has.
  Accumulation accumulation{};

  std::vector<Step> before{};  ///< Hoisted to just before the loop.
  std::vector<Loop> inner{};
  std::vector<Step> steps{};
  std::vector<TermId> reductions{};  ///< Those that run over this dim.
  std::vector<int> stores{};
  std::vector<int> keeps{};
  std::vector<Prefetch> prefetches{};
};

/// The turns of a dim that are worth running. A loop over it takes the widest range that any lane
/// or copy has, if the loops on which the bounds depend are around it.
struct Live {
  DimId dim = kNoDim;
  InlineVector<TermId, 2> bounds{};  ///< The first and the end, as `i64`; or none, for all turns.
};

/// Loops that one launch of the threads runs.
struct Stage {
  std::vector<Dim> dims;
  std::vector<DimId> order;  ///< The dims in use, outermost first.
  DimSet parallel;           ///< The outer loops, which everything shares and tasks divide.

  /// If the stage computes the partials of split reductions: the dims that those run over, the
  /// number of pieces, and the dim whose blocks the pieces are.
  DimSet crossed;
  int pieces = 0;
  DimId piece_dim = kNoDim;
  DimId periodic = kNoDim;  ///< Short rows laid end to end.
  /// The dims of float sums that are computed in several places. Each has its loops nested by
  /// number and unrolled by length alone, with no lanes, so that all the places get the same bits.
  DimSet in_sequence;
  DimSet counters;  ///< The dims that count the blocks of others.
  Live live;
  DimSet scanned;  ///< Those along which scans run.
  /// If the stage scatters, the dims of its indices. Updates may meet in memory, so these nest by
  /// number, and only the innermost has lanes or copies.
  DimSet scattered;
  /// If not negative, the stage only copies this input to a result, and does nothing if they are
  /// one.
  BufferId copied = -1;
  std::optional<Sort> sort;  ///< If it has this, it has no terms and no loops.

  std::vector<Term> terms;
  std::vector<Store> stores;
  std::vector<Keep> keeps;
  Loop body;  ///< One task. It has no dim.
  int lanes = 0;
  int lane_bytes = 4;  ///< Lanes so wide fill one register.
  Team team;
  DimId shared = kNoDim;  ///< The dim whose turns the teams of a task take in rotation.
  Quantity scratch_bytes;

  /// The elements that one run of the dim's loop is planned for, were it not cut into tasks.
  [[nodiscard]] std::int64_t nominal_length(DimId id) const {
    const Dim& dim = dims[id];
    return dim.counter != kNoDim ? dim.span.constant : dim.nominal();
  }
  [[nodiscard]] double nominal_size(DimSet set) const {
    double size = 1;
    for (const DimId dim : set) size *= static_cast<double>(nominal_length(dim));
    return size;
  }
  [[nodiscard]] bool is_dynamic(DimSet set) const {
    return std::ranges::any_of(order,
                               [&](DimId id) { return set.has(id) && dims[id].is_dynamic(); });
  }
  [[nodiscard]] DimId outermost(DimSet set) const {
    for (const DimId dim : order) {
      if (set.has(dim)) return dim;
    }
    return kNoDim;
  }
  [[nodiscard]] DimId innermost(DimSet set) const {
    for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
      if (set.has(*dim)) return *dim;
    }
    return kNoDim;
  }
  void move_outermost(DimSet set) {
    auto next = order.begin();
    for (auto dim = next; dim != order.end(); ++dim) {
      if (set.has(*dim)) std::rotate(next++, dim, dim + 1);
    }
  }
  /// Whether the step reads an array or a temporary, and not a keep.
  [[nodiscard]] bool loads(const Step& step) const {
    return step.keep < 0 && terms[step.term].kind == TermKind::load;
  }
  [[nodiscard]] bool scatters(const Store& store) const {
    return terms[store.value].kind == TermKind::placed;
  }
  [[nodiscard]] bool scatters() const { return !stores.empty() && scatters(stores[0]); }
  /// Whether the store is a scatter whose index changes along the dim.
  [[nodiscard]] bool scatters_along(const Store& store, DimId dim) const {
    return scatters(store) && terms[terms[store.value].operands[1]].free.has(dim);
  }
  /// The dims whose elements must come one at a time.
  [[nodiscard]] DimSet outer_scattered() const {
    return scattered.empty() ? DimSet{} : scattered - DimSet{innermost(scattered)};
  }
  [[nodiscard]] bool is_on_gpu() const { return team.threads > 0; }
  /// Whether each block of the loop's dim is just one turn, which a GPU runs without a loop.
  [[nodiscard]] bool turns_once(const Loop& loop) const {
    const Dim& dim = dims[loop.dim];
    const std::int64_t step = step_of(loop);
    if (!is_on_gpu() || !dim.is_blocked() || dim.span != Quantity{step}) return false;
    if (loop.dim == piece_dim || loop.dim == shared) return false;
    if (dim.is_dynamic()) return dim.counter == kNoDim && (loop.predicated || step == 1);
    return loop.predicated || dim.length.constant % step == 0;
  }
  /// Whether the loop is unrolled so far that none of it is left.
  [[nodiscard]] bool is_flat(const Loop& loop) const {
    const Dim& dim = dims[loop.dim];
    if (turns_once(loop)) return true;
    if (loop.dim == shared || loop.dim == live.dim) return false;
    return !dim.is_dynamic() && !dim.is_blocked() && dim.length.constant <= step_of(loop);
  }
  /// What depends on a split dim depends on the counter of its blocks too.
  [[nodiscard]] DimSet with_counters(DimSet set) const {
    for (const DimId dim : counters.empty() ? DimSet{} : set) {
      if (dims[dim].counter != kNoDim) set |= {dims[dim].counter};
    }
    return set;
  }
  /// Whether the loop has a tail whose length is not known now.
  [[nodiscard]] bool is_ragged(const Loop& loop) const {
    const Dim& dim = dims[loop.dim];
    if (loop.dim == live.dim || (loop.dim == shared && loop.unroll > 1)) return true;
    return dim.is_dynamic() || (dim.counter != kNoDim && dim.span.constant % step_of(loop) != 0);
  }
  [[nodiscard]] DimSet dims_of_live_bounds() const {
    DimSet free;
    for (const TermId bound : live.bounds) free |= terms[bound].free;
    return free;
  }
  /// Whether a loop over the dim, inside these, runs only the live turns.
  [[nodiscard]] bool skips(DimId dim, DimSet open) const {
    return dim == live.dim && !live.bounds.empty() && dims_of_live_bounds().within(open);
  }
  /// Whether the loop's turns each add a row of results to memory.
  [[nodiscard]] bool accumulates_in_memory(const Loop& loop) const {
    const auto combines = [&](int store) { return stores[store].combines.has(loop.dim); };
    return std::ranges::any_of(loop.inner, [&](const Loop& inner) {
      return inner.lanes && std::ranges::any_of(inner.stores, combines);
    });
  }
  /// The longest period of any repeating pattern, or 1.
  [[nodiscard]] std::int64_t period() const {
    std::int64_t longest = 1;
    for (const Term& term : terms) longest = std::max(longest, term.period);
    return longest;
  }
  /// The most elements of the dim that one task has, or nothing if that comes with each call.
  [[nodiscard]] std::optional<std::int64_t> most_in_task(DimId id) const {
    const Quantity length = dims[id].is_blocked() ? dims[id].span : dims[id].length;
    return length.is_constant() ? std::optional(length.constant) : std::nullopt;
  }
  /// The elements from one copy of the loop's body to the next.
  [[nodiscard]] std::int64_t pitch_of(const Loop& loop) const {
    if (loop.lanes) return lanes;
    return loop.dim == shared ? team.count : 1;
  }
  [[nodiscard]] std::int64_t step_of(const Loop& loop) const {
    return loop.unroll * pitch_of(loop);
  }
};

/// Loops from the body down to one of them.
using Path = std::span<const Loop* const>;

/// Calls `visit(path)` for each loop. Inner loops come first, so the order is that in which the
/// loops' steps run.
template <class LoopType, class Visit>
void for_each_loop(LoopType& body, const Visit& visit) {
  std::vector<LoopType*> path;
  const auto descend = [&](const auto& self, LoopType& loop) -> void {
    path.push_back(&loop);
    for (LoopType& inner : loop.inner) self(self, inner);
    visit(std::span<LoopType* const>(path));
    path.pop_back();
  };
  descend(descend, body);
}

/// Calls `visit(step)` for what a turn of the loop runs outside its inner loops: its own steps, and
/// then those hoisted from the inner ones.
template <class Visit>
void for_each_step(const Loop& loop, const Visit& visit) {
  for (const Step& step : loop.steps) visit(step);
  for (const Loop& inner : loop.inner) {
    for (const Step& step : inner.before) visit(step);
  }
}

/// The loop on the path along which the lanes run, if any.
template <class LoopType>
LoopType* lane_loop(std::span<LoopType* const> path) {
  for (LoopType* loop : path) {
    if (loop->lanes) return loop;
  }
  return nullptr;
}

/// Which loops compute a graph.
struct Plan {
  std::vector<Buffer> buffers;  ///< The inputs, the results, then the temporaries.
  int arrays = 0;               ///< The inputs and results.
  std::vector<Stage> stages;
  Launch launch;
  std::vector<Pipeline> pipelines;

  /// The first of the stages that run together with this one.
  [[nodiscard]] std::size_t start_of(std::size_t stage) const {
    for (const Pipeline& pipeline : pipelines) {
      if (pipeline.has(stage)) return pipeline.first_stage;
    }
    return stage;
  }
};

}  // namespace kiln::ir
