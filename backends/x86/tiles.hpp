#pragma once

#include <cstdint>
#include <span>

#include "backends/x86/code_builder.hpp"
#include "backends/x86/fragments.hpp"

namespace kiln::x86 {

/// Rows in memory, one for each lane, whose columns are vectors.
struct Tile {
  Packing packing;
  Address address;
  std::int64_t stride;
};

void load_tile(CodeBuilder& code, const Tile& tile, std::span<Value> columns);
void store_tile(CodeBuilder& code, const Tile& tile, std::span<const Value> columns);

}  // namespace kiln::x86
