#include "ir/fuse/survey.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "ir/index/quantities.hpp"

namespace kiln::ir {
namespace {

constexpr int kCostCap = 1000;
constexpr int kDeepest = 12;
constexpr double kMostPieces = 64;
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

/// A reduction, as far as the choice to split it goes.
struct Outline {
  double kept = 1;     ///< The results.
  double reduced = 1;  ///< The elements that each takes.
  double columns = 1;  ///< The results that lie side by side in memory.
  bool symbolic = false;
};

Outline outline(const Node& node, const Shape& shape, const Strides& strides) {
  Outline outline;
  for (const int axis : axis_order(shape, strides)) {
    const auto length = static_cast<double>(nominal(shape[axis]));
    if (length == 1) continue;
    outline.symbolic = outline.symbolic || shape[axis].is_symbolic();
    const bool reduced = reduces_axis(node, axis);
    (reduced ? outline.reduced : outline.kept) *= length;
    outline.columns = reduced ? 1 : outline.columns * length;
  }
  return outline;
}

/// Splits a reduction that has too few results to share among threads.
double pieces_for_threads(const Outline& outline, const Traits& traits) {
  constexpr double kWorkOfAPiece = 32768;
  const double strip = std::min(outline.columns, 32.0);
  const double tasks = outline.kept / strip;
  const double work = outline.reduced * strip * (1 + traits.cost / 8.0);
  // A row that later passes read again stays in one stage for as long as it fits in the cache.
  const bool cached = 4 * outline.reduced * strip <= tuning::kCacheBytes;
  if (tasks >= 16 || work < 4 * kWorkOfAPiece || (traits.broadcast && (cached || tasks >= 8))) {
    return 0;
  }
  return std::min({work / kWorkOfAPiece, kMostPieces / tasks, outline.reduced / 8});
}

/// Splits a reduction down long columns of a wide array, so that it is read in memory order.
double pieces_for_streaming(const Outline& outline, const Traits& traits) {
  constexpr double kMostPartials = 1 << 18;
  const double columns = traits.broadcast ? std::min(outline.columns, 64.0) : outline.columns;
  const bool cached = 4 * outline.reduced * columns <= tuning::kCacheBytes;
  if (outline.columns <= 64 || outline.reduced <= 64 || cached) return 0;
  const double pieces = std::max(outline.reduced / 128, std::min(16.0, outline.reduced / 32));
  return std::min({pieces, kMostPieces, kMostPartials / outline.kept});
}

int choose_pieces(const Outline& outline, const Traits& traits) {
  constexpr int kPiecesOfUnknownLength = 16;
  if (outline.symbolic) return outline.kept == 1 && !traits.broadcast ? kPiecesOfUnknownLength : 0;
  return static_cast<int>(
      std::max(pieces_for_threads(outline, traits), pieces_for_streaming(outline, traits)));
}

void trace_uses(const Graph& graph, std::vector<Traits>& traits) {
  for (const NodeId result : graph.results) ++traits[result].uses;
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    if (traits[id].uses == 0) continue;
    const Node& node = graph[id];
    for (const NodeId operand : node.operands) {
      const bool stretches = node.kind == NodeKind::view &&
                             nominal_size(node.shape) > nominal_size(graph[operand].shape);
      ++traits[operand].uses;
      traits[operand].reshaped |= node.kind == NodeKind::reshape;
      traits[operand].broadcast |=
          stretches || (traits[id].broadcast && node.kind != NodeKind::reduce);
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
    if (view[axis].axis < 0) continue;
    strides[view[axis].axis] =
        clamped(static_cast<double>(source[axis]) * std::abs(static_cast<double>(view[axis].step)));
  }
  return strides;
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

std::vector<Traits> survey(const Graph& graph, std::span<const Strides> strides) {
  std::vector<Traits> all(graph.nodes.size());
  trace_uses(graph, all);
  for (NodeId id = 0; id < std::ssize(all); ++id) {
    const Node& node = graph[id];
    Traits& traits = all[id];
    if (traits.uses == 0) continue;
    traits.work = nominal_size(node.shape);
    traits.strides = Strides(node.shape.size());
    traits.cost = node.kind == NodeKind::map ? info(node.op).cost : 0;
    for (const NodeId operand : node.operands) {
      const Traits& source = all[operand];
      traits.work = std::max(traits.work, source.work);
      traits.level = std::max(traits.level, source.level);
      traits.inputs |= source.inputs;
      if (!source.checkpoint) traits.depth = std::max(traits.depth, source.depth);
      if (graph[operand].kind != NodeKind::reduce) traits.cost += source.cost;
      if (source.footprint > traits.footprint) {
        traits.footprint = source.footprint;
        traits.strides = source.strides;
      }
    }
    traits.cost = std::min(traits.cost, kCostCap);
    traits.checkpoint = node.kind == NodeKind::map && traits.uses > 1 && traits.depth >= kDeepest;
    if (node.kind == NodeKind::reduce || node.kind == NodeKind::reshape ||
        node.kind == NodeKind::concat) {
      ++traits.depth;
    }

    if (node.kind == NodeKind::input) {
      survey_input(node, strides[node.immediate], traits);
    } else if (node.kind == NodeKind::view) {
      traits.strides =
          viewed_strides(node, graph.views[node.immediate], all[node.operands[0]].strides);
    } else if (node.kind == NodeKind::reshape || node.kind == NodeKind::gather) {
      traits.strides = c_strides(node.shape);
    } else if (node.kind == NodeKind::reduce) {
      const Shape& shape = graph[node.operands[0]].shape;
      traits.pieces = choose_pieces(outline(node, shape, traits.strides), traits);
      traits.level += traits.pieces > 0 ? 1 : 0;
      traits.strides = packed_strides(node.shape, axis_order(shape, traits.strides));
      traits.footprint = nominal_size(node.shape);
    }
  }
  return all;
}

}  // namespace kiln::ir
