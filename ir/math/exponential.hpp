#pragma once

#include "ir/math/function.hpp"

// The parts of e^x = 2^n e^r that other functions build on.
namespace kiln::ir::math {

/// x = n ln(2) + r, where n is an integer and |r| is at most ln(2) / 2.
struct Reduced {
  Value tagged;  ///< `Format::rounder + bias + n`, whose low bits are the integer `bias + n`.
  Value n;
  Value r;
};

Reduced reduce_by_ln2(const Value& x, Accuracy accuracy, int bias = 0);
/// e^r, for such an r.
Value exp_of_reduced(const Value& r, Accuracy accuracy);

/// The float whose exponent field is the integer in `tagged`.
inline Value from_exponent(const Value& tagged) {
  return as_float(as_integer(tagged) << format_of(tagged).fraction_bits);
}

/// x 2^n, for an `x` near 1 and the unbiased n in `tagged`. If n is huge, `x` may be anything.
Value scale_anywhere(const Value& x, const Value& tagged);
/// As `scale_anywhere`, for an `x` in [0.5, 2), but with the extremes in a rare branch.
Value scale_exponential(const Value& x, const Value& tagged);

/// Up to this size, e^x and its reciprocal are normal numbers with room to spare.
inline double safe_exponent(const Value& x) { return by_width(x, 86.0, 707.0); }

/// e^x for an `x` that is at most 64, or NaN. It has no branch.
Value exp_bounded_above(const Value& x, Accuracy accuracy);
/// Schraudolph's e^x.
Value coarse_exp(const Value& x, const Range& range);

}  // namespace kiln::ir::math
