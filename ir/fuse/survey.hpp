#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph/graph.hpp"
#include "ir/index/indexing.hpp"

namespace kiln::ir {

/// What the planner knows of a node before it forms any loop.
struct Traits {
  int uses = 0;  ///< By the results and what they need.
  /// Of the largest array beneath it, as the node's axes see it. Only their order counts.
  Strides strides{};
  double footprint = 0;      ///< The elements of that array.
  double work = 0;           ///< The elements of the largest node at or beneath it.
  int cost = 0;              ///< Of an element, in instructions, up to a cap.
  std::uint64_t inputs = 0;  ///< A bit for each input beneath it, modulo 64.
  bool broadcast = false;    ///< It, or something made of it, is stretched over more elements.
  bool reshaped = false;     ///< If stored, it must be in C order.
  /// If not 0, the reduction is split: one stage writes this many partials and a later one combines
  /// them. The signature and target alone decide, so the thread count never changes a sum's order.
  int pieces = 0;
  /// The nodes that add or split loops on the longest path down to an input or a checkpoint.
  int depth = 0;
  /// It is stored, so that the stages of a very deep kernel stay small, and each is planned
  /// quickly.
  bool checkpoint = false;
  int level = 0;  ///< The most split reductions on any path down from it.
};

std::vector<Traits> survey(const Graph& graph, std::span<const Strides> strides);

/// The axes from the largest stride to the smallest. One that has no stride keeps its place.
AxisOrder axis_order(const Shape& shape, const Strides& strides);

inline bool reduces_axis(const Node& node, std::size_t axis) {
  return ((static_cast<std::uint64_t>(node.immediate) >> axis) & 1U) != 0;
}

}  // namespace kiln::ir
