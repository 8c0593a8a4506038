#include "ir/fuse/margins.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ir/fuse/pads.hpp"

namespace kiln::ir {
namespace {

/// Stands for every index of an axis, however long.
constexpr Interval kAll{-(std::int64_t{1} << 61), std::int64_t{1} << 61};

Interval common(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

/// The values of `i` for which `step * i + rest` lies `within`, whatever `rest` is.
Interval solve(std::int64_t step, Interval rest, Interval within) {
  Interval room{within.low - rest.low, within.high - rest.high};
  if (step < 0) room = {-room.high, -room.low};
  return {-divide_down(-room.low, std::abs(step)), divide_down(room.high, std::abs(step))};
}

class Margins {
 public:
  Margins(const Graph& graph, std::span<Traits> traits) : graph_(graph), traits_(traits) {
    for (const Input& input : graph.inputs)
      largest_ = std::max(largest_, nominal_size(input.shape));
  }

  /// Whether it had more nodes stored.
  bool find() {
    bool stores = false;
    for (NodeId id = 0; id < std::ssize(traits_); ++id) {
      const Node& node = graph_[id];
      Traits& own = traits_[id];
      if (own.uses == 0 || has_own_stages(node)) continue;
      if (own.pieces > 0 && (margins_of(node.operands[0]) & reduced_axes(node)) != 0) {
        store_beneath(node.operands[0]);
        stores = true;
      }
      own.interior = interior_of(node);
      if (own_margins(id) == 0) own.interior.clear();
      own.has_seams = node.kind == NodeKind::reshape || node.kind == NodeKind::concat ||
                      node.kind == NodeKind::pad ||
                      std::ranges::any_of(node.operands, [&](NodeId operand) {
                        return traits_[operand].has_seams && !traits_[operand].is_stored;
                      });
    }
    return stores;
  }

 private:
  /// The axes along which the node's own loops have margins.
  [[nodiscard]] AxisSet own_margins(NodeId id) const {
    const std::vector<Interval>& interior = traits_[id].interior;
    AxisSet axes = 0;
    for (std::size_t axis = 0; axis < interior.size(); ++axis) {
      if (has_margin(interior[axis], graph_[id].shape[axis])) axes |= AxisSet{1} << axis;
    }
    return axes;
  }

  /// Those that its readers see.
  [[nodiscard]] AxisSet margins_of(NodeId id) const {
    return traits_[id].is_stored ? 0 : own_margins(id);
  }

  [[nodiscard]] Interval seen_interior(NodeId id, std::size_t axis) const {
    return contains(margins_of(id), axis) ? traits_[id].interior[axis] : kAll;
  }

  [[nodiscard]] std::vector<Interval> interior_of(const Node& node) const {
    std::vector<Interval> interior(node.shape.size(), kAll);
    if (node.kind == NodeKind::view) return through_view(node, std::move(interior));
    if (node.kind == NodeKind::reshape) return interior;  // `Seams` looks beneath these.
    for (std::size_t axis = 0; axis < interior.size(); ++axis) {
      const bool is_own_axis = std::cmp_equal(axis, node.axis);
      if (is_own_axis && (node.kind == NodeKind::concat || node.kind == NodeKind::scan)) continue;
      if (node.kind == NodeKind::reduce && contains(reduced_axes(node), axis)) continue;
      if (is_own_axis && node.kind == NodeKind::pad) {
        interior[axis] = Pad(graph_, node).longest_stretch(seen_interior(node.operands[0], axis));
        continue;
      }
      for (const NodeId operand : node.operands) {
        if (is_own_axis && node.kind == NodeKind::gather && operand != node.operands[1]) continue;
        interior[axis] = common(interior[axis], seen_interior(operand, axis));
      }
    }
    return interior;
  }

  /// A window stays whole, and the longer of its two axes takes the margins.
  [[nodiscard]] std::vector<Interval> through_view(const Node& node,
                                                   std::vector<Interval> interior) const {
    const ViewMap& view = graph_.views[node.immediate];
    for (std::size_t axis = 0; axis < view.size(); ++axis) {
      auto terms = view[axis].terms();
      if (terms.empty() || !contains(margins_of(node.operands[0]), axis)) continue;
      const auto length = [&](std::size_t term) { return node.shape[terms[term].axis].length(); };
      Interval rest{view[axis].offset, view[axis].offset};
      if (terms.size() == 2) {
        if (length(1) > length(0)) std::swap(terms[0], terms[1]);
        rest.extend(terms[1].step, length(1));
      }
      Interval& own = interior[terms[0].axis];
      own = common(own, solve(terms[0].step, rest, seen_interior(node.operands[0], axis)));
    }
    return interior;
  }

  /// Stores the node; or, if windows or a broadcast have made it far larger, what it is made of.
  void store_beneath(NodeId root) {
    for (std::vector<NodeId> stack = {root}; !stack.empty();) {
      const NodeId id = stack.back();
      stack.pop_back();
      if (margins_of(id) == 0) continue;
      const Node& node = graph_[id];
      if (node.kind == NodeKind::pad || nominal_size(node.shape) <= 2 * largest_) {
        traits_[id].is_stored = true;
      } else {
        traits_[id].interior.clear();
        stack.insert(stack.end(), node.operands.begin(), node.operands.end());
      }
    }
  }

  const Graph& graph_;
  std::span<Traits> traits_;
  double largest_ = 0;
};

}  // namespace

void find_margins(const Graph& graph, std::span<Traits> traits) {
  Margins margins(graph, traits);
  // What the first round stores hides margins from the nodes above it.
  if (margins.find()) margins.find();
}

std::optional<Refinement> cut_around(const Affine& position, Interval within, std::int64_t shortest,
                                     std::span<const Dim> dims) {
  if (position.parts.empty() || position.has_terms()) return std::nullopt;
  const auto length = [&](const Affine::Part& part) { return dims[part.variable].length.constant; };
  const Affine::Part& widest = *std::ranges::max_element(
      position.parts, {},
      [&](const Affine::Part& part) { return std::abs(part.coefficient) * (length(part) - 1); });
  Affine rest = position;
  rest.remove(widest.variable);
  const auto [first, last] =
      common(solve(widest.coefficient, bounds_of(rest, dims), within), {0, length(widest) - 1});
  const std::int64_t count = last - first + 1;
  if (count < shortest || count == length(widest)) return std::nullopt;
  return Refinement{Refinement::Kind::cut, widest.variable, first > 0 ? first : last + 1};
}

}  // namespace kiln::ir
