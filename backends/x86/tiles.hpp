#pragma once

#include <cstdint>
#include <span>

#include "backends/x86/code_builder.hpp"
#include "ir/type.hpp"

namespace kiln::x86 {

/// Rows in memory, one for each lane, whose columns are vectors.
struct Tile {
  ir::Type element;
  Address address;
  std::int64_t stride;
};

void load_tile(CodeBuilder& code, const Tile& tile, std::span<Halves> columns);
void store_tile(CodeBuilder& code, const Tile& tile, std::span<const Halves> columns);

}  // namespace kiln::x86
