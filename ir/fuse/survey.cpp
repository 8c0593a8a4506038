#include "ir/fuse/survey.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/fuse/facts.hpp"
#include "ir/fuse/labels.hpp"
#include "ir/fuse/pieces.hpp"
#include "ir/index/quantities.hpp"
#include "ir/plan/widths.hpp"

namespace kiln::ir {
namespace {

constexpr std::int64_t kHugeStride = std::int64_t{1} << 60;

std::int64_t clamped(double stride) {
  return static_cast<std::int64_t>(std::min(stride, static_cast<double>(kHugeStride)));
}

Strides packed_strides(const Shape& shape, const AxisOrder& order) {
  Strides strides(shape.size());
  double stride = 1;
  for (std::size_t at = order.size(); at-- > 0;) {
    strides[order[at]] = clamped(stride);
    stride *= static_cast<double>(nominal(shape[order[at]]));
  }
  return strides;
}

Strides c_strides(const Shape& shape) {
  return packed_strides(shape, axis_order(shape, Strides(shape.size())));
}

void trace_uses(const Graph& graph, std::vector<Traits>& traits) {
  const std::vector<int> uses = count_uses(graph);
  for (auto id = static_cast<NodeId>(uses.size()); id-- > 0;) {
    traits[id].uses = uses[id];
    const Node& node = graph[id];
    if (uses[id] == 0 || node.kind == NodeKind::reduce) continue;
    for (const NodeId operand : node.operands) {
      traits[operand].broadcast |= traits[id].broadcast || is_repeated(graph, node);
    }
  }
}

void survey_input(const Node& node, const Strides& strides, Traits& traits) {
  traits.inputs = std::uint64_t{1} << (static_cast<std::uint64_t>(node.immediate) % 64);
  traits.footprint = 1;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    const std::int64_t stride = strides[axis];
    traits.strides[axis] = stride == kDynamicStride ? kHugeStride : std::abs(stride);
    if (stride != 0) traits.footprint *= static_cast<double>(nominal(node.shape[axis]));
  }
}

Strides viewed_strides(const Node& node, const ViewMap& view, const Strides& source) {
  Strides strides(node.shape.size());
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    for (const auto [own, step] : view[axis].terms()) {
      strides[own] = std::max(strides[own], clamped(static_cast<double>(source[axis]) *
                                                    std::abs(static_cast<double>(step))));
    }
  }
  return strides;
}

/// What a node takes over from its operands as it is.
void inherit(const Graph& graph, const Node& node, std::span<const Traits> all, Traits& traits) {
  traits.work = nominal_size(node.shape);
  traits.strides = Strides(node.shape.size());
  traits.has_seams = node.kind == NodeKind::reshape || node.kind == NodeKind::concat;
  traits.has_scan = node.kind == NodeKind::scan;
  for (const NodeId operand : node.operands) {
    const Traits& source = all[operand];
    const bool is_picked = node.kind == NodeKind::view ||
                           (node.kind == NodeKind::gather && operand == node.operands[0]);
    const double share =
        is_picked ? nominal_size(node.shape) / nominal_size(graph[operand].shape) : 1;
    traits.work = std::max(traits.work, share < 1 ? share * source.work : source.work);
    traits.level = std::max(traits.level, source.level);
    traits.inputs |= source.inputs;
    traits.has_seams |= source.has_seams;
    traits.has_scan |= source.has_scan && !source.is_stored;
    traits.outer_product = std::max(traits.outer_product, source.outer_product);
    if (source.footprint > traits.footprint) {
      traits.footprint = source.footprint;
      traits.strides = source.strides;
    }
  }
}

/// The cost of the node's own step, without its operands.
double own_cost(const Graph& graph, const Node& node) {
  if (node.kind == NodeKind::input || node.kind == NodeKind::iota) return 1;
  if (node.kind == NodeKind::gather) return tuning::kIndexCheckCost;
  if (node.kind == NodeKind::scan) return tuning::kShuffleCost;
  if (node.kind != NodeKind::map) return 0;
  const Type from = graph[node.operands.back()].type;
  const bool is_alike =
      kind_of(from) == kind_of(node.type) || (is_integer(from) && is_integer(node.type));
  const bool only_widens = (node.op == Op::promote || node.op == Op::cast) && is_alike &&
                           size_of(from) <= size_of(node.type);
  return only_widens ? 0 : info(node.op).cost;
}

/// A shared operand counts once for each path to it, up to a cap. So whatever is deep is costly.
void estimate_costs(const Graph& graph, const Node& node, std::span<const Traits> all,
                    Traits& traits) {
  traits.cost = own_cost(graph, node);
  traits.arithmetic = node.kind == NodeKind::map ? info(node.op).cost : 0;
  double deepest = 0;
  for (std::size_t at = 0; at < node.operands.size(); ++at) {
    const Traits& source = all[node.operands[at]];
    if (at == 0 || node.operands[at] != node.operands[0]) traits.cost += source.cost;
    traits.arithmetic += source.arithmetic;
    deepest = std::max(deepest, source.arithmetic);
  }
  traits.cost = std::min(traits.cost, is_repeated(graph, node) ? 1 : tuning::kCostCap);
  traits.arithmetic = std::min(traits.arithmetic, std::max(deepest, tuning::kCostCap));
}

math::Range range_of(const Graph& graph, const Node& node, std::span<const Traits> all) {
  if (!is_integer(node.type)) return math::range_of(node.type);
  InlineVector<math::Range, 3> ranges;
  for (const NodeId operand : node.operands) ranges.push_back(all[operand].range);
  switch (node.kind) {
    case NodeKind::constant: {
      const double value = Number::from_immediate(node.immediate, node.type).real();
      return {value, value, false};
    }
    case NodeKind::map:
      return math::range_of(
          {node.op, node.type, graph[node.operands.back()].type, Accuracy::coarse, ranges});
    case NodeKind::view:
    case NodeKind::reshape:
    case NodeKind::gather:
      return ranges[0];
    case NodeKind::pad:
      return hull(ranges[0], ranges.back());
    default:
      return math::range_of(node.type);
  }
}

bool reuses_loads(const Node& node, const Node& operand, const Traits& traits) {
  const auto is_long = [](Extent extent) { return extent != 1; };
  return std::ranges::count_if(node.shape, is_long) >= 2 && traits.footprint > 0 &&
         nominal_size(operand.shape) >= tuning::tiles::kFewestRows * traits.footprint;
}

/// Whether a product has more results than its operands have elements, and too many to store.
/// Each strip reads the other operand anew, so that must be narrow unless they are far more.
bool suits_strips(const Graph& graph, const Node& node, std::span<const Traits> all) {
  using namespace tuning::tiles;
  const Node& terms = graph[node.operands[0]];
  const double size = nominal_size(node.shape);
  const double growth = size / all[node.operands[0]].footprint;
  const double depth = reduced_size(graph, node);
  if (growth < 1 || size < kStoredResultsForATerm * std::min(depth, kNarrowRow)) return false;
  const auto strides_far = [&](NodeId factor) {
    const Strides& strides = all[factor].strides;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (contains(reduced_axes(node), axis) && static_cast<double>(strides[axis]) > 4 * kNarrowRow)
        return true;
    }
    return false;
  };
  return growth >= kGrowthNotToStore ||
         (depth <= kNarrowRow && std::ranges::none_of(terms.operands, strides_far));
}

void survey_product(const Graph& graph, NodeId id, std::span<Traits> all) {
  const Node& node = graph[id];
  Traits& traits = all[id];
  if (!traits.reuses) return;
  traits.outer_product = -1;
  if (!is_float(node.type)) return;
  if (traits.pieces == 0 && suits_strips(graph, node, all)) traits.outer_product = id;
  if (nominal_size(graph[node.operands[0]].shape) >=
      std::max(tuning::kWorkOfAPiece, tuning::tiles::kShortestSum * nominal_size(node.shape)))
    traits.product = id;
}

void survey_reduction(const Graph& graph, const Node& node, Traits& traits) {
  const Node& operand = graph[node.operands[0]];
  traits.level += traits.pieces > 0 ? 1 : 0;
  traits.strides = packed_strides(node.shape, axis_order(operand.shape, traits.strides));
  traits.footprint = nominal_size(node.shape);
  traits.cost = 1;
  const double terms = reduced_size(graph, node);
  const bool is_shared = traits.pieces > 0 || traits.broadcast;
  traits.arithmetic = is_shared ? 0 : terms * (traits.arithmetic + tuning::kArithmeticOfALoad);
}

/// The product beneath one of the map's operands, unless another operand needs as much work, as a
/// norm of that product would.
NodeId product_finished_by(const Node& map, std::span<const Traits> all) {
  NodeId product = -1;
  double others = 0;
  for (const NodeId operand : map.operands) {
    product = std::max(product, all[operand].product);
    if (all[operand].product < 0) others = std::max(others, all[operand].work);
  }
  return product >= 0 && all[product].work > others ? product : -1;
}

void survey_stored(const Node& node, Traits& traits) {
  traits.is_stored = true;
  if (!has_own_stages(node)) return;
  // Its users see it as they would an input.
  traits.has_seams = false;
  traits.outer_product = -1;
  traits.strides = c_strides(node.shape);
  traits.footprint = traits.work = nominal_size(node.shape);
  traits.cost = 1;
  traits.arithmetic = 0;
}

NodeId largest_reduction(const Node& map, std::span<const Traits> all) {
  NodeId largest = -1;
  for (const NodeId operand : map.operands) {
    const NodeId own = all[operand].reduction;
    if (own >= 0 && (largest < 0 || all[own].work > all[largest].work)) largest = own;
  }
  return largest;
}

}  // namespace

AxisOrder axis_order(const Shape& shape, const Strides& strides) {
  AxisOrder order;
  AxisOrder strided;
  const auto has_stride = [&](int axis) { return shape[axis] != 1 && strides[axis] != 0; };
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    order.push_back(axis);
    if (!has_stride(axis)) continue;
    const auto smaller = [&](int other) { return strides[other] < strides[axis]; };
    strided.insert(std::ranges::find_if(strided, smaller), axis);
  }
  const int* next = strided.begin();
  for (int& axis : order) {
    if (has_stride(axis)) axis = *next++;
  }
  return order;
}

std::vector<Traits> survey(const Graph& graph, std::span<const Strides> strides, Grain grain) {
  std::vector<Traits> all(graph.nodes.size());
  trace_uses(graph, all);
  label_axes(graph, all);
  const PieceChooser pieces(graph, all, grain);
  for (NodeId id = 0; id < std::ssize(all); ++id) {
    const Node& node = graph[id];
    Traits& traits = all[id];
    if (traits.uses == 0) continue;
    inherit(graph, node, all, traits);
    estimate_costs(graph, node, all, traits);
    traits.range = range_of(graph, node, all);
    if (node.kind == NodeKind::input) {
      survey_input(node, strides[node.immediate], traits);
    } else if (node.kind == NodeKind::view) {
      traits.strides =
          viewed_strides(node, graph.views[node.immediate], all[node.operands[0]].strides);
      if (!is_repeated(graph, node)) traits.product = all[node.operands[0]].product;
    } else if (node.kind == NodeKind::reshape || node.kind == NodeKind::gather) {
      traits.strides = c_strides(node.shape);
      if (node.kind == NodeKind::reshape) traits.product = all[node.operands[0]].product;
    } else if (node.kind == NodeKind::reduce) {
      traits.reuses = reuses_loads(node, graph[node.operands[0]], traits);
      traits.pieces = pieces.choose(node, traits);
      survey_product(graph, id, all);
      survey_reduction(graph, node, traits);
      if (traits.pieces == 0) traits.reduction = id;
    } else if (node.kind == NodeKind::map) {
      traits.reduction = largest_reduction(node, all);
      traits.product = product_finished_by(node, all);
    }
    if (node.is_stored || has_own_stages(node)) survey_stored(node, traits);
  }
  return all;
}

}  // namespace kiln::ir
