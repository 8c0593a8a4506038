#pragma once

// The names that mean something in kernel text, other than those of functions.

#include <optional>
#include <string_view>

#include "ir/lang/tracer.hpp"
#include "ir/text/source.hpp"

namespace kiln::ir::text {

/// By kiln's name or NumPy's. `c64` and its kin are no constants, so inputs may have those names.
std::optional<lang::Object> find_type(std::string_view name);

/// A number, a type or `None`. After `np.` there are a few more, which cannot clash with an input.
std::optional<lang::Object> find_constant(std::string_view name, bool after_numpy_prefix);

/// Refuses an unknown name.
Attribute find_attribute(std::string_view name);

/// Refuses Python's keywords, and says what the language has in their place.
void check_not_keyword(std::string_view name);

/// Refuses a name that neither an input nor a variable can have.
void check_assignable(std::string_view name);

}  // namespace kiln::ir::text
