#pragma once

#include <cstdint>
#include <span>

#include "ir/math/arithmetic.hpp"
#include "ir/math/math.hpp"
#include "ir/op.hpp"

namespace kiln::ir::math {

/// A call of an approximated function. Its type picks the definition.
template <Op>
struct Function {
  const Value& x;
  const Value& y;            ///< The second operand, if there is one.
  const Range& range;        ///< Of `x`.
  Accuracy accuracy;         ///< `precise` for every `f64`.
  bool y_is_number = false;  ///< As `Call::last_is_number`.
};

// Each approximated operation has one of these, in the file of its family.
#define KILN_DECLARE_FUNCTION(name, ...) Value define(const Function<Op::name>& f);
KILN_OPS(KILN_DECLARE_FUNCTION)
#undef KILN_DECLARE_FUNCTION

/// Whether a power with this constant exponent is a few products.
bool multiplies_out(double exponent, Accuracy accuracy);

using Coefficients = std::span<const double>;

inline Coefficients pick(const Value& x, Coefficients f32, Coefficients f64) {
  return by_width(x, f32, f64);
}

inline Coefficients pick(const Value& x, Accuracy accuracy, Coefficients fast, Coefficients f32,
                         Coefficients f64) {
  return accuracy == Accuracy::precise ? pick(x, f32, f64) : fast;
}

/// Whether the C library is faster than a formula that needs a true `fma`.
inline bool prefers_library(const Value& x) { return machine_of(x).library && !machine_of(x).fma; }

inline Value library(Op op, std::initializer_list<Operand> operands) {
  return emit(Opcode::library, operands, Kind::none, static_cast<std::int64_t>(op));
}

}  // namespace kiln::ir::math
