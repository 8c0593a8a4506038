#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ir/fuse/survey.hpp"

namespace kiln::ir {

/// Decides which reductions are split.
class PieceChooser {
 public:
  /// The `traits` need only have their `uses`.
  PieceChooser(const Graph& graph, std::span<const Traits> traits, Grain grain);

  /// Into how many pieces, or 0. Its `traits` still have the strides and arithmetic of its operand.
  [[nodiscard]] int choose(const Node& reduction, const Traits& traits) const;

 private:
  const Graph& graph_;
  Grain grain_;
  std::vector<std::pair<Shape, AxisSet>> kinds_;  ///< What is reduced, and over which axes.
  std::vector<double> beneath_;  ///< For each node, the elements of the largest reduction in it.
};

}  // namespace kiln::ir
