#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/math/math.hpp"

// The operations that give NumPy's bits.
namespace kiln::ir::math {

/// `cast` and `promote`.
Value change_type(const Call& call, const Value& x);
Value bitcast(const Call& call, const Value& x);
/// To wider lanes, by the sign of its type.
Value extend(const Value& x, Type type, Kind kind);
/// To narrower lanes, of at most 32 bits, with the nearest number that those have.
Value saturate(const Value& x, bool is_signed, Kind kind);
/// Brings the low bits of a lane back to a narrow integer type's range.
Value wrap(const Value& x, Type type);
/// From a 64-bit integer to the nearest `f64`, and back for a number that fits.
Value wide_to_double(const Value& x, bool is_signed);
Value double_to_wide(const Value& x, bool is_signed);

Value apply_to_bools(const Call& call, std::span<const Value> operands);
Value apply_to_integers(const Call& call, std::span<const Value> operands);
Value apply_to_floats(const Call& call, std::span<const Value> operands);

/// `base` to a positive power, by multiplying.
Value raise(const Value& base, std::uint64_t exponent);

/// The same bits as `a / b`, from multiplications; or nothing where those would be no faster.
std::optional<Value> divide_without_divider(const Call& call, const Value& a, const Value& b);

/// `floor_divide` and `remainder`. The integer result may still need wrapping.
Value divide_integers(const Call& call, const Value& a, const Value& b);
Value divide_floats(const Call& call, const Value& a, const Value& b);

}  // namespace kiln::ir::math
