#include "ir/graph/one_pass.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph/builder.hpp"
#include "ir/index/quantities.hpp"
#include "ir/tuning.hpp"

namespace kiln::ir {
namespace {

/// `elements * factor - centre`, where the last two have one value for each row.
struct Offsets {
  NodeId elements;
  NodeId factor;  ///< Or -1.
  NodeId centre;
};

/// Of a row's distances from its `origin`, in `f64`.
struct Sums {
  NodeId origin, count, distances, squares;
};

/// Whether a GPU would keep the row in registers anyway, supposing C order.
bool is_short(const Shape& shape, AxisSet axes) {
  double length = 1;
  bool is_contiguous = true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis)) {
      is_contiguous = is_contiguous && (length == 1 || shape[axis] == 1);
    } else if (shape[axis].is_symbolic()) {
      return false;
    } else {
      length *= static_cast<double>(shape[axis].length());
    }
  }
  return length <= (is_contiguous ? tuning::gpu::kLongRow : tuning::gpu::kLongestColumn);
}

class Rewriter {
 public:
  explicit Rewriter(const Graph& graph) : graph_(graph) { graph_.nodes.clear(); }

  Graph rewrite(const Graph& original) && {
    std::vector<NodeId> renamed;
    renamed.reserve(original.nodes.size());
    for (Node node : original.nodes) {
      for (NodeId& operand : node.operands) operand = renamed[operand];
      const std::optional<NodeId> replacement = replace(node);
      renamed.push_back(replacement ? *replacement : add(node));
    }
    for (NodeId& result : graph_.results) result = renamed[result];
    return std::move(graph_);
  }

 private:
  // Matching

  [[nodiscard]] bool is_map(NodeId id, Op op) const {
    return graph_[id].kind == NodeKind::map && graph_[id].op == op;
  }

  /// If the node only broadcasts a value for each row of the sum, that value; else -1.
  [[nodiscard]] NodeId row_value(NodeId id, const Node& sum) const {
    const Node& view = graph_[id];
    if (view.kind != NodeKind::view || graph_[view.operands[0]].shape != sum.shape) return -1;
    for (int axis = 0; axis < std::ssize(sum.shape); ++axis) {
      if (sum.shape[axis] != 1 && graph_.views[view.immediate][axis] != AxisSource{axis, 1, 0})
        return -1;
    }
    return view.operands[0];
  }

  /// Whether it chooses between two normal constants, so that no product with it makes a new NaN.
  [[nodiscard]] bool is_plain_factor(NodeId id) const {
    const auto is_plain = [&](NodeId choice) {
      return graph_[choice].kind == NodeKind::constant &&
             std::isnormal(std::bit_cast<double>(graph_[choice].immediate));
    };
    return id >= 0 && is_map(id, Op::where) && is_plain(graph_[id].operands[1]) &&
           is_plain(graph_[id].operands[2]);
  }

  [[nodiscard]] std::optional<Offsets> offsets_of(NodeId id, const Node& sum) const {
    if (!is_map(id, Op::subtract)) return std::nullopt;
    Offsets offsets{graph_[id].operands[0], -1, row_value(graph_[id].operands[1], sum)};
    const Node& product = graph_[offsets.elements];
    for (int at = 0; at < 2 && offsets.factor < 0 && is_map(offsets.elements, Op::multiply); ++at) {
      const NodeId factor = row_value(product.operands[at], sum);
      if (is_plain_factor(factor)) offsets = {product.operands[1 - at], factor, offsets.centre};
    }
    if (offsets.centre < 0 || !is_reduced_[offsets.centre] || is_reduced_[offsets.elements])
      return std::nullopt;
    return offsets;
  }

  // Building

  NodeId add(const Node& node) {
    is_reduced_.push_back(
        node.kind == NodeKind::reduce ||
        std::ranges::any_of(node.operands, [&](NodeId in) { return is_reduced_[in]; }));
    graph_.nodes.push_back(node);
    return static_cast<NodeId>(graph_.nodes.size()) - 1;
  }

  NodeId map(Op op, const InlineVector<NodeId, 3>& operands, Type type = Type::f64) {
    return add({.kind = NodeKind::map,
                .op = op,
                .type = gives_bool(op) ? Type::boolean : type,
                .operands = operands,
                .shape = graph_[operands[0]].shape});
  }
  NodeId widened(NodeId id) { return map(Op::promote, {id}); }
  NodeId square(NodeId id) { return map(Op::multiply, {id, id}); }

  NodeId number(double value, NodeId like) {
    return add({.kind = NodeKind::constant,
                .type = Type::f64,
                .immediate = std::bit_cast<std::int64_t>(value),
                .operands = {},
                .shape = graph_[like].shape});
  }

  NodeId first_of_rows(NodeId id, const Node& sum, const Shape& shape) {
    ViewMap sources(shape.size());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (sum.shape[axis] != 1) sources[axis] = {axis, 1, 0};
    }
    graph_.views.push_back(sources);
    return add({.kind = NodeKind::view,
                .type = graph_[id].type,
                .immediate = std::ssize(graph_.views) - 1,
                .operands = {id},
                .shape = shape});
  }

  Sums sum_distances(NodeId elements, const Node& sum) {
    const Shape shape = graph_[elements].shape;
    const auto total = [&](NodeId terms) {
      Node wide = sum;
      wide.type = Type::f64;
      wide.operands = {terms};
      return add(wide);
    };
    const auto origin_as = [&](const Shape& stretched) {
      const NodeId first = widened(first_of_rows(elements, sum, stretched));
      return map(Op::where, {map(Op::isfinite, {first}), first, number(0, first)});
    };
    // The origin is made again where it is subtracted, since storing it would take a launch.
    const NodeId origin = origin_as(sum.shape);
    const NodeId distances = map(Op::subtract, {widened(elements), origin_as(shape)});
    NodeId count = number(nominal_size(shape) / nominal_size(sum.shape), origin);
    if (std::ranges::count_if(shape, &Extent::is_symbolic) >
        std::ranges::count_if(sum.shape, &Extent::is_symbolic)) {
      // Ones that seem to depend on the elements are summed in the same pass as those.
      const NodeId one = number(1, distances);
      count = total(map(Op::where, {map(Op::isnan, {distances}), one, one}));
    }
    return {origin, count, total(distances), total(square(distances))};
  }

  std::optional<NodeId> replace(const Node& sum) {
    if (sum.kind != NodeKind::reduce || sum.reduction != Reduction::sum ||
        compute_type(sum.type) != Type::f32) {
      return std::nullopt;
    }
    const Node terms = graph_[sum.operands[0]];
    const bool is_square =
        is_map(sum.operands[0], Op::multiply) && terms.operands[0] == terms.operands[1];
    const std::optional<Offsets> offsets =
        offsets_of(is_square ? terms.operands[0] : sum.operands[0], sum);
    if (!offsets || is_short(terms.shape, static_cast<AxisSet>(sum.immediate))) return std::nullopt;

    const auto [entry, is_new] = sums_.try_emplace({offsets->elements, sum.immediate});
    if (is_new) entry->second = sum_distances(offsets->elements, sum);
    const auto [origin, count, distances, squares] = entry->second;
    const NodeId factor = offsets->factor < 0 ? number(1, origin) : widened(offsets->factor);
    const NodeId centre = widened(offsets->centre);
    const auto scaled = [&](NodeId id) { return map(Op::multiply, {id, factor}); };
    const NodeId gap = map(Op::subtract, {scaled(origin), centre});
    NodeId total = map(Op::add, {scaled(distances), map(Op::multiply, {count, gap})});
    if (is_square) {
      // The squares about the row's own mean, and those of the way from there to the centre.
      const NodeId spread =
          map(Op::subtract, {squares, map(Op::divide, {square(distances), count})});
      const NodeId within = scaled(scaled(map(Op::maximum, {spread, number(0, origin)})));
      const NodeId usual = map(Op::add, {within, map(Op::divide, {square(total), count})});
      // An infinite element is infinitely far from the centre, unless that is the same infinity.
      const NodeId endless = map(Op::where, {map(Op::isfinite, {centre}), squares, square(total)});
      total = map(Op::where, {map(Op::isinf, {squares}), endless, usual});
    }
    return map(Op::promote, {total}, sum.type);
  }

  Graph graph_;
  std::vector<bool> is_reduced_;  ///< Whether a reduction lies at or beneath each node.
  std::map<std::pair<NodeId, std::int64_t>, Sums> sums_;  ///< By their elements and axes.
};

}  // namespace

Graph with_moments_in_one_pass(const Graph& graph) { return Rewriter(graph).rewrite(graph); }

}  // namespace kiln::ir
