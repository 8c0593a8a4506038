#pragma once

#include <string_view>

namespace kiln::fuzz {

/// Each takes any bytes, and gives whether kiln accepted them. A fault is a crash or an exception.
/// A text's length chooses its target, so with no, one and two spaces added it meets all three.
bool try_kernel_text(std::string_view text);
bool try_npy(std::string_view bytes);

}  // namespace kiln::fuzz
