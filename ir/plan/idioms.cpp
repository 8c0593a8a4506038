#include "ir/plan/idioms.hpp"

#include <array>
#include <bit>
#include <tuple>

#include "ir/plan/widths.hpp"

namespace kiln::ir {

TermId Idioms::without_casts(TermId id) const {
  for (;; id = terms_[id].operands[0]) {
    const Term& term = terms_[id];
    if (!term.converts() || !is_integer(term.operand_type) ||
        !holds(term.type, terms_[term.operands[0]].range))
      return id;
  }
}

std::optional<Idioms::Pair> Idioms::operands_of(Op op, TermId id) const {
  const Term& term = terms_[without_casts(id)];
  if (!term.is_map(op)) return std::nullopt;
  const std::array ranges = {terms_[term.operands[0]].range, terms_[term.operands[1]].range};
  const bool may_wrap = op == Op::add || op == Op::subtract || op == Op::multiply;
  if (may_wrap && !math::cannot_wrap({op, term.type, term.type, Accuracy::precise, ranges}))
    return std::nullopt;
  return Pair{term.operands[0], term.operands[1]};
}

std::optional<Idioms::Clamp> Idioms::clamp(TermId id) const {
  Clamp clamp{id};
  const auto peel = [&](Op op, TermId& bound) {
    auto pair = bound < 0 ? operands_of(op, clamp.inner) : std::nullopt;
    if (pair && is_constant(pair->first)) std::swap(pair->first, pair->second);
    if (pair && is_constant(pair->second)) std::tie(clamp.inner, bound) = *pair;
  };
  peel(Op::minimum, clamp.high);
  peel(Op::maximum, clamp.low);
  peel(Op::minimum, clamp.high);
  const bool crosses = clamp.low >= 0 && clamp.high >= 0 &&
                       terms_[clamp.low].range.high > terms_[clamp.high].range.low;
  return clamp.inner == id || crosses ? std::nullopt : std::optional(clamp);
}

std::optional<std::pair<TermId, int>> Idioms::scaled_down(TermId id) const {
  for (const Op op : {Op::right_shift, Op::floor_divide}) {
    const auto pair = operands_of(op, id);
    if (!pair || !is_constant(pair->second)) continue;
    const auto number = static_cast<std::uint64_t>(terms_[pair->second].immediate);
    if (op == Op::right_shift && number < 64)
      return std::pair(pair->first, static_cast<int>(number));
    if (op == Op::floor_divide && terms_[pair->second].range.low > 0 &&
        std::has_single_bit(number)) {
      return std::pair(pair->first, std::countr_zero(number));
    }
  }
  return std::nullopt;
}

std::optional<Idioms::Pair> Idioms::average(TermId id) const {
  const auto halved = scaled_down(id);
  const auto outer =
      halved && halved->second == 1 ? operands_of(Op::add, halved->first) : std::nullopt;
  if (!outer) return std::nullopt;
  for (const auto& [sum, third] : {*outer, Pair{outer->second, outer->first}}) {
    const auto inner = operands_of(Op::add, sum);
    if (!inner) continue;
    const std::array addends = {inner->first, inner->second, third};
    for (std::size_t at = 0; at < addends.size(); ++at) {
      if (is_constant(addends[at]) && terms_[addends[at]].immediate == 1) {
        return Pair{addends[(at + 1) % 3], addends[(at + 2) % 3]};
      }
    }
  }
  return std::nullopt;
}

}  // namespace kiln::ir
