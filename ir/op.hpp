#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kiln::ir {

// Every elementwise operation: X(name, operands, domain, result, cost).
// The cost is roughly the vector instructions that one `f32` evaluation takes.
// clang-format off
#define KILN_OPS(X)                              \
  X(add,           2, any,      exact,        1) \
  X(subtract,      2, number,   exact,        1) \
  X(multiply,      2, any,      exact,        1) \
  X(divide,        2, floating, exact,        8) \
  X(floor_divide,  2, number,   exact,       30) \
  X(remainder,     2, number,   exact,       30) \
  X(power,         2, number,   approximate, 70) \
  X(negative,      1, number,   exact,        1) \
  X(less,          2, any,      truth,        1) \
  X(less_equal,    2, any,      truth,        1) \
  X(equal,         2, any,      truth,        1) \
  X(not_equal,     2, any,      truth,        1) \
  X(bitwise_and,   2, bits,     exact,        1) \
  X(bitwise_or,    2, bits,     exact,        1) \
  X(bitwise_xor,   2, bits,     exact,        1) \
  X(invert,        1, bits,     exact,        1) \
  X(left_shift,    2, integer,  exact,        1) \
  X(right_shift,   2, integer,  exact,        1) \
  X(bitwise_count, 1, bits,     exact,       12) \
  X(abs,           1, any,      exact,        1) \
  X(sign,          1, number,   exact,        4) \
  X(minimum,       2, any,      exact,        2) \
  X(maximum,       2, any,      exact,        2) \
  X(floor,         1, any,      exact,        1) \
  X(ceil,          1, any,      exact,        1) \
  X(trunc,         1, any,      exact,        1) \
  X(round,         1, any,      exact,        1) \
  X(sqrt,          1, floating, exact,       10) \
  X(copysign,      2, floating, exact,        3) \
  X(fma,           3, number,   exact,        1) \
  X(isnan,         1, any,      truth,        1) \
  X(isinf,         1, any,      truth,        2) \
  X(isfinite,      1, any,      truth,        2) \
  X(exp,           1, floating, approximate, 14) \
  X(exp2,          1, floating, approximate, 13) \
  X(expm1,         1, floating, approximate, 20) \
  X(log,           1, floating, approximate, 20) \
  X(log2,          1, floating, approximate, 22) \
  X(log10,         1, floating, approximate, 22) \
  X(log1p,         1, floating, approximate, 28) \
  X(rsqrt,         1, floating, approximate, 18) \
  X(cbrt,          1, floating, approximate, 32) \
  X(hypot,         2, floating, approximate, 24) \
  X(logaddexp,     2, floating, approximate, 45) \
  X(sin,           1, floating, approximate, 20) \
  X(cos,           1, floating, approximate, 20) \
  X(tan,           1, floating, approximate, 32) \
  X(arcsin,        1, floating, approximate, 28) \
  X(arccos,        1, floating, approximate, 28) \
  X(arctan,        1, floating, approximate, 26) \
  X(arctan2,       2, floating, approximate, 36) \
  X(sinh,          1, floating, approximate, 32) \
  X(cosh,          1, floating, approximate, 26) \
  X(tanh,          1, floating, approximate, 20) \
  X(arcsinh,       1, floating, approximate, 56) \
  X(arccosh,       1, floating, approximate, 46) \
  X(arctanh,       1, floating, approximate, 40) \
  X(erf,           1, floating, approximate, 24) \
  X(erfc,          1, floating, approximate, 40) \
  X(erfinv,        1, floating, approximate, 38) \
  X(lgamma,        1, floating, approximate, 66) \
  X(sigmoid,       1, floating, approximate, 22) \
  X(silu,          1, floating, approximate, 23) \
  X(gelu,          1, floating, approximate, 22) \
  X(gelu_tanh,     1, floating, approximate, 26) \
  X(softplus,      1, floating, approximate, 40) \
  X(where,         3, special,  exact,        1) \
  X(promote,       1, special,  exact,        1) \
  X(cast,          1, special,  exact,        2) \
  X(bitcast,       1, special,  exact,        0) \
  X(stop_gradient, 1, special,  exact,        0) \
  X(saturate,      1, special,  exact,        1) \
  X(add_sat,       2, special,  exact,        1) \
  X(subtract_sat,  2, special,  exact,        1) \
  X(average,       2, special,  exact,        1) \
  X(multiply_high, 2, special,  exact,        1) \
  X(dot_bytes,     2, special,  exact,        2) \
  X(dot_halves,    2, special,  exact,        1) \
  X(count_nibbles, 1, special,  exact,        1)
// clang-format on

/// The operands of an operation share one type, but for the `special` ones: `where` takes a bool
/// first; `cast` is `astype`, and rounds to a 16-bit float; `promote` is the implicit conversion,
/// and does not; `bitcast` rounds a 16-bit float before it reads the bits.
///
/// Users cannot write those from `saturate` on: the planner makes them of 8- and 16-bit integers
/// that fill their lanes.
/// - `saturate`, `add_sat` and `subtract_sat` give the nearest number that fits.
/// - `average` is (a + b + 1) / 2 and `multiply_high` the upper half of a product, both unsigned.
///   Random numbers also put `multiply_high` in a graph, for `u32`.
/// - Those from `dot_bytes` on take an `i32` as several elements, as the opcodes of those names do.
enum class Op : std::uint8_t {
#define KILN_OP_NAME(name, ...) name,
  KILN_OPS(KILN_OP_NAME)
#undef KILN_OP_NAME
};

/// The types that an operation computes in. `number` is all but bool; `bits` all but floats.
enum class Domain : std::uint8_t { any, number, floating, bits, integer, special };

/// What an operation gives: a bool, the correctly rounded value, or one within a stated bound.
enum class Gives : std::uint8_t { truth, exact, approximate };

struct OpInfo {
  std::string_view name;
  int arity;
  Domain domain;
  Gives gives;
  int cost;
};

inline constexpr std::array kOps = {
#define KILN_OP_INFO(name, arity, domain, gives, cost) \
  OpInfo{#name, arity, Domain::domain, Gives::gives, cost},
    KILN_OPS(KILN_OP_INFO)
#undef KILN_OP_INFO
};

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

constexpr bool gives_bool(Op op) { return info(op).gives == Gives::truth; }
constexpr bool is_approximated(Op op) { return info(op).gives == Gives::approximate; }
constexpr bool is_comparison(Op op) { return gives_bool(op) && info(op).arity == 2; }
/// `isnan`, `isinf` or `isfinite`.
constexpr bool is_float_test(Op op) { return gives_bool(op) && info(op).arity == 1; }
/// To a whole number.
constexpr bool is_rounding(Op op) {
  return op == Op::floor || op == Op::ceil || op == Op::trunc || op == Op::round;
}

}  // namespace kiln::ir
