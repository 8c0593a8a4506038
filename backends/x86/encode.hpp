#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/x86/routine.hpp"

namespace kiln::x86 {

/// Machine code that runs at any address aligned to `kPoolAlignment`.
struct Image {
  struct Function {
    std::size_t offset;
    std::size_t size;
  };
  std::vector<std::uint8_t> bytes;
  std::vector<Function> functions;
};

Image encode(std::span<const Routine> routines);

}  // namespace kiln::x86
