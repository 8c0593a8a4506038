#include "ir/index/quantities.hpp"

#include "ir/error.hpp"

namespace kiln::ir {
namespace {

/// Far beyond the symbols of any trace.
constexpr int kFirstFormulaSymbol = 1 << 16;

}  // namespace

Quantity Quantities::extent(Extent extent) {
  if (!extent.is_symbolic()) return {extent.length()};
  if (extent.symbol() >= kFirstFormulaSymbol)
    return {.formula = extent.symbol() - kFirstFormulaSymbol};
  return formula({Formula::Kind::extent, {extent.symbol()}, {}});
}

Extent Quantities::as_extent(Quantity quantity) {
  if (quantity.is_constant()) return quantity.constant;
  return Extent::symbolic(kFirstFormulaSymbol + quantity.formula);
}

Quantity Quantities::sum(Quantity a, Quantity b) {
  if (a == Quantity{0}) return b;
  return b == Quantity{0} ? a : combine(Formula::Kind::sum, a, b);
}

Quantity Quantities::product(Quantity a, Quantity b) {
  if (a == Quantity{1}) return b;
  return b == Quantity{1} ? a : combine(Formula::Kind::product, a, b);
}

Quantity Quantities::quotient(Quantity a, Quantity b) {
  return b == Quantity{1} ? a : combine(Formula::Kind::quotient, a, b);
}

Quantity Quantities::with_room_for_shorter(Quantity size) {
  if (size.is_constant() || bounds_.empty()) return size;
  std::vector<bool> is_needed(size.formula + 1);
  is_needed.back() = true;
  for (int at = size.formula; at >= 0; --at) {
    for (const Quantity operand : {formulas_[at].a, formulas_[at].b}) {
      if (is_needed[at] && !operand.is_constant()) is_needed[operand.formula] = true;
    }
  }
  // Those formulas again, with the bounds in place of what they bound.
  std::vector<Quantity> most(is_needed.size());
  const auto most_of = [&](Quantity each) {
    return each.is_constant() ? each : most[each.formula];
  };
  for (int at = 0; at <= size.formula; ++at) {
    if (!is_needed[at]) continue;
    const Formula own = formulas_[at];
    const auto bound = bounds_.find(at);
    most[at] = bound != bounds_.end() ? bound->second
                                      : formula({own.kind, most_of(own.a), most_of(own.b)});
  }
  return most.back() == size ? size : maximum(size, most.back());
}

Quantity Quantities::combine(Formula::Kind kind, Quantity a, Quantity b) {
  if (!a.is_constant() || !b.is_constant()) return formula({kind, a, b});
  if (const auto value = calculate(kind, a.constant, b.constant)) return {*value};
  throw Error(Error::Kind::limit, "the kernel needs a temporary whose size overflows 64 bits");
}

Quantity Quantities::formula(const Formula& formula) {
  std::uint64_t hash = static_cast<std::uint64_t>(formula.kind);
  for (const Quantity& operand : {formula.a, formula.b}) {
    hash = mix(mix(hash, static_cast<std::uint64_t>(operand.constant)),
               static_cast<std::uint64_t>(operand.formula));
  }
  const auto fresh = static_cast<int>(formulas_.size());
  const int at = known_.intern(hash, fresh, [&](int other) { return formulas_[other] == formula; });
  if (at == fresh) formulas_.push_back(formula);
  return {.formula = at};
}

}  // namespace kiln::ir
