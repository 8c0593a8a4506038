#include <algorithm>
#include <bit>
#include <limits>

#include "ir/fuse/fuser.hpp"

namespace kiln::ir {
namespace {

/// From the type that a reduction accumulates in to the node's own.
TermId finished(TermBuilder& terms, TermId total, Type type) {
  if (type != Type::boolean) return terms.promote(total, type);
  return terms.map(Op::not_equal, type, {total, terms.constant(Type::i32, 0)});
}

}  // namespace

std::optional<TermId> Fuser::expand_reduce(const Visit& visit) {
  const Node& node = graph_[visit.node];
  const bool resumed = !visit.sides.empty();
  if (!resumed && !fuses(visit)) return load(visit.node, indices_[visit.index]);
  if (fusion_.traits[visit.node].pieces > 0) {
    return finished(terms_, combine_partials(visit.node, indices_[visit.index]), node.type);
  }

  const std::vector<Box>& cover = cover_of(visit.node);
  std::vector<TermId> parts;
  for (std::size_t box = 0; box < cover.size(); ++box) {
    Index index = indices_[visit.index];
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (reduces_axis(node, axis)) index[axis] = {};
    }
    const DimSet free = dims_of(index);
    stack_.back().box = box;
    stack_.back().sides = bind(cover[box], index, false);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (reduces_axis(node, axis)) reduced_along_[axis] |= index[axis].dims();
    }
    const Content content = finds_position(node.reduction) ? Content::positions : Content::partials;
    const std::optional<TermId> part =
        reduce_box(visit.node, content, index, dims_of(index) - free);
    if (!part) return std::nullopt;
    parts.push_back(*part);
  }
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {  // As a tree.
    parts.push_back(terms_.combine(node.reduction, parts[at], parts[at + 1]));
  }
  return finished(terms_, parts.back(), node.type);
}

/// Whether the reduction is computed in this stage, inside the parallel loops that it depends on.
bool Fuser::fuses(const Visit& visit) {
  const Index& index = indices_[visit.index];
  const DimSet free = dims_of(index);
  const DimSet parallel = stage_.parallel & free;
  const double work = nominal_size(graph_[graph_[visit.node].operands[0]].shape);
  if (!visit.is_goal) {
    if (std::ranges::any_of(index, &Affine::has_terms)) return false;
    if (reductions_ >= kMostReductions || stage_.dims.size() > kMaxDims / 2) return false;
    if (fusion_.traits[visit.node].pieces > 0 && !visit.loops.within(free)) return false;
    // A small side computation is not worth bending the stage's loops around.
    const bool bends = parallel != stage_.parallel;
    if (bends && (4 * work <= work_ || !leaves_enough_tasks(parallel))) return false;
  }
  stage_.parallel = parallel;
  ++reductions_;
  return true;
}

/// The node's reduction of its operand at `index`, over the dims in `bound`.
std::optional<TermId> Fuser::reduce_box(NodeId id, Content content, const Index& index,
                                        DimSet bound) {
  const Node& node = graph_[id];
  const Node& source = graph_[node.operands[0]];
  const DimSet loops = dims_of(index);
  const Type type = accumulator_type(graph_, node);
  const IndexId where = intern(index);

  // A product with other uses is never fused: passes that rounded it differently would disagree.
  const bool fuses_product = node.reduction == Reduction::sum && is_float(type) &&
                             source.kind == NodeKind::map && source.op == Op::multiply &&
                             fusion_.traits[node.operands[0]].uses == 1;
  InlineVector<TermId, 3> operands;
  for (const NodeId factor : fuses_product ? source.operands : node.operands) {
    const std::optional<TermId> term = operand(factor, where, loops);
    if (!term) return std::nullopt;
    operands.push_back(terms_.promote(*term, type));
  }
  if (content != Content::positions) {
    const int later = fusion_.traits[id].pieces > 0
                          ? kPiecesDepth
                          : static_cast<int>(std::bit_width(cover_of(id).size() - 1));
    return terms_.reduce(without_position(node.reduction), operands, bound, loops - bound,
                         kMaxSumDepth - later);
  }

  Affine position;
  Quantity stride{1};
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (!reduces_axis(node, axis)) continue;
    position.add(index[axis], stride);
    stride = fusion_.quantities.product(stride, fusion_.quantities.extent(source.shape[axis]));
  }
  operands.push_back(terms_.index(position, position_type(graph_, node)));
  return terms_.reduce(node.reduction, operands, bound, loops - bound);
}

TermId Fuser::combine_partials(NodeId id, const Index& index) {
  const Node& node = graph_[id];
  const DimSet free = dims_of(index);
  const int pieces = fusion_.traits[id].pieces;
  const DimSet bound = pieces > 1 ? DimSet{dim_of(pieces, free)} : DimSet{};
  const auto piece_of = [&](Content content) {
    const BufferId temporary = fusion_.storage.temporary(id, content);
    const Buffer& buffer = fusion_.storage.buffers[temporary];
    Affine address = address_of(buffer, index);
    for (const DimId piece : bound) address.add(piece, buffer.piece_stride);
    return terms_.load(temporary, buffer, address);
  };
  const TermId partial = piece_of(Content::partials);
  const TermId total =
      terms_.reduce(without_position(node.reduction), {partial}, bound, free, kPiecesDepth);
  if (!finds_position(node.reduction)) return total;

  // The least position among the pieces that hold the extreme, or a NaN.
  const Type type = position_type(graph_, node);
  const TermId wins = terms_.map(Op::bitwise_or, Type::boolean,
                                 {terms_.map(Op::equal, Type::boolean, {partial, total}),
                                  terms_.map(Op::not_equal, Type::boolean, {partial, partial})});
  const TermId never = terms_.constant(type, type == Type::i32 ? INT32_MAX : INT64_MAX);
  const TermId position = terms_.map(Op::where, type, {wins, piece_of(Content::positions), never});
  return terms_.reduce(Reduction::min, {position}, bound, free);
}

std::vector<Box>& Fuser::cover_of(NodeId id) {
  std::vector<Box>& cover = fusion_.covers[id];
  const Node& node = graph_[id];
  if (cover.empty()) {
    cover.push_back(
        Box::of(graph_[node.operands[0]].shape, static_cast<std::uint64_t>(node.immediate)));
  }
  return cover;
}

}  // namespace kiln::ir
