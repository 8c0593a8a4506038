#include "ir/schedule/cut.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "ir/plan/terms.hpp"
#include "ir/schedule/draft.hpp"

namespace kiln::ir {
namespace {

using namespace tuning::gpu;

/// For each term, whether a reduction lies beneath it.
std::vector<bool> find_followers(const Stage& stage) {
  std::vector<bool> follows(stage.terms.size());
  for (std::size_t id = 0; id < follows.size(); ++id) {
    follows[id] = std::ranges::any_of(stage.terms[id].operands, [&](TermId in) {
      return follows[in] || stage.terms[in].kind == TermKind::reduce;
    });
  }
  return follows;
}

/// If the term is `sum(exp(u - max(u)))`, that maximum, and else -1. A piece may use its own
/// maximum in such a sum, since a factor puts that right afterwards.
TermId maximum_in(const Term& sum, const Stage& stage) {
  if (sum.reduction != Reduction::sum || sum.operands.size() != 1) return -1;
  const Term& power = stage.terms[sum.operands[0]];
  if (!power.is_map(Op::exp) || !stage.terms[power.operands[0]].is_map(Op::subtract)) return -1;
  const auto& sides = stage.terms[power.operands[0]].operands;
  const Term& peak = stage.terms[sides[1]];
  const bool is_own = peak.kind == TermKind::reduce && peak.reduction == Reduction::max &&
                      peak.operands[0] == sides[0] && peak.bound == sum.bound;
  return is_own ? sides[1] : -1;
}

class Cutter {
 public:
  Cutter(Stage stage, Plan& plan, const Machine& machine, Quantities& quantities)
      : whole_(std::move(stage)), plan_(plan), machine_(machine), quantities_(quantities) {}

  /// Appends the stages that replace this one, or nothing if it cannot be cut.
  bool cut() && {
    Draft draft(whole_, plan_.buffers, machine_, quantities_);
    for (const DimId outer : ~whole_.parallel) {
      for (const DimId inner : ~whole_.parallel) {
        if (draft.allows(Merge{outer, inner})) draft.apply(Merge{outer, inner});
      }
    }
    for (const DimId dim : whole_.order) {
      if (!whole_.parallel.has(dim)) row_ |= {dim};
    }
    if (!can_be_cut()) return false;
    split();
    reduce_pieces();
    combine_pieces(whole_, whole_.parallel);
    combine_pieces(pieces_, pieces_.parallel | row_);
    return true;
  }

 private:
  [[nodiscard]] bool can_be_cut() const {
    const std::vector<bool> follows = find_followers(whole_);
    for (TermId id = 0; id < std::ssize(follows); ++id) {
      const Term& term = whole_.terms[id];
      if (term.kind != TermKind::reduce) continue;
      if (term.bound != row_ || finds_position(term.reduction) || term.depth < kMaxSumDepth ||
          (follows[id] && maximum_in(term, whole_) < 0)) {
        return false;
      }
    }
    const auto is_plain = [&](const Store& store) {
      return row_.within(store.dims) || !row_.meets(store.dims);
    };
    return std::ranges::all_of(whole_.stores, is_plain) && whole_.in_sequence.empty() &&
           whole_.dims.size() + 2 <= kMaxDims && !whole_.is_dynamic(row_);
  }

  /// Splits a dim of the row, and makes the counter of its blocks parallel. The shortest that gives
  /// about enough pieces leaves the others, and so most likely the contiguous one, whole.
  void split() {
    const auto elements = static_cast<std::int64_t>(whole_.nominal_size(row_));
    const std::int64_t wanted =
        std::max(std::clamp(elements / kPiecesOfARow, kShortestCut, kLongestCut),
                 elements / static_cast<std::int64_t>(kEnoughTasks));
    const auto unfitness = [&](DimId each) {
      const std::int64_t length = whole_.nominal_length(each);
      return std::tuple(!row_.has(each), std::max<std::int64_t>((elements / wanted) - length, 0),
                        length);
    };
    const DimId dim = *std::ranges::min_element(whole_.order, {}, unfitness);
    const std::int64_t length = whole_.nominal_length(dim);
    const auto span = std::bit_ceil(static_cast<std::uint64_t>(wanted / (elements / length)));
    pieces_ = whole_;
    Draft(pieces_, plan_.buffers, machine_, quantities_)
        .apply(
            Split{dim, std::clamp<std::int64_t>(static_cast<std::int64_t>(span), 2, length - 1)});
    counter_ = pieces_.dims[dim].counter;
    pieces_.parallel |= {counter_};
    pieces_.move_outermost(pieces_.parallel);
  }

  struct Partials {
    Affine address;
    Quantity bytes;
  };

  /// Where a reduction's partials lie, if the dim `piece` counts the pieces of each row.
  Partials partials_of(TermId reduction, DimId piece) {
    Affine address;
    Quantity stride{size_of(whole_.terms[reduction].type)};
    address.add(piece, stride);
    stride = quantities_.product(stride, pieces_.dims[counter_].length);
    for (const DimId dim : whole_.parallel) {
      address.add(dim, stride);
      stride = quantities_.product(stride, whole_.dims[dim].length);
    }
    return {address, quantities_.round_up(stride, kCacheLine)};
  }

  void reduce_pieces() {
    Stage stage = pieces_;
    stage.stores.clear();
    buffer_of_.resize(stage.terms.size());
    for (TermId id = 0; id < std::ssize(stage.terms); ++id) {
      Term& term = stage.terms[id];
      for (const TermId operand : term.operands)
        term.free |= stage.terms[operand].free & stage.parallel;
      if (term.kind != TermKind::reduce) continue;
      term.free = stage.parallel;
      term.bound = row_;
      term.depth -= kPiecesDepth;
      buffer_of_[id] = static_cast<BufferId>(plan_.buffers.size());
      const Partials partials = partials_of(id, counter_);
      stage.stores.push_back({id, buffer_of_[id], partials.address, stage.parallel});
      plan_.buffers.push_back(
          {.element = term.type,
           .bytes = partials.bytes,
           .nominal_bytes = size_of(term.type) * stage.nominal_size(stage.parallel)});
    }
    add(std::move(stage));
  }

  /// A stage for those stores of `model` that have these dims, with each reduction combined from
  /// its partials.
  void combine_pieces(const Stage& model, DimSet dims) {
    Stage stage = model;
    std::erase_if(stage.stores, [&](const Store& store) { return store.dims != dims; });
    if (stage.stores.empty()) return;
    const auto piece = static_cast<DimId>(stage.dims.size());
    stage.dims.push_back({.length = pieces_.dims[counter_].length});
    std::erase_if(stage.order, [&](DimId dim) { return !dims.has(dim); });
    stage.order.push_back(piece);

    stage.terms.clear();
    TermBuilder terms(stage);
    std::vector<TermId> renamed;
    const auto partial_of = [&](TermId id) {
      return terms.load(buffer_of_[id], plan_.buffers[buffer_of_[id]],
                        partials_of(id, piece).address);
    };
    for (Term term : model.terms) {
      if (term.kind != TermKind::reduce) {
        for (TermId& operand : term.operands) operand = renamed[operand];
        renamed.push_back(terms.add(std::move(term)));
        continue;
      }
      TermId partial = partial_of(static_cast<TermId>(renamed.size()));
      if (const TermId peak = maximum_in(term, model); peak >= 0)
        partial = rescale(terms, partial, partial_of(peak), renamed[peak]);
      renamed.push_back(
          terms.reduce(term.reduction, {partial}, {piece}, stage.parallel, kPiecesDepth));
    }
    for (Store& store : stage.stores) store.value = renamed[store.value];
    add(std::move(stage));
  }

  /// A sum of exponentials below its piece's own peak, as one below the row's.
  static TermId rescale(TermBuilder& terms, TermId sum, TermId own_peak, TermId peak) {
    const Type type = terms[sum].type;
    const TermId factor =
        terms.map(Op::exp, type, {terms.map(Op::subtract, type, {own_peak, peak})});
    // A piece of nothing but -inf has summed NaN, and counts for nothing unless all are so.
    const TermId lowest = terms.constant(type, identity(Reduction::max, type));
    const TermId is_empty = terms.map(Op::equal, Type::boolean, {own_peak, lowest});
    return terms.map(Op::where, type,
                     {is_empty, factor, terms.map(Op::multiply, type, {sum, factor})});
  }

  void add(Stage stage) {
    drop_unused_terms(stage);
    // What is left may have no reduction, and so no use for the dim of the partials.
    drop_unused_dims(stage);
    plan_.stages.push_back(std::move(stage));
  }

  Stage whole_;
  Stage pieces_;  ///< The same, with its row split.
  Plan& plan_;
  const Machine& machine_;
  Quantities& quantities_;
  DimSet row_;
  DimId counter_ = kNoDim;
  std::vector<BufferId> buffer_of_;  ///< The partials of each reduction.
};

}  // namespace

bool cut_long_rows(Plan& plan, const Machine& machine, Quantities& quantities) {
  for (Stage& stage : std::exchange(plan.stages, {})) {
    const std::vector<bool> follows = find_followers(stage);
    double row = 1;
    bool has_passes = false;
    for (std::size_t id = 0; id < follows.size(); ++id) {
      const Term& term = stage.terms[id];
      row = std::max(row, stage.nominal_size((term.free | term.bound) - stage.parallel));
      has_passes = has_passes || (follows[id] && !term.free.within(stage.parallel));
    }
    for (const Store& store : stage.stores)
      row = std::max(row, stage.nominal_size(store.dims - stage.parallel));
    const bool is_coarse = row > kLongRow && stage.nominal_size(stage.parallel) < kEnoughRows;
    if (stage.pieces == 0 && has_passes && (is_coarse || row > kLongestResidentRow) &&
        Cutter(stage, plan, machine, quantities).cut()) {
      continue;
    }
    if (is_coarse) return false;
    plan.stages.push_back(std::move(stage));
  }
  return true;
}

}  // namespace kiln::ir
