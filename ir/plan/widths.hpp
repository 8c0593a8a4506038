#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/plan/plan.hpp"

// How many bytes an integer term needs.
namespace kiln::ir {

inline bool holds(Type type, const math::Range& range) {
  return contains(math::range_of(type), range);
}
inline math::Range hull(const math::Range& a, const math::Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), false};
}

/// The integer type of so many bytes that holds the range; unsigned if both do.
std::optional<Type> type_for(const math::Range& range, int bytes);
/// The bytes of the narrowest such type, or 8.
int bytes_for(const math::Range& range);

/// Whether the low bytes of the term depend on no more than as many of this operand.
bool is_modular_in(const Term& term, std::size_t operand, std::span<const Term> terms);

/// For each integer term, the bytes that it must be computed in: those that its range fills, or
/// those that its users look at if they are fewer. Lanes narrower than the stage's gain nothing.
std::vector<int> needed_bytes(const Stage& stage, std::span<const Buffer> buffers);

}  // namespace kiln::ir
