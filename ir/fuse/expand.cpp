#include <algorithm>
#include <bit>
#include <utility>

#include "ir/fuse/facts.hpp"
#include "ir/fuse/fuser.hpp"

namespace kiln::ir {
namespace {

bool is_cheap(const Node& node) { return node.operands.empty() || node.kind == NodeKind::view; }

/// The strides of a node that is an input, or a view of one with constant strides. Else none.
InlineVector<Quantity, kMaxRank> strides_in_memory(const Fusion& fusion, const Node& node) {
  if (node.kind == NodeKind::input) return fusion.storage.buffers[node.immediate].strides;
  if (node.kind != NodeKind::view) return {};
  const auto source = strides_in_memory(fusion, fusion.graph[node.operands[0]]);
  if (source.empty() || !std::ranges::all_of(source, &Quantity::is_constant)) return {};
  const ViewMap& view = fusion.graph.views[node.immediate];
  InlineVector<Quantity, kMaxRank> strides(node.shape.size());
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    if (view[axis].axis >= 0) strides[view[axis].axis] = {source[axis].constant * view[axis].step};
  }
  return strides;
}

}  // namespace

std::optional<TermId> Fuser::run(const Visit& goal) {
  stack_.assign(1, goal);
  while (!goal_was_split_) {
    const Visit visit = stack_.back();
    const std::optional<TermId> term = expand(visit);
    if (!term) continue;
    if (!visit.is_goal) term_of(visit.node, visit.index) = *term;
    stack_.pop_back();
    if (stack_.empty()) return term;
  }
  return std::nullopt;
}

std::optional<TermId> Fuser::operand(NodeId node, IndexId index, DimSet loops) {
  const TermId known = term_of(node, index);
  if (known >= 0) return known;
  if (recomputes_too_often(node)) fusion_.history[node].stored = true;
  stack_.push_back({node, index, loops});
  return std::nullopt;
}

/// Without a bound, a chain of stencils would grow exponentially, and one of stages quadratically.
bool Fuser::recomputes_too_often(NodeId id) {
  const Node& node = graph_[id];
  if (is_cheap(node) || fusion_.traits[id].uses < 2) return false;
  Fusion::History& history = fusion_.history[id];
  if (std::exchange(history.attempt, fusion_.attempts) != fusion_.attempts) history.indices = 0;
  if (std::exchange(history.stage, fusion_.stages) != fusion_.stages) ++history.stages;
  const bool is_broadcast_product = nominal_size(node.shape) > fusion_.largest_array;
  if (fusion_.traits[id].checkpoint && !is_broadcast_product) return true;
  return std::max(++history.indices, history.stages) > (is_broadcast_product ? 64 : 4);
}

std::optional<TermId> Fuser::expand(const Visit& visit) {
  const Node& node = graph_[visit.node];
  const Index& index = indices_[visit.index];
  if (fusion_.history[visit.node].stored && !visit.is_goal) return load(visit.node, index);
  switch (node.kind) {
    case NodeKind::input: {
      const auto id = static_cast<BufferId>(node.immediate);
      const Buffer& buffer = fusion_.storage.buffers[id];
      return terms_.load(id, buffer, address_of(buffer, index));
    }
    case NodeKind::constant:
      return terms_.constant(node.type, node.immediate);
    case NodeKind::iota:
      return terms_.index(index[0], node.type);
    case NodeKind::view:
      return operand(node.operands[0], intern(through_view(index, graph_.views[node.immediate])),
                     visit.loops);
    case NodeKind::map:
      return expand_map(visit);
    case NodeKind::reshape:
      return expand_reshape(visit);
    case NodeKind::concat:
      return expand_concat(visit);
    case NodeKind::gather:
      return expand_gather(visit);
    case NodeKind::reduce:
      return expand_reduce(visit);
  }
  internal_error("unknown kind of node");
}

std::optional<TermId> Fuser::expand_map(const Visit& visit) {
  const Node& node = graph_[visit.node];
  Term term{.kind = TermKind::map, .type = node.type, .op = node.op};
  for (const NodeId id : node.operands) {
    const std::optional<TermId> known = operand(id, visit.index, visit.loops);
    if (!known) return std::nullopt;
    term.operands.push_back(*known);
  }
  if (node.op == Op::stop_gradient) return term.operands[0];
  if (node.op == Op::promote) return terms_.promote(term.operands[0], node.type);
  term.operand_type = graph_[node.operands.back()].type;
  if (node.op != Op::bitcast) term.operand_type = compute_type(term.operand_type);
  if (node.op != Op::bitcast && node.op != Op::cast) term.type = compute_type(term.type);
  if (subtracts_own_maximum(graph_, node)) term.range.high = 0;
  if (fusion_.accuracy == Accuracy::precise || term.type != Type::f32 ||
      term.operands.size() != 2) {
    return terms_.add(std::move(term));
  }

  // The graph alone decides on these liberties, so that every pass takes the same ones.
  const auto is_lone_product = [&](int at) {
    const Node& source = graph_[node.operands[at]];
    const Term& product = terms_[term.operands[at]];
    return source.kind == NodeKind::map && source.op == Op::multiply &&
           fusion_.traits[node.operands[at]].uses == 1 && product.kind == TermKind::map &&
           product.op == Op::multiply;
  };
  for (int at = 0; at < 2 && node.op == Op::add; ++at) {
    if (!is_lone_product(at)) continue;
    const auto factors = terms_[term.operands[at]].operands;
    return terms_.map(Op::fma, term.type, {factors[0], factors[1], term.operands[1 - at]});
  }
  const Node& divisor = graph_[node.operands[1]];
  const bool is_reused =
      divisor.kind == NodeKind::constant ||
      (divisor.kind == NodeKind::view &&
       nominal_size(graph_[divisor.operands[0]].shape) < nominal_size(divisor.shape));
  if (node.op == Op::divide && is_reused) {
    const TermId one = terms_.constant(term.type, std::bit_cast<std::int64_t>(1.0));
    const TermId inverse = terms_.map(Op::divide, term.type, {one, term.operands[1]});
    return terms_.map(Op::multiply, term.type, {term.operands[0], inverse});
  }
  return terms_.add(std::move(term));
}

std::optional<TermId> Fuser::expand_reshape(const Visit& visit) {
  const Node& node = graph_[visit.node];
  const NodeId source = node.operands[0];
  auto passed = through_reshape(indices_[visit.index], node.shape, graph_[source].shape,
                                strides_in_memory(fusion_, graph_[source]), stage_.dims);
  if (auto* index = std::get_if<Index>(&passed)) {
    return operand(source, intern(std::move(*index)), visit.loops);
  }
  if (const auto* split = std::get_if<Refinement>(&passed);
      split != nullptr && request_split(*split)) {
    return std::nullopt;
  }
  // The operand is stored in C order, and so can be read in the new shape.
  if (!is_cheap(graph_[source])) fusion_.history[source].stored = true;
  const BufferId packed = fusion_.storage.temporary(source, Content::value);
  const Buffer& buffer = fusion_.storage.buffers[packed];
  Affine address;
  Quantity stride{size_of(buffer.element)};
  for (std::size_t axis = node.shape.size(); axis-- > 0;) {
    address.add(indices_[visit.index][axis], stride);
    stride = fusion_.quantities.product(stride, fusion_.quantities.extent(node.shape[axis]));
  }
  return terms_.load(packed, buffer, address);
}

std::optional<TermId> Fuser::expand_concat(const Visit& visit) {
  const Node& node = graph_[visit.node];
  Index index = indices_[visit.index];
  const std::int64_t boundary = graph_[node.operands[0]].shape[node.axis].length();
  const auto side = side_of(index[node.axis], boundary, stage_.dims);
  if (const int* which = std::get_if<int>(&side)) {
    index[node.axis].constant -= *which * boundary;
    return operand(node.operands[*which], intern(std::move(index)), visit.loops);
  }
  if (const auto* split = std::get_if<Refinement>(&side);
      split != nullptr && request_split(*split)) {
    return std::nullopt;
  }
  return load(visit.node, index);
}

std::optional<TermId> Fuser::expand_gather(const Visit& visit) {
  const Node& node = graph_[visit.node];
  const std::optional<TermId> wanted = operand(node.operands[1], visit.index, visit.loops);
  if (!wanted) return std::nullopt;

  const Extent extent = graph_[node.operands[0]].shape[node.axis];
  const Type given = terms_[*wanted].type;
  const bool narrow = size_of(given) <= 4 && !extent.is_symbolic() && extent.length() <= INT32_MAX;
  const Type type = narrow ? Type::i32 : Type::i64;
  Affine length;
  length.add(Affine::kOne, fusion_.quantities.extent(extent));
  const TermId check =
      terms_.add({.kind = TermKind::check,
                  .type = type,
                  .operand_type = given,
                  .operands = {given == type ? *wanted : terms_.map(Op::cast, type, {*wanted}),
                               terms_.index(length, type)}});

  Index index = indices_[visit.index];
  index[node.axis] = {};
  index[node.axis].add(Affine::kFirstTerm + check, {1});
  const std::optional<TermId> value =
      operand(node.operands[0], intern(std::move(index)), visit.loops);
  if (!value) return std::nullopt;
  return terms_.add(
      {.kind = TermKind::checked, .type = terms_[*value].type, .operands = {*value, check}});
}

/// Splits the loop in the reduction or goal that owns it, and goes back there. Returns false if
/// that may not be done, so that the node which asks is stored instead.
bool Fuser::request_split(const Refinement& split) {
  constexpr std::size_t kMostBoxes = 8;
  constexpr std::size_t kMostGoals = 1024;
  const bool is_cut = split.kind == Refinement::Kind::cut;
  for (std::size_t at = stack_.size(); at-- > 0;) {
    Visit& owner = stack_[at];
    const auto side = std::ranges::find(owner.sides, split.dim) - owner.sides.begin();
    if (side == std::ssize(owner.sides)) continue;
    std::vector<Box>& cover = cover_of(owner.node);
    const bool may_cut = cover.size() < kMostBoxes && !finds_position(graph_[owner.node].reduction);
    if ((is_cut && !may_cut) || stage_.dims.size() > kMaxDims / 2) return false;
    if (auto rest = cover[owner.box].split(side, split)) {
      cover.insert(cover.begin() + static_cast<std::ptrdiff_t>(owner.box) + 1, std::move(*rest));
    }
    stack_.resize(at + 1);
    return true;
  }

  std::vector<Goal>& goals = fusion_.storage.goals;
  const bool must_cut = stack_.back().is_goal;
  if (is_cut && !must_cut && (domain_.reduced.has(split.dim) || goals.size() > kMostGoals)) {
    return false;
  }
  const auto side = std::ranges::find(domain_.sides, split.dim) - domain_.sides.begin();
  if (auto rest = goal_->box.split(side, split)) {
    goals.push_back({goal_->node, goal_->content, goal_->buffer, std::move(*rest)});
  }
  goal_was_split_ = true;
  return true;
}

TermId Fuser::load(NodeId id, const Index& index) {
  if (!is_cheap(graph_[id])) fusion_.history[id].stored = true;
  const BufferId temporary = fusion_.storage.temporary(id, Content::value);
  const Buffer& buffer = fusion_.storage.buffers[temporary];
  return terms_.load(temporary, buffer, address_of(buffer, index));
}

TermId& Fuser::term_of(NodeId node, IndexId index) {
  const auto fresh = static_cast<std::int32_t>(expansions_.size());
  const std::int32_t at = known_expansions_.intern(mix(mix(1, node), index), fresh, [&](int other) {
    return expansions_[other].node == node && expansions_[other].index == index;
  });
  if (at == fresh) expansions_.push_back({node, index, -1});
  return expansions_[at].term;
}

Fuser::IndexId Fuser::intern(Index index) {
  std::uint64_t hash = 0;
  for (const Affine& position : index) hash = mix(hash, position.hash());
  const auto fresh = static_cast<IndexId>(indices_.size());
  const IndexId id =
      known_indices_.intern(hash, fresh, [&](IndexId other) { return indices_[other] == index; });
  if (id == fresh) indices_.push_back(std::move(index));
  return id;
}

}  // namespace kiln::ir
