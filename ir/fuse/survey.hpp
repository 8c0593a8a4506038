#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/fuse/grain.hpp"
#include "ir/graph/builder.hpp"
#include "ir/index/indexing.hpp"
#include "ir/math/math.hpp"

namespace kiln::ir {

/// For each axis of a node, a number that it shares with the axes that line up with it anywhere in
/// the graph; or -1, if it is only a broadcast.
using AxisLabels = InlineVector<int, kMaxRank>;

/// What the planner knows of a node before it forms any loop.
struct Traits {
  int uses = 0;  ///< By the results and what they need.
  AxisLabels labels{};
  /// Of the largest array beneath it, as the node's axes see it. Only their order counts.
  Strides strides{};
  double footprint = 0;  ///< The elements of that array.
  /// The elements of the largest node at or beneath it, less the share that slices leave out.
  double work = 0;
  std::uint64_t inputs = 0;  ///< A bit for each input beneath it, modulo 64.
  /// Of computing an element once more, if the reductions beneath it are loaded.
  double cost = 0;
  /// Of the arithmetic in an element, with the reductions that only this element needs.
  double arithmetic = 0;
  math::Range range{};
  bool broadcast = false;  ///< It, or something made of it, is stretched over more elements.
  bool has_seams = false;  ///< There is a reshape or a concat at or beneath it.
  bool has_scan = false;   ///< The same for a scan.
  /// If not 0, the reduction is split: one stage writes this many partials and a later one combines
  /// them. The signature alone decides, so the thread count never changes a sum's order.
  int pieces = 0;
  /// Of a map or an unsplit reduction: the largest such reduction of which it takes one result for
  /// each of its own elements, as `log(sum(x))` does; or -1.
  NodeId reduction = -1;
  /// It is a reduction, and each element that it reads serves several results.
  bool reuses = false;
  /// The float sum of products, worth register tiles, that it is or whose results it only finishes;
  /// or -1.
  NodeId product = -1;
  /// The nearest product at or beneath it, if that is better computed a strip at a time than
  /// stored, as attention's scores are; or -1.
  NodeId outer_product = -1;
  int level = 0;  ///< The most split reductions on any path down from it.

  // If the graph has pads, a trial sweep and then `find_margins` set these.
  bool is_stored = false;
  /// For each axis, the indices at which no pad beneath it needs a look-up. Empty if that is all.
  std::vector<Interval> interior{};
};

std::vector<Traits> survey(const Graph& graph, std::span<const Strides> strides, Grain grain);

/// The axes from the largest stride to the smallest. One that has no stride keeps its place.
AxisOrder axis_order(const Shape& shape, const Strides& strides);

/// Whether no demand can pass through the node, since no affine index says what an element needs.
inline bool has_own_stages(const Node& node) {
  return node.kind == NodeKind::scatter || node.kind == NodeKind::sort ||
         node.kind == NodeKind::splice;
}

inline AxisSet reduced_axes(const Node& node) { return static_cast<AxisSet>(node.immediate); }

/// The elements that a reduction takes in for each of its results.
inline double reduced_size(const Graph& graph, const Node& reduction) {
  return nominal_size(graph[reduction.operands[0]].shape) / nominal_size(reduction.shape);
}

}  // namespace kiln::ir
