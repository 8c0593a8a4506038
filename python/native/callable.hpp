#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Makes the base class of `kiln.Kernel`. It is written on the C API for the sake of its
/// vectorcall: nanobind's `*args, **kwargs` would cost several times the rest of a small call.
nanobind::object make_callable_type();

}  // namespace kiln::python
