#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/index/formula.hpp"

// Where each element of a long row goes depends on all the others, so nothing can fuse with putting
// them in order. That one step is C++ which all the CPU targets share.

namespace kiln::ir {

class Executable;
class Quantities;

/// A stage that runs a `NodeKind::sort`, from one packed temporary to another. A task is a row.
struct Sort {
  int keys = -1;  ///< The two buffers.
  int result = -1;
  int key_bytes = 4;
  bool gives_positions = false;
  Quantity rows{1};
  Quantity length{};
  std::int64_t first = 0;
  Quantity count{};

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
};

/// What runs a launch, given what runs all its other stages.
std::unique_ptr<Executable> with_sorts(std::unique_ptr<Executable> others,
                                       std::vector<PlacedSort> sorts);

}  // namespace kiln::ir
