#include "ir/schedule/masks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

/// Beyond the end of any loop, and far from overflow.
constexpr std::int64_t kFar = std::int64_t{1} << 56;

bool is_widening(const Term& term) {
  return term.converts() && is_signed(term.type) && is_signed(term.operand_type) &&
         size_of(term.operand_type) <= size_of(term.type);
}

/// The sum of dims that a term stands for, if it is one and never wraps around.
std::optional<Affine> as_affine(TermId id, const Stage& stage, int depth = 0) {
  const Term& term = stage.terms[id];
  if (!is_signed(term.type) || depth > 3) return std::nullopt;
  if (is_widening(term)) return as_affine(term.operands[0], stage, depth + 1);
  Affine sum = term.kind == TermKind::constant ? Affine{term.immediate} : term.affine;
  if (term.is_map(Op::add) || term.is_map(Op::subtract)) {
    const std::optional<Affine> a = as_affine(term.operands[0], stage, depth + 1);
    const std::optional<Affine> b = as_affine(term.operands[1], stage, depth + 1);
    if (!a || !b) return std::nullopt;
    sum = *a;
    sum.add(*b, {term.op == Op::add ? 1 : -1});
  } else if (term.kind != TermKind::constant && term.kind != TermKind::index) {
    return std::nullopt;
  }
  math::Range range{static_cast<double>(sum.constant), static_cast<double>(sum.constant), false};
  for (const Affine::Part& part : sum.parts) {
    if (!part.is_dim() || part.formula >= 0) return std::nullopt;
    const Dim& dim = stage.dims[part.variable];
    const double last = dim.is_dynamic() ? INT32_MAX : static_cast<double>(dim.length.constant - 1);
    (part.coefficient < 0 ? range.low : range.high) += static_cast<double>(part.coefficient) * last;
  }
  const bool is_exact =
      contains(math::range_of(term.type), range) && contains(math::range_of(Type::i32), range);
  return is_exact ? std::optional(sum) : std::nullopt;
}

/// A comparison that changes its value just once along a dim, at `sign * (other - rest) + shift`.
struct Edge {
  TermId other;  ///< The side that does not depend on the dim.
  Affine rest;   ///< Of the side that does, without the dim.
  std::int64_t sign, shift;
  bool holds_below;
};

std::optional<Edge> as_edge(TermId id, DimId dim, const Stage& stage) {
  const Term& term = stage.terms[id];
  if (!term.is_map(Op::less) && !term.is_map(Op::less_equal)) return std::nullopt;
  const bool is_left = stage.terms[term.operands[0]].free.has(dim);
  const TermId other = term.operands[is_left ? 1 : 0];
  std::optional<Affine> moving = as_affine(term.operands[is_left ? 0 : 1], stage);
  if (!moving || stage.terms[other].free.has(dim)) return std::nullopt;
  const std::int64_t sign = moving->along(dim).coefficient;
  if (std::abs(sign) != 1) return std::nullopt;
  moving->remove(dim);
  const bool holds_below = is_left == (sign > 0);
  const std::int64_t shift = holds_below == (term.op == Op::less_equal) ? 1 : 0;
  return Edge{other, *moving, sign, shift, holds_below};
}

/// What is known of the terms in all the turns on one side of an edge.
class Beyond {
 public:
  Beyond(const Stage& stage, DimId dim, TermId comparison, bool holds) : stage_(stage), dim_(dim) {
    for (TermId id = 0; id < std::ssize(stage.terms); ++id) {
      known_.push_back(id == comparison ? (holds ? Known::yes : Known::no)
                                        : deduce(stage.terms[id]));
    }
  }

  /// Whether one of those turns gives each reduction all that the others would, provided that the
  /// `factors` are finite.
  [[nodiscard]] bool is_idle(std::vector<TermId>& factors) const {
    return std::ranges::all_of(stage_.terms, [&](const Term& term) {
      if (!term.bound.has(dim_)) return true;
      const Known first = known_[term.operands[0]];
      if (term.reduction != Reduction::sum)
        return is_idempotent(term.reduction) && term.operands.size() == 1 &&
               first != Known::nothing;
      if (term.operands.size() == 1) return first == Known::zero;
      if (first != Known::zero && known_[term.operands[1]] != Known::zero) return false;
      const TermId factor = term.operands[first == Known::zero ? 1 : 0];
      if (known_[factor] == Known::nothing && is_float(term.type)) factors.push_back(factor);
      return true;
    });
  }

 private:
  /// All but `nothing` are the same in each turn. A `zero` or a `lowest`, -inf, may be NaN instead.
  enum class Known : std::uint8_t { nothing, steady, yes, no, zero, lowest };

  static double real(const Term& constant) { return std::bit_cast<double>(constant.immediate); }

  [[nodiscard]] Known deduce(const Term& term) const {
    using enum Known;
    if (term.kind == TermKind::constant && term.type != Type::boolean) {
      if (term.immediate == 0) return zero;
      if (is_float(term.type) && real(term) == -std::numeric_limits<double>::infinity())
        return lowest;
    }
    if (!term.free.has(dim_)) return steady;
    if (term.kind != TermKind::map) return nothing;
    const Known a = known_[term.operands[0]];
    const Known b = known_[term.operands[term.operands.size() > 1 ? 1 : 0]];
    if (term.op == Op::where && (a == yes || a == no))
      return known_[term.operands[a == yes ? 1 : 2]];
    if (term.op == Op::bitwise_and && (a == no || b == no)) return no;
    if (term.op == Op::bitwise_or && (a == yes || b == yes)) return yes;
    if (std::ranges::any_of(term.operands, [&](TermId id) { return known_[id] == nothing; }))
      return nothing;
    return deduce_steady(term, a, b);
  }

  [[nodiscard]] Known deduce_steady(const Term& term, Known a, Known b) const {
    using enum Known;
    const Term& last = stage_.terms[term.operands.back()];
    const bool scales = last.kind == TermKind::constant && is_float(last.type) && real(last) > 0;
    switch (term.op) {
      case Op::invert:
        if (a == yes || a == no) return a == yes ? no : yes;
        return steady;
      case Op::promote:
      case Op::cast:
        if (a == no && term.type != Type::boolean) return zero;
        return (a == zero || a == lowest) && is_float(term.type) ? a : steady;
      case Op::add:
        return a == lowest || b == lowest ? lowest : steady;
      case Op::subtract:
        return a == lowest ? lowest : steady;
      case Op::multiply:
      case Op::divide:
        if (a == lowest && scales) return lowest;
        return a == zero || (b == zero && term.op == Op::multiply) ? zero : steady;
      case Op::exp:
      case Op::exp2:
        return a == lowest ? zero : steady;
      default:
        return steady;
    }
  }

  const Stage& stage_;
  DimId dim_;
  std::vector<Known> known_;
};

class Skipper {
 public:
  Skipper(Stage& stage, DimId dim, Plan& plan, Quantities& quantities)
      : stage_(stage), dim_(dim), plan_(plan), quantities_(quantities) {}

  /// Gives the stage its live range if it has one, after the stages that it then needs.
  void skip() {
    if (!only_reduces()) return;
    std::optional<Edge> first;
    std::optional<Edge> end;
    for (TermId id = 0; id < std::ssize(stage_.terms); ++id) {
      const std::optional<Edge> edge = as_edge(id, dim_, stage_);
      if (!edge || !is_made_of_loads(edge->other)) continue;
      if (!first && rules_out(id, edge->holds_below)) first = edge;
      if (!end && rules_out(id, !edge->holds_below)) end = edge;
    }
    if (!first && !end) return;

    // Each side keeps one idle turn, which may be what makes a result NaN.
    TermBuilder terms(stage_);
    const std::array whole = {terms.constant(Type::i64, 0), terms.constant(Type::i64, kFar)};
    stage_.live = {dim_,
                   {first ? place_of(*first, -1, terms) : whole[0],
                    end ? place_of(*end, 1, terms) : whole[1]}};
    for (const TermId factor : factors_) {
      const TermId is_finite = test_earlier(factor, terms);
      for (std::size_t at = 0; at < whole.size(); ++at) {
        TermId& bound = stage_.live.bounds[at];
        if (bound != whole[at])
          bound = terms.map(Op::where, Type::i64, {is_finite, bound, whole[at]});
      }
    }
    drop_unused_terms(stage_);
  }

 private:
  /// Whether the dim's turns leave nothing behind but reductions: no store, and no failed look-up.
  [[nodiscard]] bool only_reduces() const {
    const auto is_plain = [&](const Term& term) {
      return !term.free.has(dim_) || is_pure(term) || term.kind == TermKind::reduce;
    };
    return std::ranges::all_of(stage_.terms, is_plain) &&
           std::ranges::none_of(stage_.stores, [&](const Store& s) { return s.dims.has(dim_); });
  }

  static bool is_pure(const Term& term) {
    return term.kind == TermKind::constant || term.kind == TermKind::index ||
           term.kind == TermKind::load || term.kind == TermKind::map;
  }

  [[nodiscard]] bool is_made_of_loads(TermId root) const {
    bool is_so = true;
    TermWalker(stage_.terms).walk({&root, 1}, [&](TermId id) {
      return is_so = is_so && is_pure(stage_.terms[id]);
    });
    return is_so;
  }

  /// Whether the turns in which the comparison has this value can go, at little cost.
  bool rules_out(TermId comparison, bool holds) {
    std::vector<TermId> factors;
    if (!Beyond(stage_, dim_, comparison, holds).is_idle(factors)) return false;
    for (const TermId factor : factors) {
      const double reuse =
          stage_.nominal_size(stage_.terms[comparison].free - stage_.terms[factor].free);
      if (reuse < tuning::kUsesToRepayATest || !is_made_of_loads(factor)) return false;
    }
    for (const TermId factor : factors) {
      if (std::ranges::count(factors_, factor) == 0) factors_.push_back(factor);
    }
    return true;
  }

  /// The term for the turn at which the edge lies, moved by `margin`.
  static TermId place_of(const Edge& edge, std::int64_t margin, TermBuilder& terms) {
    const auto number = [&](std::int64_t value) { return terms.constant(Type::i64, value); };
    const auto apply = [&](Op op, TermId a, TermId b) { return terms.map(op, Type::i64, {a, b}); };
    TermId other = terms.promote(edge.other, Type::i64);
    if (size_of(terms[edge.other].type) == 8)
      other = apply(Op::maximum, apply(Op::minimum, other, number(kFar)), number(-kFar));
    Affine offset{edge.shift + margin};
    offset.add(edge.rest, {-edge.sign});
    return apply(edge.sign > 0 ? Op::add : Op::subtract, terms.index(offset, Type::i64), other);
  }

  /// Adds a stage that finds whether all of the factor is finite, and gives the term that says so.
  TermId test_earlier(TermId factor, TermBuilder& readers) {
    const DimSet dims = stage_.terms[factor].free;
    const Type type = compute_type(stage_.terms[factor].type);
    Stage& test = plan_.stages.emplace_back();
    test.dims = stage_.dims;
    test.terms = stage_.terms;
    test.parallel = dims & stage_.parallel;
    Affine address;
    Quantity bytes{size_of(type)};
    for (const DimId dim : stage_.order) {
      if (dims.has(dim)) test.order.push_back(dim);
      if (!test.parallel.has(dim)) continue;
      address.add(dim, bytes);
      bytes = quantities_.product(bytes, test.dims[dim].length);
    }
    const auto flags = static_cast<BufferId>(plan_.buffers.size());
    plan_.buffers.push_back({.element = type,
                             .bytes = quantities_.round_up(bytes, kCacheLine),
                             .nominal_bytes = size_of(type) * test.nominal_size(test.parallel)});
    TermBuilder terms(test);
    const TermId zero_or_nan = terms.map(Op::subtract, type, {factor, factor});
    test.stores = {
        {terms.reduce(Reduction::max, {zero_or_nan}, dims - test.parallel, test.parallel), flags,
         address, test.parallel}};
    drop_unused_terms(test);
    return readers.map(
        Op::equal, Type::boolean,
        {readers.load(flags, plan_.buffers[flags], address), readers.constant(type, 0)});
  }

  Stage& stage_;
  DimId dim_;
  Plan& plan_;
  Quantities& quantities_;
  std::vector<TermId> factors_;  ///< Those that must be finite.
};

}  // namespace

void skip_masked_turns(Plan& plan, Quantities& quantities) {
  for (Stage& stage : std::exchange(plan.stages, {})) {
    for (const DimId dim : stage.order) {
      if (stage.live.dim == kNoDim && stage.pieces == 0 &&
          !(stage.parallel | stage.in_sequence).has(dim) &&
          stage.nominal_length(dim) >= tuning::kTurnsWorthSkipping) {
        Skipper(stage, dim, plan, quantities).skip();
      }
    }
    plan.stages.push_back(std::move(stage));
  }
}

}  // namespace kiln::ir
