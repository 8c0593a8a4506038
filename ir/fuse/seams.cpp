#include "ir/fuse/seams.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/fuse/margins.hpp"
#include "ir/fuse/pads.hpp"

namespace kiln::ir {

/// Looks beneath a node for a seam that asks for one of a box's sides to be refined.
class Seams::Search {
 public:
  /// The box's sides are the first dims. Each axis that it leaves out gets another.
  Search(const Seams& seams, NodeId root, const Box& box, AxisSet others) : seams_(seams) {
    const Shape& shape = seams.graph_[root].shape;
    Index index(shape.size());
    bind(box, index);
    bind(Box::of(shape, others), index);
    is_large_ = size_of(index) >= tuning::kLeastBoxToCut;
    queue_.push_back({root, std::move(index), true});
  }

  template <class IsAllowed>
  std::optional<Refinement> find(const IsAllowed& is_allowed) {
    for (std::size_t next = 0; next < queue_.size(); ++next) {
      const NodeId id = queue_[next].node;
      const Index index = queue_[next].index;
      const Node& node = seams_.graph_[id];
      if (node.kind != NodeKind::reshape && node.kind != NodeKind::concat) {
        push_operands(id, index);
      } else {
        // Its cut comes before any pad's: a stored seam needs it, and boxes may run out.
        auto passed = seams_.pass(node, index, dims_);
        if (auto* operand = std::get_if<Passed>(&passed))
          push(operand->node, std::move(operand->index), true);
        const auto* wanted = std::get_if<Refinement>(&passed);
        if (wanted != nullptr && is_allowed(*wanted)) return *wanted;
      }
      if (const auto wanted = around_pads(next, is_allowed)) return wanted;
    }
    return std::nullopt;
  }

 private:
  struct Visit {
    NodeId node;
    Index index;
    bool brings_margins;  ///< The nodes above it do not know of its margins.
  };

  /// The turns of all the loops that the index depends on.
  [[nodiscard]] double size_of(const Index& index) const {
    DimSet used;
    for (const Affine& position : index) used |= position.dims();
    double size = 1;
    for (const DimId dim : used) size *= static_cast<double>(dims_[dim].nominal());
    return size;
  }

  /// Outer axes first, so that the borders of rows lie beside their own interior.
  template <class IsAllowed>
  std::optional<Refinement> around_pads(std::size_t at, const IsAllowed& is_allowed) const {
    const auto& [id, index, brings_margins] = queue_[at];
    const Node& node = seams_.graph_[id];
    const Traits& traits = seams_.traits_[id];
    if (!is_large_ && size_of(index) < tuning::kLeastWorkToCut) return std::nullopt;
    if (brings_margins && !traits.interior.empty()) {
      for (const int axis : axis_order(node.shape, traits.strides)) {
        if (node.shape[axis].is_symbolic()) continue;
        const auto cut =
            cut_around(index[axis], traits.interior[axis], tuning::kShortestInterior, dims_);
        if (cut && is_allowed(*cut)) return cut;
      }
    }
    if (node.kind != NodeKind::pad || !seams_.knows_margins_) return std::nullopt;
    const Pad pad(seams_.graph_, node);
    if (pad.pass(index[node.axis], dims_)) return std::nullopt;
    for (const Interval stretch : pad.stretches()) {
      const auto cut = cut_around(index[node.axis], stretch, tuning::kWideBorder, dims_);
      if (cut && is_allowed(*cut)) return cut;
    }
    return std::nullopt;
  }

  void bind(const Box& box, Index& index) {
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      index[axis].constant += box.origin[axis];
    for (const Box::Side& side : box.sides) {
      index[side.axis].add(static_cast<DimId>(dims_.size()), {side.step});
      dims_.push_back({.length = seams_.quantities_.extent(side.extent)});
    }
  }

  void push(NodeId id, Index index, bool brings_margins = false) {
    const Traits& traits = seams_.traits_[id];
    if (!traits.has_seams || traits.is_stored || queue_.size() == tuning::kSeamSearch) return;
    int visits = 0;
    for (const Visit& earlier : queue_) {
      if (earlier.node == id && (earlier.index == index || ++visits == tuning::kSeamSearchVisits))
        return;
    }
    queue_.push_back({id, std::move(index), brings_margins});
  }

  void push_operands(NodeId id, const Index& index) {
    const Node& node = seams_.graph_[id];
    if (node.kind == NodeKind::view) {
      push(node.operands[0], through_view(index, seams_.graph_.views[node.immediate]));
    } else if (node.kind == NodeKind::reduce) {
      if (seams_.traits_[id].pieces > 0) return;  // Its operand is another stage's.
      for (const Box& box : seams_.reduced_boxes(id)) {
        if (dims_.size() + box.sides.size() > kMaxDims) return;
        Index inside = index;
        bind(box, inside);
        push(node.operands[0], std::move(inside));
      }
    } else if (node.kind == NodeKind::gather) {
      push(node.operands[1], index);
      Index looked_up = index;
      looked_up[node.axis] = {};
      looked_up[node.axis].add(Affine::kFirstTerm, {1});
      push(node.operands[0], std::move(looked_up));
    } else if (node.kind == NodeKind::scan) {
      // Its loop stays whole, so it gets a dim that is no side of the box.
      if (dims_.size() == kMaxDims) return;
      Index inside = index;
      inside[node.axis] = {};
      bind(Box::of(node.shape, AxisSet{1} << node.axis), inside);
      for (const NodeId operand : node.operands) push(operand, inside);
    } else if (node.kind == NodeKind::pad) {
      std::optional<Affine> passed = Pad(seams_.graph_, node).pass(index[node.axis], dims_);
      if (!passed) return;
      Index inside = index;
      inside[node.axis] = std::move(*passed);
      push(node.operands[0], std::move(inside));
    } else {
      for (const NodeId operand : node.operands) push(operand, index);
    }
  }

  const Seams& seams_;
  std::vector<Dim> dims_;
  std::vector<Visit> queue_;
  bool is_large_ = false;
};

Seams::Seams(const Graph& graph, std::span<const Traits> traits, std::span<const Buffer> arrays,
             bool knows_margins, Quantities& quantities)
    : graph_(graph),
      traits_(traits),
      arrays_(arrays.begin(), arrays.end()),
      knows_margins_(knows_margins),
      quantities_(quantities) {
  for (NodeId id = 0; id < std::ssize(traits); ++id) {
    const Node& node = graph[id];
    if (node.kind != NodeKind::reduce || traits[id].uses == 0) continue;
    const Box whole = Box::of(graph[node.operands[0]].shape, reduced_axes(node));
    // Boxes are combined by value, which would lose a position.
    const int most = finds_position(node.reduction) ? 1 : tuning::kMostReductionBoxes;
    reduced_[id] =
        refine(node.operands[0], whole, 0, traits[node.operands[0]].is_stored ? 0 : most);
  }
}

std::vector<Box> Seams::boxes_of(NodeId id, AxisSet uncut) const {
  return refine(id, Box::of(graph_[id].shape), uncut, tuning::kMostBoxes);
}

std::vector<Box> Seams::refine(NodeId id, Box whole, AxisSet uncut, int most) const {
  AxisSet others = ~AxisSet{0};
  for (const Box::Side& side : whole.sides) others &= ~(AxisSet{1} << side.axis);
  std::vector<Box> boxes = {std::move(whole)};
  for (std::size_t at = 0; at < boxes.size() && traits_[id].has_seams && most > 0;) {
    const std::vector<Box::Side>& sides = boxes[at].sides;
    const auto wanted = Search(*this, id, boxes[at], others).find([&](const Refinement& change) {
      if (change.dim >= std::ssize(sides)) return false;
      if (change.kind == Refinement::Kind::nest) return sides.size() < tuning::kMostSides;
      return std::ssize(boxes) < most && !contains(uncut, sides[change.dim].axis);
    });
    if (!wanted) {
      ++at;
    } else if (std::optional<Box> rest = boxes[at].refine(*wanted)) {
      boxes.insert(boxes.begin() + static_cast<std::ptrdiff_t>(at) + 1, std::move(*rest));
    }
  }
  return boxes;
}

std::variant<Seams::Passed, Refinement, NotAffine> Seams::pass(const Node& seam, const Index& index,
                                                               std::span<const Dim> dims) const {
  const Node& first = graph_[seam.operands[0]];
  if (seam.kind == NodeKind::reshape) {
    auto passed = through_reshape(index, seam.shape, first.shape, strides_in_memory(first), dims);
    if (auto* inside = std::get_if<Index>(&passed))
      return Passed{seam.operands[0], std::move(*inside)};
    if (const auto* wanted = std::get_if<Refinement>(&passed)) return *wanted;
    return NotAffine{};
  }
  const std::int64_t boundary = first.shape[seam.axis].length();
  const auto side = side_of(index[seam.axis], boundary, dims);
  if (const auto* wanted = std::get_if<Refinement>(&side)) return *wanted;
  if (std::holds_alternative<NotAffine>(side)) return NotAffine{};
  Passed passed{seam.operands[std::get<int>(side)], index};
  passed.index[seam.axis].constant -= std::get<int>(side) * boundary;
  return passed;
}

/// Those of an input, or of a view of one with constant strides. Any other node has none.
InlineVector<Quantity, kMaxRank> Seams::strides_in_memory(const Node& node) const {
  if (node.kind == NodeKind::input) return arrays_[node.immediate].strides;
  if (node.kind != NodeKind::view) return {};
  const auto source = strides_in_memory(graph_[node.operands[0]]);
  if (source.empty() || !std::ranges::all_of(source, &Quantity::is_constant)) return {};
  const ViewMap& view = graph_.views[node.immediate];
  InlineVector<Quantity, kMaxRank> strides(node.shape.size());
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    for (const auto [own, step] : view[axis].terms())
      strides[own].constant += source[axis].constant * step;
  }
  return strides;
}

}  // namespace kiln::ir
