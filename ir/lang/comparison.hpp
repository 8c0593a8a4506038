#pragma once

#include "ir/lang/tracer.hpp"

namespace kiln::ir::lang {

/// A comparison of two values, of which at least one is a tensor. It gives NumPy's answer, which
/// the type in which the two would be added does not: that may round one of them, or not hold it.
Tensor compare(Tracer& tracer, Op op, const Object& a, const Object& b);

}  // namespace kiln::ir::lang
