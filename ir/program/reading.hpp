#pragma once

#include <cstdint>
#include <vector>

#include "ir/program/program.hpp"

namespace kiln::ir {

/// Rows of narrow integers this many elements apart, or fewer, are sorted out by byte shuffles.
inline constexpr int kDensestRows = 8;

constexpr bool has_dense_rows(Type element, std::int64_t stride) {
  const int most = kDensestRows * size_of(element);
  return is_integer(element) && size_of(element) < 4 && stride != 0 && stride >= -most &&
         stride <= most;
}

/// How a `load`, a `load_tile` or a `column` is best read, given the others and its users.
struct Reading {
  /// If not `none`, every user only widens it, so it is read as `element` into lanes of this kind.
  Kind widened = Kind::none;
  Type element = Type::u8;
  /// Accesses to neighbouring columns of the same rows are one tile, which is read where the first
  /// of them stands. That one has the tile's columns and displacement.
  ValueId tile = -1;
  int columns = 0;
  std::int64_t displacement = 0;
};

/// One for each instruction.
std::vector<Reading> plan_readings(const Program& program);

}  // namespace kiln::ir
