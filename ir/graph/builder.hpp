#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "ir/graph/graph.hpp"
#include "ir/graph/number.hpp"
#include "ir/interner.hpp"

namespace kiln::ir {

inline constexpr std::size_t kMaxNodes = 100'000;

/// Bit `i` stands for axis `i`.
using AxisSet = std::uint32_t;

constexpr bool contains(AxisSet axes, std::size_t axis) { return (axes >> axis & 1U) != 0; }

/// Whether an extent is 0.
bool is_empty(const Shape& shape);

/// The one view that does what `outer`, of that shape, does to the view `inner`, if there is one.
std::optional<ViewMap> composed(const ViewMap& inner, const ViewMap& outer, const Shape& shape);

/// How one axis is padded.
struct Padding {
  int axis;
  std::int64_t before, after;
  PadMode mode = PadMode::constant;
};

/// Builds a graph, folding and deduplicating as it goes. Every rewrite holds for every input, -0
/// and NaN included. The caller has checked types and shapes; the builder checks only the limits.
class GraphBuilder {
 public:
  using Operands = InlineVector<NodeId, 3>;

  NodeId input(Input input);
  NodeId constant(Number value, Type type, const Shape& shape);
  NodeId constant_like(NodeId like, Number value);
  NodeId iota(Extent count, Type type = Type::i32);
  /// An operation that is not a conversion.
  NodeId map(Op op, Operands operands);
  /// The same, of `x` and a whole number in its type.
  NodeId map_with(Op op, NodeId x, std::int64_t number) {
    return map(op, {x, constant_like(x, Number::of_integer(number))});
  }
  /// `promote`, `cast` or `bitcast`.
  NodeId convert(Op op, NodeId operand, Type type);
  NodeId view(NodeId operand, ViewMap sources, const Shape& shape);
  NodeId reshape(NodeId operand, const Shape& shape);
  NodeId gather(NodeId table, NodeId indices, int axis);
  NodeId concat(NodeId first, NodeId second, int axis);
  /// `length` is that of the result's axis.
  NodeId splice(NodeId pieces, NodeId rest, int axis, Extent length);
  /// `fill` is for the mode `constant` alone, and has the shape of the result.
  NodeId pad(NodeId operand, const Padding& padding, NodeId fill = -1);
  NodeId reduce(Reduction reduction, NodeId operand, AxisSet axes);
  NodeId scan(Reduction reduction, const Operands& operands, int axis, std::int64_t flags);
  NodeId scatter(NodeId table, NodeId indices, NodeId updates, int axis, bool adds);
  /// `count` ranks from `first` on.
  NodeId sort(Reduction reduction, NodeId keys, std::int64_t first, Extent count);

  /// Adds a node of another graph, not an input or a view, whose operands have been renumbered.
  NodeId copy(const Node& node) { return add(node); }

  /// The reference lasts until the next node is added.
  const Node& operator[](NodeId id) const { return graph_[id]; }
  [[nodiscard]] const Graph& graph() const { return graph_; }
  Graph finish() && { return std::move(graph_); }

 private:
  NodeId add(const Node& node);
  [[nodiscard]] std::optional<Number> constant_value(NodeId id) const;

  // The rewrites of maps, in simplify.cpp. Each gives nothing where it does not apply.
  std::optional<NodeId> fold(Op op, const Operands& operands, Type type);
  std::optional<NodeId> simplify(Op op, const Operands& operands);
  std::optional<NodeId> simplify_with_constant(Op op, NodeId x, Number constant);
  std::optional<NodeId> expand_power(NodeId base, double exponent);
  NodeId repeated_product(NodeId base, std::uint64_t count);

  Graph graph_;
  Interner nodes_;
  Interner views_;
};

}  // namespace kiln::ir
