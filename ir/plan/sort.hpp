#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/index/formula.hpp"

// Where each element of a long row goes depends on all the others, so nothing can fuse with putting
// them in order. That one step is not generated: all the CPU targets share `fallback/sort/`.

namespace kiln::ir {

class Quantities;

/// A stage that runs a `NodeKind::sort`, from one packed temporary to another. It may reorder the
/// keys, and sorts them in place if the result is the same buffer.
struct Sort {
  int keys = -1;  ///< The two buffers.
  int result = -1;
  int key_bytes = 4;
  bool gives_positions = false;
  Quantity rows{1};
  Quantity length{};
  std::int64_t first = 0;
  Quantity count{};

  /// Threads share a row through so many earlier stages, each of which cuts all its parts in two.
  int halvings = 0;
  int round = 0;    ///< How many of those stages come before this one.
  int bounds = -1;  ///< If there are any, the buffer with the ends of each row's parts, as `i64`.

  [[nodiscard]] bool is_whole() const { return count == length; }
  [[nodiscard]] bool only_halves() const { return round < halvings; }
  /// One for each part of each row.
  [[nodiscard]] Quantity tasks(Quantities& quantities) const;
  [[nodiscard]] Quantity scratch_bytes(Quantities& quantities) const;
  [[nodiscard]] Quantity nanoseconds(Quantities& quantities) const;
};

/// The same, once its buffers have their places.
struct PlacedSort {
  Sort sort;
  std::size_t stage;
  int arrays;  ///< The arguments before the workspace.
  Quantity keys_offset;
  Quantity result_offset;
  Quantity bounds_offset;
};

}  // namespace kiln::ir
