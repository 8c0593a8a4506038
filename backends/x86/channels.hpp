#pragma once

#include <array>
#include <span>

#include "backends/x86/tiles.hpp"

// Tiles of 8- and 16-bit integers whose rows lie close together, such as the channels of pixels.
// Byte shuffles sort them within each block, and loads and stores move the blocks.

namespace kiln::x86 {

/// A single column is a strided load.
bool can_load_channels(const CodeBuilder& code, const Tile& tile, int columns);
void load_channels(CodeBuilder& code, const Tile& tile, std::span<Value> columns);

bool can_store_channels(const Tile& tile, int columns);
void store_channels(CodeBuilder& code, const Tile& tile, std::span<const Value> columns);

/// Copies packed rows, with column `order[c]` as column c, and never takes them apart.
bool can_reorder_channels(const Tile& from, const Tile& to, int columns);
void reorder_channels(CodeBuilder& code, const Tile& from, const Tile& to,
                      std::span<const int> order);

/// The elements of `a` and `b` in turn: those of the first half of each block, and the others.
std::array<Value, 2> zip(CodeBuilder& code, Value a, Value b, int size);

}  // namespace kiln::x86
