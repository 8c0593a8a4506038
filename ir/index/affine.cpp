#include "ir/index/affine.hpp"

#include <algorithm>
#include <utility>

#include "ir/interner.hpp"

namespace kiln::ir {

void Affine::add(Part part) {
  if (part.coefficient == 0) return;
  if (part.variable == kOne && part.formula < 0) {
    constant += part.coefficient;
    return;
  }
  const auto key = [](const Part& p) { return std::pair(p.variable, p.formula); };
  const auto at = std::ranges::find_if(parts, [&](const Part& p) { return key(p) >= key(part); });
  if (at == parts.end() || key(*at) != key(part)) {
    parts.insert(at, part);
    return;
  }
  at->coefficient += part.coefficient;
  if (at->coefficient == 0) parts.erase(at);
}

void Affine::add(int variable, Quantity factor) {
  add({variable, factor.formula, factor.is_constant() ? factor.constant : 1});
}

void Affine::add(const Affine& other, Quantity factor) {
  const std::int64_t scale = factor.is_constant() ? factor.constant : 1;
  add({kOne, factor.formula, other.constant * scale});
  for (const Part& part : other.parts) {
    add({part.variable, std::max(part.formula, factor.formula), part.coefficient * scale});
  }
}

void Affine::remove(DimId dim) {
  std::erase_if(parts, [dim](const Part& part) { return part.variable == dim; });
}

Affine::Part Affine::along(DimId dim) const {
  for (const Part& part : parts) {
    if (part.is_dim() && part.variable == dim) return part;
  }
  return {.variable = dim};
}

DimSet Affine::dims() const {
  DimSet dims;
  for (const Part& part : parts) {
    if (part.is_dim()) dims |= {part.variable};
  }
  return dims;
}

std::uint64_t Affine::hash() const {
  std::uint64_t hash = mix(1, static_cast<std::uint64_t>(constant));
  for (const Part& part : parts) {
    hash = mix(mix(hash, static_cast<std::uint64_t>(part.variable)),
               static_cast<std::uint64_t>(part.coefficient));
  }
  return hash;
}

}  // namespace kiln::ir
