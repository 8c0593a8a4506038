#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ir/index/formula.hpp"
#include "ir/shape.hpp"

namespace kiln::ir {

/// In place of an alignment: the input is a number, and its argument is that, not its address.
inline constexpr int kByValue = 0;

/// All that running a compiled kernel needs to know of its plan.
///
/// A stage's `arguments` are: the address of element 0 of each input of the graph, and of each
/// result; the addresses of the workspace and of the stop flag; the value of each formula. Stages
/// run in order. The tasks of one may run in any grouping, order and thread, and give the same
/// bits.
struct Launch {
  /// Places among the arguments, counted from the end of the arrays.
  static constexpr int kWorkspace = 0;
  static constexpr int kStopFlag = 1;
  static constexpr int kFirstFormula = 2;

  struct Stage {
    Quantity tasks;
    Quantity nanoseconds;  ///< A rough time for all the tasks on one thread.
  };

  std::vector<Stage> stages;
  std::vector<Formula> formulas;
  Quantity workspace_bytes;  ///< Temporaries, shared by all threads, aligned to 64 bytes.
  Quantity scratch_bytes;    ///< For each thread.
  /// The pairs (input, result) that may be the very same elements: the same address, element size,
  /// shape and strides. Any other input that overlaps a result must be copied first.
  std::vector<std::pair<int, int>> in_place;

  /// Gives each formula's value. `strides` is as `Formula::Kind::stride` says, and is read only
  /// where the plan was given `kDynamicStride`. Returns false on overflow.
  [[nodiscard]] bool evaluate(std::span<const std::int64_t> extents,
                              std::span<const Strides> strides,
                              std::span<std::int64_t> values) const noexcept;
};

}  // namespace kiln::ir
