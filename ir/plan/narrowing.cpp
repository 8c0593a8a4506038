#include "ir/plan/narrowing.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/plan/costs.hpp"
#include "ir/plan/idioms.hpp"
#include "ir/plan/near_look_ups.hpp"
#include "ir/plan/terms.hpp"
#include "ir/plan/widths.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {
namespace {

Type signed_type(int bytes) { return integer_type(Family::signed_integer, bytes); }

/// Makes a new term for each old one. The new one has at least the bytes that the old one needs,
/// and those agree; so the two are equal if the new type holds the old range.
class Narrower {
 public:
  Narrower(Stage& stage, std::span<const Buffer> buffers, const Machine& machine)
      : stage_(stage),
        buffers_(buffers),
        needed_(needed_bytes(stage, buffers)),
        table_lanes_(find_table_lanes(stage, machine)),
        old_(std::exchange(stage.terms, {})),
        idioms_(old_),
        terms_(stage) {}

  void run() {
    new_.reserve(old_.size());
    stage_.terms.reserve(old_.size());
    for (TermId id = 0; id < std::ssize(old_); ++id) new_.push_back(rewrite(id));
    for (Store& store : stage_.stores) store.value = stored(store);
    for (TermId& bound : stage_.live.bounds) bound = as_it_was(bound);
    drop_unused_terms(stage_);
  }

 private:
  /// For each index into a table in registers, the bytes of the table's lanes; else 0.
  static std::vector<int> find_table_lanes(const Stage& stage, const Machine& machine) {
    std::vector<int> bytes(stage.terms.size());
    for (const Term& term : stage.terms) {
      if (entries_in_registers(term, stage, machine) == 0) continue;
      bytes[term.operands[0]] = std::max(size_of(term.type), stage.lane_bytes);
    }
    return bytes;
  }

  [[nodiscard]] Type type_of(TermId id) const { return terms_[new_[id]].type; }
  [[nodiscard]] bool is_constant(TermId id) const { return old_[id].kind == TermKind::constant; }
  [[nodiscard]] bool is_exact(TermId id) const { return holds(type_of(id), old_[id].range); }
  /// Whether the term is at hand as this type, or a narrower one.
  [[nodiscard]] bool fits(TermId id, Type type) const {
    return holds(type, old_[id].range) &&
           (is_constant(id) || (is_exact(id) && size_of(type_of(id)) <= size_of(type)));
  }
  [[nodiscard]] bool fits(const std::optional<Idioms::Pair>& pair, Type type) const {
    return pair && size_of(type) >= stage_.lane_bytes && fits(pair->first, type) &&
           fits(pair->second, type);
  }

  /// The new term for the old one `id`, as this type.
  TermId as(TermId id, Type type) {
    if (!is_constant(id)) return terms_.cast(new_[id], type);
    const std::int64_t bits = in_lane(old_[id].immediate, integer_kind(size_of(type)));
    const bool is_negative = is_unsigned(type) && size_of(type) < 8 && bits < 0;
    return terms_.constant(type,
                           is_negative ? bits + (std::int64_t{1} << 8 * size_of(type)) : bits);
  }

  /// The same in its old type.
  TermId as_it_was(TermId id) {
    return is_integer(old_[id].type) ? as(id, old_[id].type) : new_[id];
  }

  /// The range of the old term holds only for a type that it fits.
  TermId add(Term term, Type type) {
    if (is_integer(type) && !holds(type, term.range)) term.range = {};
    term.type = type;
    return terms_.add(std::move(term));
  }

  TermId map(Op op, Type type, const Idioms::Pair& operands, const math::Range& range = {}) {
    const TermId first = as(operands.first, type);
    return add({.kind = TermKind::map,
                .op = op,
                .operand_type = type,
                .range = range,
                .operands = {first, as(operands.second, type)}},
               type);
  }

  /// The type in which to compute a step that was of type `widest`, and needs so many bytes. It
  /// stays as wide as its narrowest operand, since one result is cheaper to pack than they are.
  [[nodiscard]] Type working_type(const Term& term, Type widest, const math::Range& range,
                                  int bytes) const {
    const bool is_cheap =
        term.kind != TermKind::map || (info(term.op).cost == 1 && term.op != Op::multiply);
    int at_hand = is_cheap ? 8 : 4;
    bool has_variable = false;
    for (const TermId operand : term.operands) {
      if (!is_integer(old_[operand].type) || is_constant(operand)) continue;
      at_hand = std::min(at_hand, size_of(type_of(operand)));
      has_variable = true;
    }
    bytes = std::max({bytes, stage_.lane_bytes, has_variable ? at_hand : 0});
    if (bytes >= size_of(widest)) return widest;
    return type_for(range, bytes).value_or(integer_type(Family::unsigned_integer, bytes));
  }

  /// One in which the bytes that its users need are right, though the rest may wrap away.
  [[nodiscard]] Type modular_type(TermId id) const {
    return working_type(old_[id], old_[id].type, old_[id].range, needed_[id]);
  }

  /// One that holds every integer operand, and the result.
  [[nodiscard]] Type exact_type(const Term& term, Type widest) const {
    math::Range all = is_integer(term.type) ? term.range : math::Range{0, 0};
    for (const TermId operand : term.operands) all = hull(all, old_[operand].range);
    return working_type(term, widest, all, bytes_for(all));
  }

  TermId rewrite(TermId id) {
    Term term = old_[id];
    switch (term.kind) {
      case TermKind::constant:
        break;
      case TermKind::index:
        if (!is_integer(term.type)) break;
        return add(std::move(term), modular_type(id));
      case TermKind::load:
        for (TermId& offset : term.operands) offset = new_[offset];
        break;
      case TermKind::checked:
        for (TermId& operand : term.operands) operand = new_[operand];
        return add(term, terms_[term.operands[0]].type);
      case TermKind::check:
        return rewrite_check(id);
      case TermKind::reduce:
        return rewrite_reduction(id);
      case TermKind::map:
        return rewrite_map(id);
      default:  // What keeps a state in memory needs the types that it was given.
        for (TermId& operand : term.operands) operand = as_it_was(operand);
    }
    return terms_.add(std::move(term));
  }

  TermId rewrite_check(TermId id) {
    Term term = old_[id];
    const auto [index, length] = std::pair(term.operands[0], term.operands[1]);
    Type type = type_of(index);
    if (is_proved(old_[index], old_[length])) {
      term.operands = {new_[index], new_[length]};
    } else {
      type = exact_type(term, term.type);
      term.operands = {as(index, type), as(length, type)};
    }
    if (table_lanes_[id] != 0) type = type_for(term.range, table_lanes_[id]).value_or(type);
    return add(std::move(term), type);
  }

  // Maps

  TermId rewrite_map(TermId id) {
    Term term = old_[id];
    if (term.converts() && is_integer(term.operand_type)) {
      const TermId operand = term.operands[0];
      if (is_integer(term.type)) {
        const bool keeps_value = is_exact(operand) && holds(term.type, old_[operand].range);
        return keeps_value ? new_[operand] : as(operand, modular_type(id));
      }
      term.operands = {new_[operand]};
      term.operand_type = type_of(operand);
      return terms_.add(std::move(term));
    }
    if (!is_integer(term.operand_type) || term.op == Op::bitcast) {
      for (TermId& operand : term.operands) operand = as_it_was(operand);
      const bool counts =
          term.converts() && term.operand_type == Type::boolean && is_integer(term.type);
      return counts ? add(std::move(term), modular_type(id)) : terms_.add(std::move(term));
    }
    if (const auto made = as_one_step(id)) return *made;

    Type type = exact_type(term, term.operand_type);
    if (is_modular_in(term, 0, old_)) type = modular_type(id);
    for (TermId& operand : term.operands) {
      operand = is_integer(old_[operand].type) ? as(operand, type) : new_[operand];
    }
    term.operand_type = type;
    return add(term, is_integer(term.type) ? type : term.type);
  }

  /// Saturating, averaging and the upper half of a product, and distances without a sign.
  std::optional<TermId> as_one_step(TermId id) {
    const Term& term = old_[id];
    if (!is_integer(term.type) || stage_.lane_bytes >= 4) return std::nullopt;
    const auto clamp = idioms_.clamp(id);
    const auto average = idioms_.average(id);
    const auto difference =
        term.op == Op::abs ? idioms_.operands_of(Op::subtract, term.operands[0]) : std::nullopt;
    for (const Type type : {Type::u8, Type::i8, Type::u16, Type::i16}) {
      if (size_of(type) < stage_.lane_bytes || size_of(type) >= size_of(term.type)) continue;
      if (clamp && holds(type, term.range)) {
        if (const auto made = saturated(clamp->inner, type, needed_[id]))
          return bounded(*made, *clamp);
      }
      if (is_unsigned(type) && average && fits(average, type))
        return map(Op::average, type, *average, term.range);
      if (difference && fits(difference, type)) {
        const Type sizes = integer_type(Family::unsigned_integer, size_of(type));
        const TermId larger = terms_.cast(map(Op::maximum, type, *difference), sizes);
        return terms_.map(Op::subtract, sizes,
                          {larger, terms_.cast(map(Op::minimum, type, *difference), sizes)});
      }
    }
    const auto scaled = idioms_.scaled_down(id);
    const auto factors = scaled && scaled->second >= 16
                             ? idioms_.operands_of(Op::multiply, scaled->first)
                             : std::nullopt;
    if (!scaled || !factors || !fits(factors, Type::u16)) return std::nullopt;
    const TermId high = map(Op::multiply_high, Type::u16, *factors);
    return add({.kind = TermKind::map,
                .op = Op::right_shift,
                .operand_type = Type::u16,
                .range = term.range,
                .operands = {high, terms_.constant(Type::u16, scaled->second - 16)}},
               Type::u16);
  }

  /// The nearest number of the type, if a single step gives it.
  std::optional<TermId> saturated(TermId id, Type type, int needed) {
    for (const auto& [op, saturating] :
         {std::pair(Op::add, Op::add_sat), std::pair(Op::subtract, Op::subtract_sat)}) {
      const auto operands = idioms_.operands_of(op, id);
      if (operands && fits(operands, type)) return map(saturating, type, *operands);
    }
    const int bytes = size_of(type_of(id));
    if (size_of(type) != needed || bytes <= needed || bytes > 4 || !fits(id, signed_type(bytes)))
      return std::nullopt;
    return terms_.map(Op::saturate, type, {as(id, signed_type(bytes))});
  }

  /// Applies those of the clamp's bounds that saturating to the type has not already met.
  TermId bounded(TermId made, const Idioms::Clamp& clamp) {
    const Type type = terms_[made].type;
    const math::Range all = math::range_of(type);
    if (clamp.low >= 0 && old_[clamp.low].range.low > all.low)
      made = terms_.map(Op::maximum, type, {made, as(clamp.low, type)});
    if (clamp.high >= 0 && old_[clamp.high].range.high < all.high)
      made = terms_.map(Op::minimum, type, {made, as(clamp.high, type)});
    return made;
  }

  // Reductions

  TermId rewrite_reduction(TermId id) {
    Term term = old_[id];
    const TermId operand = term.operands[0];
    if (finds_position(term.reduction)) {
      term.operands = {contender(operand)};
      term.operands.push_back(
          position(old_[id].operands[1], size_of(terms_[term.operands[0]].type)));
    } else if (!is_integer(term.type)) {
      for (TermId& factor : term.operands) factor = new_[factor];
      return terms_.add(std::move(term));
    } else if (is_idempotent(term.reduction)) {
      term.operands = {contender(operand)};
    } else {
      return rewrite_total(id);
    }
    const Type type = terms_[term.operands.back()].type;
    // Of no elements, it is the new type's identity.
    if (!holds(type, term.range)) old_[id].range = math::range_of(type);
    return add(std::move(term), type);
  }

  /// The operand of an extreme, in a type that lies within its old one. So the identity that an
  /// empty piece gives is still no more extreme than any element, once it is widened again.
  TermId contender(TermId id) {
    const Term& term = old_[id];
    if (!is_integer(term.type)) return new_[id];
    const int bytes = size_of(type_of(id));
    return as(id, bytes < size_of(term.type) ? type_for(term.range, bytes).value_or(term.type)
                                             : term.type);
  }

  TermId rewrite_total(TermId id) {
    Term term = old_[id];
    const TermId operand = term.operands[0];
    const Type type = modular_type(id);
    const bool sums = term.reduction == Reduction::sum;
    const auto factors =
        sums && size_of(type) == 4 ? idioms_.operands_of(Op::multiply, operand) : std::nullopt;
    if (factors && fits(factors, Type::i16)) {
      term.operands = {as(factors->first, Type::i16), as(factors->second, Type::i16)};
    } else {
      term.operands = {sums && size_of(type_of(operand)) < size_of(type) ? new_[operand]
                                                                         : as(operand, type)};
    }
    return add(std::move(term), type);
  }

  /// The position of `argmax` or `argmin`. It is as narrow as the values, if that holds even the
  /// positions of the idle lanes of a tail.
  TermId position(TermId id, int value_bytes) {
    Term term = old_[id];
    if (term.kind != TermKind::index) return as_it_was(id);
    auto reach = static_cast<double>(std::abs(term.affine.constant));
    for (const Affine::Part& part : term.affine.parts) {
      if (!part.is_dim() || part.formula >= 0 || stage_.dims[part.variable].is_dynamic())
        return as_it_was(id);
      const std::int64_t steps = stage_.dims[part.variable].length.constant + stage_.lanes - 2;
      reach += std::abs(static_cast<double>(part.coefficient)) * static_cast<double>(steps);
    }
    const int bytes = std::max({bytes_for({-1, reach}), value_bytes, stage_.lane_bytes});
    return add(term, signed_type(std::min(bytes, size_of(term.type))));
  }

  /// A store truncates lanes that are as narrow as the stage has them.
  TermId stored(const Store& store) {
    const Type element = buffers_[store.buffer].element;
    if (!is_integer(element)) return new_[store.value];
    if (store.is_partial()) return as(store.value, element);
    const Kind kind = kind_of(element, stage_.lane_bytes);
    if (!is_constant(store.value) && kind_of(type_of(store.value), stage_.lane_bytes) == kind)
      return new_[store.value];
    return as(store.value,
              size_of(kind) == size_of(element) ? element : signed_type(size_of(kind)));
  }

  Stage& stage_;
  std::span<const Buffer> buffers_;
  std::vector<int> needed_;
  std::vector<int> table_lanes_;
  std::vector<Term> old_;
  std::vector<TermId> new_;  ///< For each old term.
  Idioms idioms_;
  TermBuilder terms_;
};

/// Has the bits of an `f16` loaded as one, which widens it in one step. That quiets a NaN, so it is
/// not done where the bits are wanted back.
void load_halves_directly(Stage& stage, std::span<const Buffer> buffers) {
  const auto makes_half = [&](const Term& term) {
    return term.is_map(Op::bitcast) && term.type == Type::f16 &&
           stage.terms[term.operands[0]].kind == TermKind::load;
  };
  if (std::ranges::none_of(stage.terms, makes_half)) return;
  std::vector<char> keeps_bits(stage.terms.size());
  for (const Store& store : stage.stores)
    keeps_bits[store.value] |= buffers[store.buffer].element == Type::f16;
  for (std::size_t id = keeps_bits.size(); id-- > 0;) {
    Term& term = stage.terms[id];
    for (const TermId operand : term.operands)
      keeps_bits[operand] |= keeps_bits[id] != 0 || term.is_map(Op::bitcast);
    if (!makes_half(term) || keeps_bits[id] != 0) continue;
    Term load = stage.terms[term.operands[0]];
    load.type = term.type;
    load.range = term.range;
    term = std::move(load);
  }
  drop_unused_terms(stage);
}

}  // namespace

void narrow_to_lanes(Stage& stage, std::span<const Buffer> buffers, const Machine& machine,
                     int lanes) {
  stage.lanes = lanes;
  stage.lane_bytes = machine.lane_bytes(lanes);
  load_halves_directly(stage, buffers);
  if (stage.periodic == kNoDim) join_near_look_ups(stage, buffers);
  const auto could_narrow = [&](const Term& term) {
    return is_integer(term.type) && size_of(term.type) > stage.lane_bytes;
  };
  if (std::ranges::any_of(stage.terms, could_narrow) || stage.lane_bytes < 4)
    Narrower(stage, buffers, machine).run();
}

}  // namespace kiln::ir
