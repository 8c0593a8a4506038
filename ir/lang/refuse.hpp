#pragma once

#include <fmt/core.h>

#include "ir/error.hpp"

namespace kiln::ir {

[[noreturn]] inline void refuse_formatted(Error::Kind kind, fmt::string_view format,
                                          fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

/// Throws an error that the user can mend.
template <class... Arguments>
[[noreturn]] void refuse(Error::Kind kind, fmt::format_string<const Arguments&...> format,
                         const Arguments&... arguments) {
  refuse_formatted(kind, format, fmt::make_format_args(arguments...));
}

}  // namespace kiln::ir
