#pragma once

#include <span>

#include "ir/op.hpp"
#include "ir/program/value.hpp"
#include "ir/type.hpp"

namespace kiln::ir::math {

/// What is proved of a value: it lies in [low, high], or is NaN if `nan`.
struct Range {
  double low = -kInfinity;
  double high = kInfinity;
  bool nan = true;

  friend bool operator==(const Range&, const Range&) = default;
};

/// One elementwise operation, as the graph has it.
struct Call {
  Op op;
  Type result;
  Type operand;  ///< Of the last operand.
  Accuracy accuracy;
  std::span<const Range> ranges;  ///< One for each operand.
  /// The last operand is one number for the whole launch, wherever the call is computed. It may
  /// then choose among formulas that round differently.
  bool last_is_number = false;
  /// The last operand stays the same for so many turns that work on it alone costs nothing.
  bool last_is_steady = false;
  /// The stage has too little other arithmetic to hide one slow instruction.
  bool is_in_light_stage = false;
};

/// Emits the operation. Operands and result are held as the builder says; a bool may be any mask.
/// No lane's result depends on another lane or copy.
Value apply(const Call& call, std::span<const Value> operands);

/// An integer of one type, within `range`, as another type. It wraps if it does not fit.
Value resize(const Value& x, const Range& range, Type from, Type to);

/// Whether the operation may take dozens of instructions, for operands of this type.
bool may_be_long(Op op, Type operand);
/// Whether it does, for these operands.
bool is_long(const Call& call, std::span<const Value> operands);

/// What any value of the type satisfies.
Range range_of(Type type);
/// What the result of the call satisfies.
Range range_of(const Call& call);

/// Whether the ranges prove that an integer result fits its type without wrapping.
bool cannot_wrap(const Call& call);

inline bool contains(const Range& outer, const Range& inner) {
  return outer.low <= inner.low && inner.high <= outer.high;
}

}  // namespace kiln::ir::math
