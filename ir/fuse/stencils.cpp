#include "ir/fuse/stencils.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "ir/fuse/rebuild.hpp"
#include "ir/fuse/survey.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {
namespace {

/// The axes of a view that move this index of its operand.
AxisSet axes_of(const AxisSource& source) {
  AxisSet axes = 0;
  for (const AxisSource::Term term : source.terms()) axes |= AxisSet{1} << term.axis;
  return axes;
}

std::int64_t count_along(const Shape& shape, AxisSet axes) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(axes, axis)) count *= nominal(shape[axis]);
  }
  return count;
}

/// For an integer that is another one moved, clamped or converted, that other; else -1.
NodeId before_step(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::map || !is_integer(graph[node.operands[0]].type)) return -1;
  if (node.op == Op::cast || node.op == Op::promote) return node.operands[0];
  if (node.op != Op::add && node.op != Op::subtract && node.op != Op::minimum &&
      node.op != Op::maximum)
    return -1;
  if (graph[node.operands[1]].kind == NodeKind::constant) return node.operands[0];
  return graph[node.operands[0]].kind == NodeKind::constant ? node.operands[1] : -1;
}

/// The gathers whose indices are a few such steps from another's, as j + 1 is from j.
std::set<NodeId> find_neighbours(const Graph& graph) {
  struct Relatives {
    std::set<NodeId> indices;  ///< Without the views above them.
    std::vector<NodeId> gathers;
  };
  std::map<NodeId, Relatives> by_root;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph[id].kind != NodeKind::gather) continue;
    NodeId root = graph[id].operands[1];
    NodeId indices = -1;
    for (int steps = 0; steps < tuning::kMostIndexSteps; ++steps) {
      const bool is_view = graph[root].kind == NodeKind::view;
      if (!is_view && indices < 0) indices = root;
      const NodeId before = is_view ? graph[root].operands[0] : before_step(graph, graph[root]);
      if (before < 0) break;
      root = before;
    }
    by_root[root].indices.insert(indices);
    by_root[root].gathers.push_back(id);
  }
  std::set<NodeId> found;
  for (const auto& [root, relatives] : by_root) {
    if (relatives.indices.size() > 1)
      found.insert(relatives.gathers.begin(), relatives.gathers.end());
  }
  return found;
}

class StencilRewriter {
 public:
  StencilRewriter(const Graph& graph, bool has_fma, std::set<NodeId> neighbours)
      : graph_(graph),
        has_fma_(has_fma),
        neighbours_(std::move(neighbours)),
        uses_(count_uses(graph)) {}

  Graph run() && {
    return rebuild(graph_, uses_, builder_,
                   [&](NodeId id, const Node& node) { return rewrite(id, node); });
  }

 private:
  /// The axes along which a node slides over an array, and the work on each element since.
  struct Sliding {
    AxisSet axes = 0;
    std::int64_t cost = 0;
  };

  NodeId rewrite(NodeId id, Node node) {
    if (node.kind == NodeKind::reduce && !finds_position(node.reduction)) {
      const bool is_lone = uses_[graph_[id].operands[0]] == 1;
      return reduce(node.reduction, node.operands[0], reduced_axes(node), is_lone);
    }
    if (neighbours_.contains(id) && has_room())
      node.operands[1] = with_steps_last(node.operands[1], tuning::kMostIndexSteps);
    const bool is_unary = node.kind == NodeKind::map && node.operands.size() == 1;
    return is_unary && is_window(node.operands[0]) ? beneath_window(node) : builder_.copy(node);
  }

  /// Has an index take its steps after it is broadcast. Then only what it shares with its
  /// neighbours is stored, and their stage sees that they are near each other.
  NodeId with_steps_last(NodeId id, int steps) {
    const Node view = builder_[id];
    if (steps == 0) return id;
    const bool is_view = view.kind == NodeKind::view;
    Node step = is_view ? builder_[view.operands[0]] : view;
    if (before_step(builder_.graph(), step) < 0) return id;
    step.shape = view.shape;
    for (NodeId& operand : step.operands) {
      if (is_view) operand = builder_.view(operand, sources_of(view), view.shape);
      operand = with_steps_last(operand, steps - 1);
    }
    return builder_.copy(step);
  }

  NodeId beneath_window(Node node) {
    const Node window = builder_[node.operands[0]];
    node.operands = window.operands;
    node.shape = builder_[window.operands[0]].shape;
    return builder_.view(builder_.copy(node), sources_of(window), window.shape);
  }

  [[nodiscard]] ViewMap sources_of(const Node& view) const {
    return builder_.graph().views[view.immediate];
  }
  [[nodiscard]] bool is_window(NodeId id) const {
    return builder_[id].kind == NodeKind::view && has_window(sources_of(builder_[id]));
  }

  [[nodiscard]] bool has_room() const { return builder_.graph().nodes.size() < kMaxNodes / 4; }

  Sliding sliding(NodeId id) {
    while (std::ssize(sliding_) <= id)
      sliding_.push_back(find_sliding(builder_[static_cast<NodeId>(sliding_.size())]));
    return sliding_[id];
  }

  [[nodiscard]] Sliding find_sliding(const Node& node) const {
    if (node.kind != NodeKind::map && node.kind != NodeKind::view) return {};
    Sliding own{.cost = node.kind == NodeKind::map ? info(node.op).cost : 0};
    for (const NodeId operand : node.operands) {
      own.axes |= sliding_[operand].axes;
      own.cost = std::min(own.cost + sliding_[operand].cost, tuning::kCostOfAllTaps);
    }
    if (node.kind == NodeKind::view) {
      if (has_window(sources_of(node))) own.cost = 0;  // What is costly beneath one is stored.
      const AxisSet beneath = std::exchange(own.axes, 0);
      for (std::size_t axis = 0; const AxisSource& source : sources_of(node)) {
        if (contains(beneath, axis) || source.window >= 0) own.axes |= axes_of(source);
        ++axis;
      }
    }
    return own.axes == 0 ? Sliding{} : own;
  }

  /// `is_lone` says that nothing else uses the operand, so a product may fuse with its sum.
  NodeId reduce(Reduction reduction, NodeId operand, AxisSet axes, bool is_lone = false) {
    const std::int64_t taps = count_along(builder_[operand].shape, axes);
    if (taps == 1) return operand;
    if (is_window(operand) && has_room() && are_independent(sources_of(builder_[operand]), axes)) {
      if (const auto cheaper = regroup(reduction, operand, axes)) return *cheaper;
    }
    const Sliding slides = sliding(operand);
    if ((axes & ~slides.axes) != 0 || taps > tuning::kMostTaps || !has_room() ||
        taps * slides.cost > tuning::kCostOfAllTaps) {
      return builder_.reduce(reduction, operand, axes);
    }
    const Node node = builder_[operand];
    const bool fuses_product = reduction == Reduction::sum && is_float(node.type) && has_fma_ &&
                               is_lone && node.kind == NodeKind::map && node.op == Op::multiply;
    std::vector<NodeId> totals;
    for (std::int64_t at = 0; at < taps; ++at) {
      if (!fuses_product || at % kMaxSumDepth == 0) {
        totals.push_back(tap(operand, axes, at));
      } else {
        totals.back() = builder_.map(Op::fma, {tap(node.operands[0], axes, at),
                                               tap(node.operands[1], axes, at), totals.back()});
      }
    }
    return tree(info(reduction).combine, totals);
  }

  /// The elements at one place of the axes, in C order.
  NodeId tap(NodeId id, AxisSet axes, std::int64_t place) {
    Shape shape = builder_[id].shape;
    ViewMap sources = identity_sources(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (!contains(axes, axis)) continue;
      const std::int64_t length = std::exchange(shape[axis], 1).length();
      sources[axis] = {.offset = place % length};
      place /= length;
    }
    return builder_.view(id, sources, shape);
  }

  NodeId tree(Op op, std::span<const NodeId> terms) {
    if (terms.size() == 1) return terms[0];
    const NodeId first = tree(op, terms.first(terms.size() / 2));
    return builder_.map(op, {first, tree(op, terms.subspan(terms.size() / 2))});
  }

  /// A cheaper way to reduce whole windows, if there is one.
  std::optional<NodeId> regroup(Reduction reduction, NodeId operand, AxisSet axes) {
    const Node window = builder_[operand];
    if (reduction == Reduction::sum && sums_exactly(window, axes)) {
      const NodeId integers =
          builder_.convert(Op::promote, builder_[window.operands[0]].operands[0], Type::i32);
      const NodeId windows = builder_.view(integers, sources_of(window), window.shape);
      return builder_.convert(Op::promote, reduce(reduction, windows, axes), window.type);
    }
    const bool is_exact = !depends_on_order(reduction, window.type);
    if (std::has_single_bit(axes))
      return is_exact ? in_blocks(reduction, window, std::countr_zero(axes)) : std::nullopt;
    if (is_exact || are_shallow(window.shape, axes)) return axis_by_axis(reduction, operand, axes);
    // The errors of deep sums would add up, unless they are far below the result's last place.
    if (reduction != Reduction::sum || window.type == Type::f64) return std::nullopt;
    const NodeId wide = beneath_window({.kind = NodeKind::map,
                                        .op = Op::promote,
                                        .type = Type::f64,
                                        .operands = {operand},
                                        .shape = {}});
    const NodeId total = builder_.convert(Op::cast, axis_by_axis(reduction, wide, axes), Type::f32);
    return builder_.convert(Op::promote, total, window.type);
  }

  /// A long window is a few blocks and a rest. Neighbouring windows share the blocks, so the work
  /// grows only as the root of the length.
  std::optional<NodeId> in_blocks(Reduction reduction, const Node& window, int taps) {
    const NodeId base = window.operands[0];
    const std::int64_t length = window.shape[taps].length();
    ViewMap sources = sources_of(window);
    auto* const source = std::ranges::find(sources, taps, &AxisSource::window);
    if (length <= tuning::kMostTaps || source == sources.end() || source->window_step < 0 ||
        std::abs(source->step) > source->window_step || sources.size() == kMaxRank ||
        window.shape[source->axis].length() < length) {
      return std::nullopt;
    }
    const auto block = static_cast<std::int64_t>(std::sqrt(length));
    const std::int64_t step = source->window_step;
    const auto part = [&](NodeId of, const ViewMap& view, std::int64_t count) {
      Shape shape = window.shape;
      shape[taps] = count;
      return reduce(reduction, builder_.view(of, view, shape), AxisSet{1} << taps);
    };

    const auto along = static_cast<int>(source - sources.begin());
    const auto rank = static_cast<int>(sources.size());
    ViewMap each = identity_sources(rank);
    each[along] = {along, 1, 0, rank, step};
    Shape shape = builder_[base].shape;
    shape[along] = shape[along].length() - (block - 1) * step;
    shape.push_back(block);
    const NodeId blocks = reduce(reduction, builder_.view(base, each, shape), AxisSet{1} << rank);

    ViewMap whole = sources;
    whole[along].window_step = block * step;
    whole.push_back({});
    const NodeId most = part(blocks, whole, length / block);
    if (length % block == 0) return most;
    source->offset += (length - length % block) * step;
    return builder_.map(info(reduction).combine, {most, part(base, sources, length % block)});
  }

  /// The outermost window goes first. That reads whole rows, and leaves a row for the others.
  NodeId axis_by_axis(Reduction reduction, NodeId operand, AxisSet axes) {
    const Node window = builder_[operand];
    ViewMap rest = sources_of(window);
    auto* const source = std::ranges::find_if(rest, [&](const AxisSource& each) {
      return each.window >= 0 && (contains(axes, each.window) || contains(axes, each.axis));
    });
    const auto along = static_cast<std::size_t>(source - rest.begin());
    const auto [places, taps] = contains(axes, source->window)
                                    ? std::pair(source->terms()[0], source->terms()[1])
                                    : std::pair(source->terms()[1], source->terms()[0]);
    Shape shape = builder_[window.operands[0]].shape;
    const std::size_t rank = shape.size();
    if (rank == kMaxRank) return builder_.reduce(reduction, operand, axes);
    ViewMap first = identity_sources(rank);
    first[along] = {static_cast<int>(along), places.step, source->offset, static_cast<int>(rank),
                    taps.step};
    shape[along] = window.shape[places.axis];
    shape.push_back(window.shape[taps.axis]);
    const NodeId rows =
        reduce(reduction, builder_.view(window.operands[0], first, shape), AxisSet{1} << rank);

    *source = {places.axis, 1, 0};
    rest.push_back({});
    shape = window.shape;
    shape[taps.axis] = 1;
    const NodeId windows = builder_.view(rows, rest, shape);
    axes &= ~(AxisSet{1} << taps.axis);
    return std::has_single_bit(axes) ? reduce(reduction, windows, axes)
                                     : axis_by_axis(reduction, windows, axes);
  }

  /// Whether each of the axes runs through a window of its own.
  static bool are_independent(const ViewMap& view, AxisSet axes) {
    AxisSet seen = 0;
    for (const AxisSource& source : view) {
      const AxisSet own = axes_of(source) & axes;
      if (own != 0 && (source.window < 0 || !std::has_single_bit(own) || (own & seen) != 0))
        return false;
      seen |= own;
    }
    return seen == axes;
  }

  /// Whether the floats are integers so narrow that no sum of a window rounds.
  [[nodiscard]] bool sums_exactly(const Node& window, AxisSet axes) const {
    const Node& floats = builder_[window.operands[0]];
    if (!is_float(floats.type) || floats.kind != NodeKind::map || floats.op != Op::promote)
      return false;
    const Type from = builder_[floats.operands[0]].type;
    return !is_float(from) && size_of(from) <= 2 &&
           count_along(window.shape, axes) <= std::int64_t{1} << (24 - 8 * size_of(from));
  }

  /// Whether sums along each axis in turn, written out as trees, keep the error of one sum.
  static bool are_shallow(const Shape& shape, AxisSet axes) {
    int depth = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!contains(axes, axis)) continue;
      if (nominal(shape[axis]) > tuning::kMostTaps) return false;
      depth +=
          static_cast<int>(std::bit_width(static_cast<std::uint64_t>(nominal(shape[axis]) - 1)));
    }
    return depth <= kMaxSumDepth;
  }

  const Graph& graph_;
  bool has_fma_;
  std::set<NodeId> neighbours_;
  std::vector<int> uses_;
  GraphBuilder builder_;
  std::vector<Sliding> sliding_;  ///< For the first nodes of the new graph.
};

}  // namespace

std::optional<Graph> rewrite_stencils(const Graph& graph, bool has_fma) {
  // The new graph has more nodes, and the largest have no room for them.
  if (graph.nodes.size() > kMaxNodes / 4) return std::nullopt;
  std::set<NodeId> neighbours = find_neighbours(graph);
  if (neighbours.empty() && std::ranges::none_of(graph.views, has_window)) return std::nullopt;
  return StencilRewriter(graph, has_fma, std::move(neighbours)).run();
}

}  // namespace kiln::ir
