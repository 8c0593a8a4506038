#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph/padding.hpp"
#include "ir/inline_vector.hpp"
#include "ir/op.hpp"
#include "ir/reduction.hpp"
#include "ir/shape.hpp"
#include "ir/type.hpp"

namespace kiln::ir {

/// A position in `Graph::nodes`. Operands come before their users.
using NodeId = std::int32_t;

enum class NodeKind : std::uint8_t {
  input,     ///< `Graph::inputs[immediate]`.
  constant,  ///< `immediate` holds a double's bits, exact in the compute type, or an integer.
  iota,      ///< 0, 1, 2 … along its one axis.
  map,       ///< `op` of operands that all have the node's shape.
  view,      ///< The operand, indexed through `Graph::views[immediate]`.
  reshape,   ///< The operand's elements in C order. Symbolic axes pass through unchanged.
  gather,    ///< Look-up in operand 0 by the integers of operand 1: see below.
  concat,    ///< Two operands, joined along `axis`, which is not symbolic.
  pad,       ///< Operand 0, from `immediate` on along `axis`, and continued as `mode` says.
  reduce,    ///< `reduction` over the axes in the bit set `immediate`, which stay, with length 1.
  scan,      ///< What a state is at each place along `axis`: see below.
  scatter,   ///< Operand 0, with the updates in operand 2 at the indices in operand 1: see below.
  sort,      ///< The ranks from `immediate` on along the last axis: see below.
  splice,    ///< The pieces in operand 0 laid end to end along `axis`, and then operand 1.
};

// gather: the indices have the node's shape, and the table has the node's rank. The result at
// (i0, i1 …) is the table's element at the same place, but with the index at (i0, i1 …) on `axis`.
// So every other axis of the table has the node's extent; broadcasting views see to that.
//
// pad: the axis is not symbolic. In the mode `constant`, operand 1 has the node's shape and gives
// the other elements.
//
// reduce: the operand has the node's type, except that `argmax` and `argmin` give `i64`: the
// position in C order among the reduced axes, of which there may be none.
//
// scan: the operands have the node's shape and type, which is not bool. The state starts as operand
// 0, which is the same all along the axis, and takes in operand 1 by `reduction`, in order. If
// there is an operand 2, each step first multiplies the state by it. `immediate` holds `Scanning`
// flags.
//
// scatter: the indices and the updates have one shape: the node's, with `immediate` other axes in
// place of `axis`. The updates are made in C order. They add if `op` is `add`, and else replace.
//
// sort: the operand is `i32` or `i64`. If `reduction` is `min` the node holds its elements from the
// least on, and if it is `argmin` their positions, as `i64`, with ties in order. The call fails if
// a symbolic axis is too short to have those ranks. With `argmax`, the operand has any type and the
// ranks start at its greatest; that is rewritten as the others before fusing.
//
// splice: operand 0 has the pieces along `axis`, and one more axis after it, of a constant length,
// that runs through each. Unlike a `concat` it is always stored, and its axis may be symbolic.
//
// Only inputs and constants have no elements: the builder folds whatever else would be empty, or
// would reduce over nothing, to a constant. But a symbolic count of pieces may be 0 in a call.

/// Where a view finds one index of its operand: `offset + step * (its own index on axis)`, and for
/// a sliding window also `+ window_step * (its own index on window)`.
struct AxisSource {
  int axis = -1;  ///< -1 if the index is just `offset`. In a diagonal, two sources name one axis.
  std::int64_t step = 0;
  std::int64_t offset = 0;
  int window = -1;  ///< Another axis, or -1.
  std::int64_t window_step = 0;

  struct Term {
    int axis;
    std::int64_t step;
  };
  [[nodiscard]] InlineVector<Term, 2> terms() const {
    InlineVector<Term, 2> terms;
    if (axis >= 0) terms.push_back({axis, step});
    if (window >= 0) terms.push_back({window, window_step});
    return terms;
  }

  friend bool operator==(const AxisSource&, const AxisSource&) = default;
};

/// A source for each axis of the operand. An axis of the view that none names is a broadcast.
using ViewMap = InlineVector<AxisSource, kMaxRank>;

/// The sources of a view that changes nothing.
inline ViewMap identity_sources(std::size_t rank) {
  ViewMap sources;
  while (sources.size() < rank) sources.push_back({static_cast<int>(sources.size()), 1, 0});
  return sources;
}

inline bool has_window(const ViewMap& view) {
  return std::ranges::any_of(view, [](const AxisSource& source) { return source.window >= 0; });
}

/// Flags of a scan.
struct Scanning {
  /// Each place has the state from before its own step.
  static constexpr std::int64_t kExclusive = 1;
  /// Each factor is a product of many, which may have overflowed or vanished. So a state that is 0
  /// or infinite takes only its sign.
  static constexpr std::int64_t kChained = 2;
};

struct Node {
  NodeKind kind = NodeKind::constant;
  Op op = Op::add;
  Reduction reduction = Reduction::sum;
  Type type = Type::f32;
  PadMode mode = PadMode::constant;
  bool is_stored = false;  ///< An earlier stage computes it whole, whatever that costs.
  int axis = 0;
  std::int64_t immediate = 0;
  InlineVector<NodeId, 3> operands;
  Shape shape;

  friend bool operator==(const Node&, const Node&) = default;
};

/// An array that the kernel reads. The caller's arrays come first, in the caller's order. After
/// them come the run-time numbers that tensors meet, each an array of rank 0 that the host fills.
struct Input {
  std::string name;
  Type type = Type::f32;
  Shape shape;
};

/// What a kernel computes, for one signature. It may hold nodes that no result uses.
struct Graph {
  std::vector<Node> nodes;
  std::vector<ViewMap> views;
  std::vector<Input> inputs;
  std::vector<NodeId> results;

  const Node& operator[](NodeId id) const { return nodes[static_cast<std::size_t>(id)]; }
};

/// For each node, how often it is a result, or an operand of what the results need.
inline std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const NodeId result : graph.results) ++uses[result];
  for (auto id = static_cast<NodeId>(uses.size()); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const NodeId operand : graph[id].operands) ++uses[operand];
  }
  return uses;
}

}  // namespace kiln::ir
