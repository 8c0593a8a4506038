#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// The function, in a form that `torch.compile` leaves alone. It would otherwise try to compile
/// every Python frame that a call of a kernel enters.
nb::object uncompiled(nb::object function);

/// A function of kiln/_arrays.py, uncompiled.
nb::object helper(const char* name);

}  // namespace kiln::python
