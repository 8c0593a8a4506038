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
#if FMT_VERSION >= 100000
  refuse_formatted(kind, format.get(), fmt::make_format_args(arguments...));
#else
  refuse_formatted(kind, format, fmt::make_format_args(arguments...));
#endif
}

}  // namespace kiln::ir
