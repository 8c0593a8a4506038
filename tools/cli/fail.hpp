#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace kiln::cli {

/// Text from outside, in quotes and safe to print. fmt 8 has no `{:?}`.
inline std::string in_quotes(std::string_view text) {
  std::string shown = "\"";
  for (const unsigned char byte : text) {
    if (byte == '"' || byte == '\\') shown += '\\';
    const bool control = byte < ' ' || byte == 0x7f;
    shown += control ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  return shown + '"';
}

/// Ends the command with a message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace kiln::cli
