#pragma once

#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/fuse/survey.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// A seam is a reshape or a concat. An affine index passes through one only if the loops are cut to
/// suit it, so this looks a short way beneath a node and parts its elements into boxes that do.
/// A seam that it misses is stored. Once their margins are known, it also cuts around pads.
class Seams {
 public:
  Seams(const Graph& graph, std::span<const Traits> traits, std::span<const Buffer> arrays,
        bool knows_margins, Quantities& quantities);

  /// Of all the node's elements. The axes in `uncut` stay whole in each box.
  [[nodiscard]] std::vector<Box> boxes_of(NodeId id, AxisSet uncut = 0) const;
  /// Of the elements that a reduction takes for each result.
  [[nodiscard]] const std::vector<Box>& reduced_boxes(NodeId reduction) const {
    return reduced_.at(reduction);
  }

  struct Passed {
    NodeId node;
    Index index;
  };
  /// Which element of which operand an element of a seam is.
  [[nodiscard]] std::variant<Passed, Refinement, NotAffine> pass(const Node& seam,
                                                                 const Index& index,
                                                                 std::span<const Dim> dims) const;

 private:
  class Search;

  [[nodiscard]] std::vector<Box> refine(NodeId id, Box whole, AxisSet uncut, int most) const;
  [[nodiscard]] InlineVector<Quantity, kMaxRank> strides_in_memory(const Node& node) const;

  const Graph& graph_;
  std::span<const Traits> traits_;
  std::vector<Buffer> arrays_;
  bool knows_margins_;
  Quantities& quantities_;
  std::unordered_map<NodeId, std::vector<Box>> reduced_;
};

}  // namespace kiln::ir
