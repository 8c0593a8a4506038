#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "ir/program/value.hpp"

// Operators over program values, so that a function reads as its formula.
//
// C++ leaves open the order in which arguments are evaluated. That never changes a result, but it
// does order the instructions, so the hot paths name their steps one by one.
namespace kiln::ir::math {

/// A value, or a plain number that takes the kind of the value that it meets.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): the conversions are the point
  Operand(const Value& value) : value_(&value) {}
  Operand(double number) : real_(number) {}
  template <std::integral Integer>
  Operand(Integer number)
      : real_(static_cast<double>(number)), integer_(static_cast<std::int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const Value* value() const { return value_; }
  [[nodiscard]] ValueId constant(ProgramBuilder& builder, Kind kind) const {
    return is_float(kind) ? builder.number(kind, real_) : builder.constant(kind, integer_);
  }

 private:
  const Value* value_ = nullptr;
  double real_ = 0;
  std::int64_t integer_ = 0;
};

inline const Machine& machine_of(const Value& x) { return x.builder->machine(); }
inline int width_of(const Value& x) { return 8 * size_of(x.kind()); }
/// How the program of `x` holds a type.
inline Kind kind_for(const Value& x, Type type) { return x.builder->kind_for(type); }

/// One instruction for each copy. `kind` is the result's; `none` means that of the operands.
Value emit(Opcode opcode, std::initializer_list<Operand> operands, Kind kind = Kind::none,
           std::int64_t immediate = 0, int columns = 0);
Value constant(const Value& beside, Kind kind, Operand number);
/// The bits of `x`, if it is one constant in every copy.
std::optional<std::int64_t> known_bits(const Value& x);
/// The same for a float, as a number.
std::optional<double> known_number(const Value& x);

inline Value operator+(Operand a, Operand b) { return emit(Opcode::add, {a, b}); }
inline Value operator-(Operand a, Operand b) { return emit(Opcode::sub, {a, b}); }
inline Value operator*(Operand a, Operand b) { return emit(Opcode::mul, {a, b}); }
inline Value operator/(Operand a, Operand b) { return emit(Opcode::div, {a, b}); }
inline Value operator&(Operand a, Operand b) { return emit(Opcode::bit_and, {a, b}); }
inline Value operator|(Operand a, Operand b) { return emit(Opcode::bit_or, {a, b}); }
inline Value operator^(Operand a, Operand b) { return emit(Opcode::bit_xor, {a, b}); }
inline Value operator<<(Operand a, Operand b) { return emit(Opcode::shl, {a, b}); }
/// Shifts zeros in.
inline Value operator>>(Operand a, Operand b) { return emit(Opcode::shr, {a, b}); }
inline Value operator~(const Value& a) { return a ^ -1; }
inline Value operator-(const Value& a) { return is_float(a.kind()) ? a ^ -0.0 : 0 - a; }

/// A comparison, which gives the mask of its operands' width.
Value compare(Opcode opcode, Operand a, Operand b);
inline Value operator<(Operand a, Operand b) { return compare(Opcode::lt, a, b); }
inline Value operator>(Operand a, Operand b) { return compare(Opcode::lt, b, a); }
inline Value operator<=(Operand a, Operand b) { return compare(Opcode::le, a, b); }
inline Value operator>=(Operand a, Operand b) { return compare(Opcode::le, b, a); }
inline Value operator==(Operand a, Operand b) { return compare(Opcode::eq, a, b); }
inline Value operator!=(Operand a, Operand b) { return compare(Opcode::ne, a, b); }
inline Value unsigned_less(Operand a, Operand b) { return compare(Opcode::ult, a, b); }
inline Value is_nan(const Value& x) { return compare(Opcode::unordered, x, x); }

/// These two give `b` if either is NaN, so a bound goes first.
inline Value min(Operand a, Operand b) { return emit(Opcode::min, {a, b}); }
inline Value max(Operand a, Operand b) { return emit(Opcode::max, {a, b}); }
inline Value clamp(const Value& x, Operand low, Operand high) { return min(high, max(low, x)); }
inline Value and_not(Operand a, Operand b) { return emit(Opcode::and_not, {a, b}); }
inline Value shift_right_signed(Operand a, Operand b) { return emit(Opcode::sar, {a, b}); }
inline Value sqrt(const Value& x) { return emit(Opcode::sqrt, {x}); }
inline Value floor(const Value& x) { return emit(Opcode::floor, {x}); }
inline Value trunc(const Value& x) { return emit(Opcode::trunc, {x}); }

/// Rounded once on every machine: a * b + c, a * b - c and c - a * b.
inline Value fma(Operand a, Operand b, Operand c) { return emit(Opcode::fma, {a, b, c}); }
inline Value fms(Operand a, Operand b, Operand c) { return emit(Opcode::fms, {a, b, c}); }
inline Value fnma(Operand a, Operand b, Operand c) { return emit(Opcode::fnma, {a, b, c}); }
/// The same, but rounded twice where that is faster. One of `a` and `b` must be a value.
Value mul_add(Operand a, Operand b, Operand c);
Value mul_sub(Operand a, Operand b, Operand c);
Value neg_mul_add(Operand a, Operand b, Operand c);

/// `Opcode::convert`, which also brings a mask to another width. Does nothing if it need not.
Value convert(const Value& x, Kind kind);
Value as_integer(const Value& x);
Value as_float(const Value& x);

/// `mask ? a : b`, for a mask of either width. One of `a` and `b` must be a value.
Value select(const Value& mask, Operand a, Operand b);

Value abs(const Value& x);
inline Value sign_bit(const Value& x) { return x & -0.0; }

/// `coefficients[0] + coefficients[1] * x + …`, of two terms or more.
Value polynomial(const Value& x, std::span<const double> coefficients);

/// The layout of `f32` or `f64`.
struct Format {
  int fraction_bits;
  int bias;
  /// Adding it rounds a number of moderate size to an integer, and leaves that in the low bits.
  double rounder;
  double smallest_normal;
  double largest;

  [[nodiscard]] std::int64_t bits_of(double number) const;
};

const Format& format_of(Type type);
const Format& format_of(const Value& x);

/// The first for an `f32` value, the second for an `f64`.
template <class T>
T by_width(const Value& x, T narrow, T wide) {
  return is_wide(x.kind()) ? wide : narrow;
}

}  // namespace kiln::ir::math
