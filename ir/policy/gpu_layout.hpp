#pragma once

#include "ir/schedule/draft.hpp"

namespace kiln::ir {

/// How a GPU's threads will lie over a stage. It follows from the accesses alone, since a GPU
/// spends its time on memory.
struct Layout {
  DimId lane = kNoDim;  ///< The dim along which neighbouring threads go, wherever a nest has it.
  Team team{.threads = 1};
  /// Some array has its neighbours along this dim instead, and so moves in tiles of so many
  /// columns.
  DimId tiled = kNoDim;
  int tile_columns = 1;
  bool has_strided_stores = false;
  /// A task's share of what it reduces stays in registers from pass to pass.
  bool is_resident = false;
};

Layout choose_layout(const Draft& draft);

/// The one of the dims along which most bytes lie side by side, or else the innermost.
DimId densest_dim(const Draft& draft, DimSet dims);

/// The dims that some reduction runs over.
DimSet reduced_dims(const Stage& stage);

/// The elements of a dim that a task is planned for, were it given all that it may have.
std::int64_t length_in_task(const Stage& stage, DimId dim);

}  // namespace kiln::ir
