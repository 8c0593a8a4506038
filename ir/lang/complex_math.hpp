#pragma once

// The elementary functions of complex tensors. The sign of a zero chooses the side of a branch cut.

#include "ir/lang/complex.hpp"

namespace kiln::ir::lang {

Complex operator+(Complex a, Complex b);
Complex operator*(Complex a, Complex b);
Complex operator/(Complex a, Complex b);
Complex one_like(Complex z);

Tensor magnitude(Complex z);
Tensor is_nonzero(Complex z);
Complex whole_power(Complex z, std::int64_t exponent);
Complex power(Complex z, Complex exponent);

/// `sign`, `sqrt`, or an exponential, logarithmic or trigonometric function.
Complex map(Op op, Complex z);

}  // namespace kiln::ir::lang
