#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Binds `Expr`, as `Handle`, and the table of functions. kiln/_expr.py dresses them as arrays.
void bind_tracing(nanobind::module_& module);

}  // namespace kiln::python
