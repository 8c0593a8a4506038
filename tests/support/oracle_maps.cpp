// The oracle's types and elementwise operations.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

__extension__ using Int = __int128;

enum class Takes : std::uint8_t { anything, numbers, floats, integers, anything_for_bool };

/// An operation on up to three floats, and on up to three integers whose type has `bits` bits.
struct Operation {
  Takes takes;
  Real (*real)(Real a, Real b, Real c) = nullptr;
  Int (*integer)(Int a, Int b, Int c, int bits) = nullptr;
  /// Where a result computed in `long double` and then rounded would have been rounded twice.
  double (*in_f64)(double a, double b, double c) = nullptr;
  float (*in_f32)(float a, float b, float c) = nullptr;
};

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real gate(Real x, Real open) { return open == 0 ? -0.0L : x * open; }
Real log_sum(Real a, Real b) {
  return a == b ? a + std::log(2.0L) : std::fmax(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Int wrapped_product(Int a, Int b) {
  return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
}
Int floor_quotient(Int a, Int b) { return b == 0 ? 0 : (a - (((a % b) + b) % b)) / b; }
Int integer_power(Int base, Int exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  if (exponent == 0) return 1;
  const Int half = integer_power(base, exponent / 2);
  return wrapped_product(wrapped_product(half, half), exponent % 2 != 0 ? base : 1);
}

/// Python's `divmod` of floats, step by step in their own type.
template <class T>
std::pair<T, T> divmod(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = (a - rest) / b;
  if (rest != 0 && (b < 0) != (rest < 0)) {
    rest += b;
    quotient -= 1;
  }
  const T whole = std::floor(quotient) + (quotient - std::floor(quotient) > T(0.5) ? 1 : 0);
  return {quotient == 0 ? std::copysign(T(0), a / b) : whole,
          rest == 0 ? std::copysign(T(0), b) : rest};
}

#define ON(T, formula) \
  []([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) -> T { return formula; }
#define INTEGER(formula)                                                     \
  []([[maybe_unused]] Int a, [[maybe_unused]] Int b, [[maybe_unused]] Int c, \
     [[maybe_unused]] int bits) -> Int { return formula; }
#define BOTH(formula) ON(Real, formula), INTEGER(formula)
#define ROUNDING(formula, integer) \
  ON(Real, formula), integer, ON(double, formula), ON(float, formula)
#define FLOATS(formula) {Takes::floats, ON(Real, formula)}

// clang-format off
const std::map<std::string, Operation> kOperations = {
    {"+",  {Takes::anything, ROUNDING(a + b, INTEGER(a + b))}},
    {"-",  {Takes::numbers,  ROUNDING(a - b, INTEGER(a - b))}},
    {"*",  {Takes::anything, ROUNDING(a * b, INTEGER(wrapped_product(a, b)))}},
    {"/",  {Takes::floats,   ROUNDING(a / b, nullptr)}},
    {"//", {Takes::numbers,  ROUNDING(divmod(a, b).first, INTEGER(floor_quotient(a, b)))}},
    {"%",  {Takes::numbers,  ROUNDING(divmod(a, b).second, INTEGER(b == 0 ? 0 : ((a % b) + b) % b))}},
    {"fma",  {Takes::numbers, ROUNDING(std::fma(a, b, c), INTEGER(wrapped_product(a, b) + c))}},
    {"sqrt", {Takes::floats,  ROUNDING(std::sqrt(a), nullptr)}},
    {"<",  {Takes::anything_for_bool, BOTH(a < b)}},  {"<=", {Takes::anything_for_bool, BOTH(a <= b)}},
    {">",  {Takes::anything_for_bool, BOTH(a > b)}},  {">=", {Takes::anything_for_bool, BOTH(a >= b)}},
    {"==", {Takes::anything_for_bool, BOTH(a == b)}}, {"!=", {Takes::anything_for_bool, BOTH(a != b)}},
    {"isnan",    {Takes::anything_for_bool, ON(Real, std::isnan(a)), INTEGER(0)}},
    {"isinf",    {Takes::anything_for_bool, ON(Real, std::isinf(a)), INTEGER(0)}},
    {"isfinite", {Takes::anything_for_bool, ON(Real, std::isfinite(a)), INTEGER(1)}},
    {"&",  {Takes::integers, nullptr, INTEGER(a & b)}},
    {"|",  {Takes::integers, nullptr, INTEGER(a | b)}},
    {"^",  {Takes::integers, nullptr, INTEGER(a ^ b)}},
    {"~",  {Takes::integers, nullptr, INTEGER(bits == 1 ? 1 - a : ~a)}},
    {"<<", {Takes::numbers, nullptr, INTEGER(b < 0 || b >= bits ? 0 : wrapped_product(a, Int{1} << b))}},
    {">>", {Takes::numbers, nullptr, INTEGER(a >> (b < 0 || b >= bits ? 100 : b))}},
    {"negative", {Takes::numbers,  BOTH(-a)}},
    {"abs",      {Takes::anything, ON(Real, std::abs(a)), INTEGER(a < 0 ? -a : a)}},
    {"sign",     {Takes::numbers,  BOTH(a > 0 ? 1 : (a < 0 ? -1 : a))}},
    {"minimum",  {Takes::anything, ON(Real, std::isunordered(a, b) ? a + b : std::min(a, b)), INTEGER(std::min(a, b))}},
    {"maximum",  {Takes::anything, ON(Real, std::isunordered(a, b) ? a + b : std::max(a, b)), INTEGER(std::max(a, b))}},
    {"floor",    {Takes::anything, ON(Real, std::floor(a)), INTEGER(a)}},
    {"ceil",     {Takes::anything, ON(Real, std::ceil(a)), INTEGER(a)}},
    {"trunc",    {Takes::anything, ON(Real, std::trunc(a)), INTEGER(a)}},
    {"round",    {Takes::anything, ON(Real, std::rint(a)), INTEGER(a)}},
    {"power",    {Takes::numbers,  ON(Real, std::isfinite(a) ? std::pow(a, b) : std::pow(double(a), double(b))), INTEGER(integer_power(a, b))}},
    {"copysign", FLOATS(std::copysign(a, b))}, {"rsqrt",  FLOATS(1 / std::sqrt(a))},
    {"exp",      FLOATS(std::exp(a))},         {"exp2",   FLOATS(std::exp2(a))},
    {"expm1",    FLOATS(std::expm1(a))},       {"log",    FLOATS(std::log(a))},
    {"log2",     FLOATS(std::log2(a))},        {"log10",  FLOATS(std::log10(a))},
    {"log1p",    FLOATS(std::log1p(a))},       {"hypot",  FLOATS(std::hypot(a, b))},
    {"sin",      FLOATS(std::sin(a))},         {"cos",    FLOATS(std::cos(a))},
    {"tan",      FLOATS(std::tan(a))},         {"arcsin", FLOATS(std::asin(a))},
    {"arccos",   FLOATS(std::acos(a))},        {"arctan", FLOATS(std::atan(a))},
    {"arctan2",  FLOATS(std::atan2(a, b))},    {"sinh",   FLOATS(std::sinh(a))},
    {"cosh",     FLOATS(std::cosh(a))},        {"tanh",   FLOATS(std::tanh(a))},
    {"erf",      FLOATS(std::erf(a))},         {"erfc",   FLOATS(std::erfc(a))},
    {"sigmoid",  FLOATS(logistic(a))},         {"silu",   FLOATS(gate(a, logistic(a)))},
    {"softplus", FLOATS(log_sum(a, 0))},       {"logaddexp", FLOATS(log_sum(a, b))},
    {"gelu",     FLOATS(gate(a, std::erfc(-a / std::sqrt(2.0L)) / 2))},
    {"gelu_tanh", FLOATS(gate(a, logistic(std::sqrt(8 / std::numbers::pi_v<Real>) * a * (1 + (0.044715L * a * a)))))},
};
// clang-format on

DType compute_type(DType type) { return is_float(type) && size_of(type) == 2 ? DType::f32 : type; }

/// The first type that holds all the values of both, if they are not floats.
DType meet(DType a, DType b) {
  if (is_float(a) && is_float(b) && a != b)
    return size_of(a) + size_of(b) > 8 ? DType::f64 : DType::f32;
  if (is_float(a) || is_float(b)) return is_float(a) ? a : b;
  using enum DType;
  for (const DType type : {boolean, i8, u8, i16, u16, i32, u32, i64, u64}) {
    if (lowest(type) <= std::min(lowest(a), lowest(b)) &&
        highest(type) >= std::max(highest(a), highest(b))) {
      return type;
    }
  }
  throw Invalid("u64 meets a signed type");
}

Real wrap(Int value, DType type) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  const Int modulus = Int{1} << (8 * size_of(type));
  const Int low = value & (modulus - 1);
  return static_cast<Real>(is_signed(type) && low >= modulus / 2 ? low - modulus : low);
}

Int to_int(Real value) {
  return value < 0 ? Int{static_cast<std::int64_t>(value)} : Int{static_cast<std::uint64_t>(value)};
}

Real evaluate(const Operation& op, DType type, bool exact, const std::array<Real, 3>& operands) {
  const auto [a, b, c] = operands;
  if (!is_float(type)) {
    const int bits = type == DType::boolean ? 1 : static_cast<int>(8 * size_of(type));
    return wrap(op.integer(to_int(a), to_int(b), to_int(c), bits), type);
  }
  if (!exact) return op.real(a, b, c);
  if (op.in_f64 == nullptr) return rounded(op.real(a, b, c), compute_type(type));
  return type == DType::f64 ? op.in_f64(double(a), double(b), double(c))
                            : op.in_f32(float(a), float(b), float(c));
}

/// An operand of a comparison as NumPy sees it beside the other.
Tensor as_compared(Tensor x, const Tensor& other) {
  for (Real& value : x.values) {
    if (x.weak && !other.weak && is_float(other.type)) {
      value = rounded(other.type == DType::bf16 ? rounded(value, DType::f32) : value, other.type);
    } else if (!x.weak && !is_float(x.type) && is_float(other.type)) {
      value = rounded(value, DType::f64);
    }
  }
  return x;
}

Tensor compared(const Operation& op, const Tensor& a, const Tensor& b) {
  const Ints shape = broadcast_shape(a.shape, b.shape);
  const Tensor other = broadcast_to(as_compared(b, a), shape);
  Tensor result = broadcast_to(as_compared(a, b), shape);
  for (std::size_t at = 0; at < result.values.size(); ++at) {
    result.values[at] = op.real(result.values[at], other.values[at], 0);
  }
  return {DType::boolean, shape, result.values, a.weak && b.weak};
}

}  // namespace

DType float_type(DType type) {
  if (is_float(type)) return type;
  return size_of(type) == 8 ? DType::f64 : DType::f32;
}

DType total_type(DType type) {
  if (is_float(type)) return type;
  return is_signed(type) || type == DType::boolean ? DType::i64 : DType::u64;
}

DType common_type(const std::vector<Tensor>& operands) {
  DType type = DType::boolean;
  DType weak = DType::boolean;
  for (const Tensor& operand : operands) {
    DType& so_far = operand.weak ? weak : type;
    so_far = meet(so_far, operand.type);
  }
  if (weak == DType::f64) return float_type(type);
  return weak == DType::i64 && type == DType::boolean ? DType::i32 : type;
}

Tensor cast(const Tensor& x, DType type) {
  Tensor result = {type, x.shape, x.values};
  for (Real& value : result.values) {
    if (is_float(type)) {
      value = rounded(rounded(value, compute_type(type)), type);
    } else if (type == DType::boolean) {
      value = value != 0 ? 1 : 0;
    } else if (is_float(x.type)) {
      value =
          std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest(type), highest(type)) + 0;
    } else {
      value = wrap(to_int(value), type);
    }
  }
  return result;
}

Real Oracle::settle(Real value, DType type) const {
  return precision_ == Precision::exact ? rounded(value, compute_type(type)) : value;
}

Tensor Oracle::as(const Tensor& x, DType type) const {
  Tensor result = {type, x.shape, x.values};
  if (is_float(x.type) && !x.weak) return result;
  for (Real& value : result.values) {
    if (is_float(type)) {
      value = rounded(value, compute_type(type));
    } else if (value < lowest(type) || value > highest(type)) {
      throw Invalid("a literal does not fit");
    }
  }
  return result;
}

Tensor Oracle::map(const std::string& name, const std::vector<Tensor>& operands) const {
  if (name == "power" && operands[1].weak && operands[1].type == DType::i64 &&
      operands[1].values[0] == 2) {
    return map("*", {operands[0], operands[0]});
  }
  const Operation& op = kOperations.at(name);
  if (op.takes == Takes::anything_for_bool && operands.size() == 2) {
    return compared(op, operands[0], operands[1]);
  }
  const bool weak = std::ranges::all_of(operands, &Tensor::weak);
  DType type =
      op.takes == Takes::floats ? float_type(common_type(operands)) : common_type(operands);
  if (weak) type = is_float(type) ? DType::f64 : DType::i64;
  if ((is_float(type) && op.real == nullptr) ||
      (type == DType::boolean && op.takes == Takes::numbers)) {
    throw Invalid(name + " does not take " + type_name(type));
  }
  Ints shape;
  for (const Tensor& operand : operands) shape = broadcast_shape(shape, operand.shape);
  std::vector<Tensor> stretched;
  stretched.reserve(operands.size());
  for (const Tensor& operand : operands)
    stretched.push_back(broadcast_to(as(operand, type), shape));

  Tensor result = filled(op.takes == Takes::anything_for_bool ? DType::boolean : type, shape, 0);
  result.weak = weak;
  for (std::size_t at = 0; at < result.values.size(); ++at) {
    std::array<Real, 3> values = {};
    for (std::size_t i = 0; i < stretched.size(); ++i) values[i] = stretched[i].values[at];
    result.values[at] = evaluate(op, type, weak || precision_ == Precision::exact, values);
  }
  return result;
}

}  // namespace kiln::test
