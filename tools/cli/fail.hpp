#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace kiln::cli {

/// Ends the command with a message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace kiln::cli
