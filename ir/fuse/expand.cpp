#include "ir/fuse/expand.hpp"

#include <bit>
#include <utility>

#include "ir/fuse/facts.hpp"
#include "ir/fuse/pads.hpp"
#include "ir/fuse/wide_loads.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

/// Makes the term of each of one stage's demands.
class Expander {
 public:
  Expander(const Sketch& sketch, Accuracy accuracy, Quantities& quantities,
           std::vector<TermId>& term_of, Stage& stage)
      : sketch_(sketch),
        graph_(sketch.graph),
        accuracy_(accuracy),
        quantities_(quantities),
        term_of_(term_of),
        dims_(stage.dims),
        terms_(stage) {}

  Store store_for(const Write& write) {
    const Demand& demand = sketch_.demands[write.value];
    const Node& node = graph_[demand.node];
    Store store{.buffer = write.buffer,
                .address = write.address,
                .dims = write.dims,
                .combines = write.combines};
    if (write.content == Content::value) {
      store.value = as_stored(expand(write.value), sketch_.buffers[write.buffer].element);
      if (write.scatter >= 0) store.value = placed(write, store.value);
      return store;
    }
    for (const DemandId operand : demand.parts[0].operands) expand(operand);
    store.reduction =
        write.content == Content::positions ? node.reduction : without_position(node.reduction);
    store.value = reduce(node, store.reduction, demand.parts[0], kMaxSumDepth - kPiecesDepth);
    return store;
  }

 private:
  /// Operands first and in order, without recursion.
  TermId expand(DemandId root) {
    for (std::vector<DemandId> stack = {root}; !stack.empty();) {
      const DemandId id = stack.back();
      if (const DemandId missing = first_missing(sketch_.demands[id]); missing >= 0) {
        stack.push_back(missing);
        continue;
      }
      if (term_of_[id] < 0) term_of_[id] = make(sketch_.demands[id]);
      stack.pop_back();
    }
    return term_of_[root];
  }

  [[nodiscard]] DemandId first_missing(const Demand& demand) const {
    for (const Demand::Part& part : demand.parts) {
      for (const DemandId operand : part.operands) {
        if (term_of_[operand] < 0) return operand;
      }
    }
    return -1;
  }

  TermId make(const Demand& demand) {
    const Node& node = graph_[demand.node];
    if (demand.source == Demand::Source::partials)
      return finished(combine_partials(demand), node.type);
    if (demand.source == Demand::Source::fold)
      return Pad(graph_, node).fold(index_at(demand.index)[0], dims_, terms_);
    if (demand.source == Demand::Source::temporary) {
      const TermId value = load(demand.buffer, demand.index, {}, sketch_.traits[demand.node].range);
      return is_integer(node.type) ? terms_.cast(value, node.type) : value;
    }
    switch (node.kind) {
      case NodeKind::input:
        return load(static_cast<BufferId>(node.immediate), demand.index);
      case NodeKind::constant:
        return terms_.constant(node.type, node.immediate);
      case NodeKind::iota:
        return terms_.index(index_at(demand.index)[0], node.type);
      case NodeKind::map:
        return map(node, demand.parts[0]);
      case NodeKind::gather: {
        const TermId value = term_of_[demand.parts[0].operands[1]];
        if (takes_last(demand.look_up)) return value;
        return terms_.add({.kind = TermKind::checked,
                           .type = terms_[value].type,
                           .operands = {value, check(demand.look_up)}});
      }
      case NodeKind::reduce:
        return finished(reduce_boxes(node, demand), node.type);
      case NodeKind::scan:
        return scan(node, demand);
      case NodeKind::pad:
        if (demand.look_up >= 0) return pad_element(node, demand);
        break;
      case NodeKind::view:
      case NodeKind::reshape:
      case NodeKind::concat:
      case NodeKind::scatter:
      case NodeKind::sort:
      case NodeKind::splice:
        break;
    }
    return term_of_[demand.parts[0].operands[0]];
  }

  TermId pad_element(const Node& node, const Demand& demand) {
    const auto& operands = demand.parts[0].operands;
    if (node.mode != PadMode::constant) return term_of_[operands[1]];
    const TermId is_inside =
        Pad(graph_, node).is_inside(index_at(demand.index)[node.axis], dims_, terms_);
    return terms_.map(Op::where, compute_type(node.type),
                      {is_inside, term_of_[operands[1]], term_of_[operands[2]]});
  }

  TermId scan(const Node& node, const Demand& demand) {
    const DimSet along = sketch_.indices[demand.index][node.axis].dims();
    Term term{.kind = TermKind::scan,
              .type = compute_type(node.type),
              .reduction = node.reduction,
              .immediate = node.immediate,
              .along = *along,
              .free = along};
    for (const DemandId operand : demand.parts[0].operands)
      term.operands.push_back(term_of_[operand]);
    return terms_.add(std::move(term));
  }

  TermId placed(const Write& write, TermId value) {
    const Node& node = graph_[write.scatter];
    const Buffer& buffer = sketch_.buffers[write.buffer];
    const Type type = compute_type(buffer.element);
    expand(sketch_.look_ups[write.look_up].indices);
    if (is_integer(type)) value = terms_.cast(value, type);
    // With all the store's dims it is never kept, which would part the value from its place.
    Term term{.kind = TermKind::placed,
              .type = type,
              .op = node.op,
              .operands = {value, check(write.look_up)},
              .free = write.dims};
    term.affine.add(Affine::kOne, buffer.strides[node.axis]);
    return terms_.add(std::move(term));
  }

  // Addresses

  /// Whether it is of the last element along a symbolic axis, whose place the host knows.
  [[nodiscard]] bool takes_last(int look_up) const {
    const LookUp& own = sketch_.look_ups[look_up];
    const Term& index = terms_[term_of_[own.indices]];
    return own.extent.is_symbolic() && index.kind == TermKind::constant && is_signed(index.type) &&
           index.immediate == -1;
  }

  /// With the term of each look-up in place of its number.
  Index index_at(IndexId id) {
    Index index = sketch_.indices[id];
    for (Affine& position : index) {
      if (!position.has_terms()) continue;
      for (Affine::Part part : std::exchange(position.parts, {})) {
        const int look_up = part.variable - Affine::kFirstTerm;
        if (part.is_term() && takes_last(look_up)) {
          const Quantity length = quantities_.extent(sketch_.look_ups[look_up].extent);
          part = {Affine::kOne, quantities_.sum(length, {-1}).formula, part.coefficient};
        } else if (part.is_term()) {
          part.variable = Affine::kFirstTerm + check(look_up);
        }
        position.add(part);
      }
    }
    return index;
  }

  TermId check(int look_up) {
    const auto& [indices, extent, dims] = sketch_.look_ups[look_up];
    const TermId wanted = term_of_[indices];
    const Type given = terms_[wanted].type;
    const bool narrow =
        size_of(given) <= 4 && !extent.is_symbolic() && extent.length() <= INT32_MAX;
    const Type type = narrow ? Type::i32 : Type::i64;
    Affine length;
    length.add(Affine::kOne, quantities_.extent(extent));
    return terms_.add({.kind = TermKind::check,
                       .type = type,
                       .operand_type = given,
                       .operands = {terms_.cast(wanted, type), terms_.index(length, type)}});
  }

  TermId load(BufferId id, IndexId index, DimSet pieces = {}, const math::Range& range = {}) {
    const Buffer& buffer = sketch_.buffers[id];
    Affine address;
    for (std::size_t axis = 0; Affine position : index_at(index)) {
      const Quantity stride = buffer.strides[axis++];
      // A part has room for one formula, so the host multiplies those of an offset and a stride.
      while (!position.parts.empty() && position.parts[0].formula >= 0) {
        const Quantity offset = stride_of(position.parts[0], quantities_);
        address.add(Affine::kOne, quantities_.product(offset, stride));
        position.parts.erase(position.parts.begin());
      }
      address.add(position, stride);
    }
    for (const DimId piece : pieces) address.add(piece, buffer.piece_stride);
    return terms_.load(id, buffer, with_one_step_each(address), range);
  }

  /// Along a diagonal a dim steps by several strides, and the host sums those that are dynamic.
  Affine with_one_step_each(const Affine& address) {
    Affine joined{address.constant};
    for (const Affine::Part& part : address.parts) {
      if (!part.is_dim() || !joined.dims().has(part.variable)) {
        joined.add(part);
        continue;
      }
      const Quantity step = quantities_.sum(stride_of(joined.along(part.variable), quantities_),
                                            stride_of(part, quantities_));
      joined.remove(part.variable);
      joined.add(part.variable, step);
    }
    return joined;
  }

  /// A store rounds or truncates anyway, so a cast that does only that is left to it.
  TermId as_stored(TermId value, Type element) {
    if (is_integer(element)) value = terms_.cast(value, element);
    const Term& term = terms_[value];
    if (!term.is_map(Op::cast) || term.type != element) return value;
    const Type from = compute_type(term.operand_type);
    const bool rounds = from == Type::f32 && compute_type(element) == Type::f32;
    const bool truncates =
        is_integer(from) && is_integer(element) && size_of(from) <= 4 && size_of(element) <= 4;
    return rounds || truncates ? term.operands[0] : value;
  }

  // Maps

  TermId map(const Node& node, const Demand::Part& part) {
    Term term{.kind = TermKind::map, .type = node.type, .op = node.op};
    for (const DemandId operand : part.operands) term.operands.push_back(term_of_[operand]);
    if (node.op == Op::promote) return terms_.promote(term.operands[0], node.type);
    term.operand_type = graph_[node.operands.back()].type;
    if (node.op != Op::bitcast) term.operand_type = compute_type(term.operand_type);
    if (node.op != Op::bitcast && node.op != Op::cast) term.type = compute_type(term.type);
    if (sketch_.grain == Grain::cpu) {
      if (auto load = as_one_load(term, terms_, static_cast<int>(graph_.inputs.size())))
        return terms_.add(std::move(*load));
    }
    if (subtracts_own_maximum(graph_, node)) term.range.high = 0;
    if (accuracy_ == Accuracy::precise || term.type != Type::f32)
      return terms_.add(std::move(term));
    return with_liberties(node, std::move(term));
  }

  /// The faster tiers fuse a product into a sum, and multiply by the reciprocal of a repeated
  /// divisor. The graph alone decides on that, so every pass rounds alike.
  TermId with_liberties(const Node& node, Term term) {
    for (int at = 0; at < 2 && node.op == Op::add; ++at) {
      const Term& product = terms_[term.operands[at]];
      if (!is_lone_product(graph_, sketch_.traits, node.operands[at]) || product.op != Op::multiply)
        continue;
      const auto factors = product.operands;
      return terms_.map(Op::fma, term.type, {factors[0], factors[1], term.operands[1 - at]});
    }
    if (node.op == Op::divide && is_repeated(graph_, graph_[node.operands[1]])) {
      const TermId one = terms_.constant(term.type, std::bit_cast<std::int64_t>(1.0));
      const TermId inverse = terms_.map(Op::divide, term.type, {one, term.operands[1]});
      return terms_.map(Op::multiply, term.type, {term.operands[0], inverse});
    }
    return terms_.add(std::move(term));
  }

  // Reductions

  TermId reduce(const Node& node, Reduction reduction, const Demand::Part& part, int depth) {
    InlineVector<TermId, 3> operands;
    for (const DemandId operand : part.operands) {
      operands.push_back(terms_.promote(term_of_[operand], accumulator_type(graph_, node)));
    }
    if (finds_position(reduction)) {
      Index index = sketch_.indices[part.index];
      Shape shape = graph_[node.operands[0]].shape;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (contains(reduced_axes(node), axis)) continue;
        index[axis] = {};
        shape[axis] = 1;
      }
      operands.push_back(
          terms_.index(packed_position(index, shape, 1, quantities_), position_type(graph_, node)));
    }
    const DimSet free = sketch_.free_dims(sketch_.indices[part.index]) - part.bound;
    return terms_.reduce(reduction, operands, part.bound, free, depth);
  }

  /// A product in sequence gets the depth of a register tile, which some of its copies may be.
  [[nodiscard]] int depth_for(const Demand& demand) const {
    const Demand::Part& part = demand.parts[0];
    const bool is_product = sketch_.traits[demand.node].product == demand.node &&
                            part.operands.size() == 2 && sketch_.grain == Grain::cpu;
    return is_product && part.bound.meets(sketch_.stages[demand.stage].dims.in_sequence())
               ? kProductDepth
               : kMaxSumDepth;
  }

  TermId reduce_boxes(const Node& node, const Demand& demand) {
    const std::span<const Demand::Part> parts = demand.parts;
    const int depth = depth_for(demand) - static_cast<int>(std::bit_width(parts.size() - 1));
    std::vector<TermId> totals;
    totals.reserve(2 * parts.size());
    for (const Demand::Part& part : parts)
      totals.push_back(reduce(node, node.reduction, part, depth));
    for (std::size_t at = 0; at + 1 < totals.size(); at += 2) {  // As a tree.
      totals.push_back(terms_.combine(node.reduction, totals[at], totals[at + 1]));
    }
    return totals.back();
  }

  TermId combine_partials(const Demand& demand) {
    const Node& node = graph_[demand.node];
    const DimSet free = sketch_.free_dims(sketch_.indices[demand.index]);
    const TermId partial = load(demand.buffer, demand.index, demand.pieces);
    const TermId total = terms_.reduce(without_position(node.reduction), {partial}, demand.pieces,
                                       free, kPiecesDepth);
    if (!finds_position(node.reduction)) return total;

    // The least position among the pieces that hold the extreme, or a NaN.
    const Type type = position_type(graph_, node);
    const TermId wins = terms_.map(Op::bitwise_or, Type::boolean,
                                   {terms_.map(Op::equal, Type::boolean, {partial, total}),
                                    terms_.map(Op::not_equal, Type::boolean, {partial, partial})});
    const TermId never = terms_.constant(type, identity(Reduction::min, type));
    const TermId position = terms_.map(
        Op::where, type, {wins, load(demand.buffer + 1, demand.index, demand.pieces), never});
    return terms_.reduce(Reduction::min, {position}, demand.pieces, free);
  }

  /// From the type that a reduction accumulates in to the node's own.
  TermId finished(TermId total, Type type) {
    if (type != Type::boolean) return terms_.promote(total, type);
    return terms_.map(Op::not_equal, type, {total, terms_.constant(Type::u8, 0)});
  }

  const Sketch& sketch_;
  const Graph& graph_;
  Accuracy accuracy_;
  Quantities& quantities_;
  std::vector<TermId>& term_of_;  ///< For each demand.
  std::span<const Dim> dims_;
  TermBuilder terms_;
};

}  // namespace

std::vector<Stage> expand(const Sketch& sketch, std::span<const StageId> order, Accuracy accuracy,
                          Quantities& quantities) {
  std::vector<TermId> term_of(sketch.demands.size(), -1);
  std::vector<Stage> stages;
  stages.reserve(order.size());
  for (const StageId id : order) {
    const StageSketch& sketched = sketch.stages[id];
    Stage& stage = stages.emplace_back();
    stage.dims.assign(sketched.dims.all().begin(), sketched.dims.all().end());
    stage.parallel = sketched.parallel;
    stage.crossed = sketched.crossed;
    stage.pieces = sketched.pieces;
    stage.in_sequence = sketched.dims.in_sequence();
    stage.scattered = sketched.scattered;
    stage.copied = sketched.copied;
    stage.sort = sketched.sort;
    Expander expander(sketch, accuracy, quantities, term_of, stage);
    // They were sketched from the last.
    for (auto write = sketched.writes.rbegin(); write != sketched.writes.rend(); ++write) {
      stage.stores.push_back(expander.store_for(*write));
    }
    drop_unused_terms(stage);
    for (const DimSet group : {stage.parallel, dims_in_use(stage) - stage.parallel}) {
      for (const DimId dim : group) stage.order.push_back(dim);
    }
    for (const Term& term : stage.terms) {
      if (term.kind == TermKind::scan) stage.scanned |= {term.along};
    }
  }
  return stages;
}

}  // namespace kiln::ir
