#include "ir/index/quantities.hpp"

#include "ir/error.hpp"

namespace kiln::ir {

Quantity Quantities::extent(Extent extent) {
  if (!extent.is_symbolic()) return {extent.length()};
  return formula({Formula::Kind::extent, {extent.symbol()}, {}});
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
