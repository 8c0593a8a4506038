#include "ir/fuse/fuser.hpp"

#include <algorithm>
#include <utility>

#include "ir/plan/costs.hpp"

namespace kiln::ir {
namespace {

/// A store rounds or truncates anyway, so a cast that does only that is left to it.
TermId without_final_cast(const TermBuilder& terms, TermId value, Type element) {
  const Term& term = terms[value];
  if (term.kind != TermKind::map || term.op != Op::cast || term.type != element) return value;
  const Type from = compute_type(term.operand_type);
  const bool rounds = from == Type::f32 && compute_type(element) == Type::f32;
  const bool truncates =
      is_integer(from) && is_integer(element) && size_of(from) <= 4 && size_of(element) <= 4;
  return rounds || truncates ? term.operands[0] : value;
}

}  // namespace

Fusion::Fusion(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy,
               Quantities& quantities)
    : graph(graph),
      accuracy(accuracy),
      quantities(quantities),
      traits(survey(graph, strides)),
      storage(graph, strides, traits, quantities),
      history(graph.nodes.size()) {
  for (const Input& input : graph.inputs) {
    largest_array = std::max(largest_array, nominal_size(input.shape));
  }
  for (const NodeId result : graph.results) {
    largest_array = std::max(largest_array, nominal_size(graph[result].shape));
  }
}

Fuser::Fuser(Fusion& fusion, const Goal& first)
    : fusion_(fusion), graph_(fusion.graph), work_(fusion.traits[first.node].work) {
  stage_.parallel = domain_of(first).dims;
}

bool Fuser::admits(const Goal& goal) {
  if (reductions_ >= kMostReductions) return false;
  const auto reads_it = [&](const Term& term) { return term.buffer == goal.buffer; };
  const bool is_temporary = fusion_.storage.buffers[goal.buffer].role == Buffer::Role::temporary;
  if (is_temporary && std::ranges::any_of(stage_.terms, reads_it)) return false;

  // Only a goal that brings no new loop has anything to share.
  DimSet taken;
  for (const Box::Side& side : goal.box.sides) {
    DimId dim = 0;
    while (dim < std::ssize(stage_.dims) &&
           (taken.has(dim) || stage_.dims[dim].extent != side.extent)) {
      ++dim;
    }
    if (dim == std::ssize(stage_.dims)) return false;
    taken |= {dim};
  }

  const Domain domain = domain_of(goal);
  const Traits& traits = fusion_.traits[goal.node];
  const DimSet parallel = stage_.parallel & domain.dims;
  const bool shares_an_input = (traits.inputs & inputs_) != 0;
  if (goal.content != Content::value) {
    const bool alike = stage_.pieces == traits.pieces && stage_.crossed == domain.reduced;
    if (stage_.pieces > 0 ? !alike : !shares_an_input) return false;
    if (!parallel.meets(domain.reduced)) return false;
    const bool needs_registers = finds_position(graph_[goal.node].reduction);
    if (needs_registers && !(domain.dims - domain.reduced).within(parallel)) return false;
  }
  if (!must_stay_parallel_.empty() && domain.dims != stage_.stores[0].dims) return false;
  if (domain.dims == stage_.stores[0].dims) return true;
  return shares_an_input && !parallel.empty() &&
         (parallel == stage_.parallel || leaves_enough_tasks(parallel));
}

bool Fuser::add(Goal& goal) {
  goal_ = &goal;
  goal_was_split_ = false;
  domain_ = domain_of(goal);
  ++fusion_.attempts;
  const auto before = std::tuple(stage_.crossed, stage_.pieces, must_stay_parallel_);
  stage_.parallel &= domain_.dims;

  const Node& node = graph_[goal.node];
  Index index = domain_.index;
  std::optional<TermId> value;
  if (goal.content == Content::value) {
    const bool is_temporary = fusion_.storage.buffers[goal.buffer].role == Buffer::Role::temporary;
    value = run({goal.node, intern(index), domain_.dims, is_temporary});
  } else {
    stage_.crossed = domain_.reduced;
    stage_.pieces = fusion_.traits[goal.node].pieces;
    // A position cannot accumulate in memory, so the loops of its results stay outside.
    if (finds_position(node.reduction)) must_stay_parallel_ = domain_.dims - domain_.reduced;
    while (!goal_was_split_ &&
           !(value = reduce_box(goal.node, goal.content, index, domain_.reduced))) {
      const Visit wanted = stack_.back();
      run(wanted);
    }
  }
  if (!value) {
    std::tie(stage_.crossed, stage_.pieces, must_stay_parallel_) = before;
    return false;
  }

  const Buffer& buffer = fusion_.storage.buffers[goal.buffer];
  Store store{.value = without_final_cast(terms_, *value, buffer.element),
              .buffer = goal.buffer,
              .address = address_of(buffer, index),
              .dims = domain_.dims,
              .combines = domain_.reduced,
              .reduction = goal.content == Content::partials ? without_position(node.reduction)
                                                             : node.reduction};
  store.address.add(Affine::kPiece, buffer.piece_stride);
  stage_.stores.push_back(std::move(store));
  inputs_ |= fusion_.traits[goal.node].inputs;
  fusion_.storage.claim(goal);
  return true;
}

Fuser::Domain Fuser::domain_of(const Goal& goal) {
  Domain domain;
  domain.index.resize(goal.box.origin.size());
  domain.sides = bind(goal.box, domain.index, std::ssize(goal.box.sides) > stage_.parallel.count());
  for (std::size_t side = 0; side < domain.sides.size(); ++side) {
    domain.dims |= {domain.sides[side]};
    if (goal.content != Content::value &&
        reduces_axis(graph_[goal.node], goal.box.sides[side].axis)) {
      domain.reduced |= {domain.sides[side]};
    }
  }
  return domain;
}

std::vector<DimId> Fuser::bind(const Box& box, Index& index, bool follows_reductions) {
  DimSet taken = dims_of(index);
  std::vector<DimId> dims;
  dims.reserve(box.sides.size());
  for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis].constant += box.origin[axis];
  for (const Box::Side& side : box.sides) {
    dims.push_back(dim_of(side.extent, taken, follows_reductions ? side.axis : -1));
    taken |= {dims.back()};
    index[side.axis].add(dims.back(), {side.step});
  }
  return dims;
}

DimId Fuser::dim_of(Extent extent, DimSet taken, int axis) {
  const auto count = static_cast<DimId>(stage_.dims.size());
  DimId first = kNoDim;
  for (DimId dim = 0; dim < count; ++dim) {
    if (stage_.dims[dim].extent != extent || taken.has(dim)) continue;
    if (axis < 0 || reduced_along_[axis].has(dim)) return dim;
    if (first == kNoDim) first = dim;
  }
  if (first != kNoDim) return first;
  if (count == kMaxDims) {
    throw Error(Error::Kind::limit, "the kernel's reshapes need more than 64 nested loops");
  }
  stage_.dims.push_back({.extent = extent, .length = fusion_.quantities.extent(extent)});
  return count;
}

bool Fuser::leaves_enough_tasks(DimSet parallel) const {
  constexpr double kEnoughRows = 8;
  constexpr double kWorkForOneThread = 1 << 17;
  if (stage_.pieces > 0 && !parallel.meets(stage_.crossed)) return false;
  if (!must_stay_parallel_.within(parallel)) return false;
  // The survey splits a reduction with so few rows, unless they fit in the cache.
  const double rows = stage_.nominal_size(parallel);
  return rows >= kEnoughRows || work_ <= rows * kWorkForOneThread;
}

/// Has an earlier stage store the costly terms that every turn of an outer loop would repeat.
void Fuser::store_broadcast_work() {
  constexpr int kWorthAStage = 8;
  std::vector<int> cost(stage_.terms.size());
  std::vector<const Expansion*> origin(stage_.terms.size());
  for (const Expansion& expansion : expansions_) {
    const bool is_map = expansion.term >= 0 && graph_[expansion.node].kind == NodeKind::map;
    if (is_map && origin[expansion.term] == nullptr) origin[expansion.term] = &expansion;
  }
  for (TermId id = 0; id < std::ssize(cost); ++id) {
    const Term& term = stage_.terms[id];
    cost[id] = term.kind == TermKind::map ? cost_of(term) : 0;
    for (const TermId operand : term.operands) {
      if (stage_.terms[operand].free == term.free) cost[id] += cost[operand];
    }
    cost[id] = std::min(cost[id], kWorthAStage);
  }

  std::vector<std::pair<TermId, TermId>> replacements;
  TermWalker(stage_.terms).walk(stored_terms(stage_), [&](TermId id) {
    if (cost[id] < kWorthAStage || origin[id] == nullptr) return true;
    const DimSet free = stage_.terms[id].free;
    const DimId last = stage_.innermost(free);
    DimSet repeats;
    for (const DimId dim : stage_.order) {
      if (last == kNoDim || dim == last) break;
      if (stage_.parallel.has(dim) && !free.has(dim)) repeats |= {dim};
    }
    const auto [node, index, term] = *origin[id];
    if (stage_.nominal_size(repeats) < 4 || dims_of(indices_[index]) != free ||
        nominal_size(graph_[node].shape) > 2 * stage_.nominal_size(free) ||
        std::ranges::any_of(indices_[index], &Affine::has_terms)) {
      return true;
    }
    replacements.emplace_back(id, load(node, indices_[index]));
    return false;
  });
  for (const auto& [id, replacement] : replacements) stage_.terms[id] = stage_.terms[replacement];
}

Stage Fuser::finish() && {
  order_dims(stage_, fusion_.storage.buffers);
  store_broadcast_work();
  drop_unused_terms(stage_);
  DimSet used;
  for (const Store& store : stage_.stores) used |= store.dims;
  for (const Term& term : stage_.terms) {
    used |= term.bound;
    if (term.kind == TermKind::load) fusion_.storage.demand(term.buffer);
  }
  std::erase_if(stage_.order, [&](DimId dim) { return !used.has(dim); });
  ++fusion_.stages;
  return std::move(stage_);
}

}  // namespace kiln::ir
