#pragma once

#include <kiln/types.hpp>

namespace kiln::python {

/// Sets Python's pending exception to the subclass of `kiln.Error` for the error's kind.
void set_python_error(const Error& error) noexcept;

/// The same for whatever is being handled, for entry points that nanobind does not wrap.
void set_python_error_from_current() noexcept;

}  // namespace kiln::python
