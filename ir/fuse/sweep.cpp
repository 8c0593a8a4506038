#include "ir/fuse/sweep.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ir/fuse/facts.hpp"
#include "ir/fuse/pads.hpp"
#include "ir/fuse/placing.hpp"
#include "ir/fuse/seams.hpp"
#include "ir/fuse/storing.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {
namespace {

using Demands = std::vector<DemandId>;

class Sweep {
 public:
  Sweep(Sketch& sketch, Quantities& quantities)
      : sketch_(sketch),
        graph_(sketch.graph),
        quantities_(quantities),
        seams_(graph_, sketch.traits, sketch.buffers, sketch.knows_margins, quantities),
        storing_(sketch),
        placing_(sketch, quantities),
        demands_of_(graph_.nodes.size()) {}

  void run() {
    std::multimap<NodeId, BufferId> results;
    for (auto buffer = static_cast<BufferId>(graph_.inputs.size());
         const NodeId id : graph_.results) {
      if (!is_empty(graph_[id].shape)) results.emplace(id, buffer);
      ++buffer;
    }
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      for (auto [at, end] = results.equal_range(id); at != end; ++at) write_result(id, at->second);
      if (!demands_of_[id].empty()) visit(id);
    }
  }

 private:
  void visit(NodeId id) {
    if (const Demand& only = sketch_.demands[demands_of_[id][0]];
        demands_of_[id].size() == 1 && storing_.wants_strips(only)) {
      sketch_.stages[only.stage].parallel &= sketch_.free_dims(only);
    }
    const bool splits = is_split(id);
    if (is_stored(id, splits)) store(id);
    const Demands computed = std::move(demands_of_[id]);
    if (splits) return split_reduction(id, computed);
    const bool may_repeat = graph_[id].kind == NodeKind::reduce && storing_.may_overlap(computed);
    for (const DemandId demand : computed) pass_on(demand, may_repeat);
  }

  // Deciding

  [[nodiscard]] bool is_split(NodeId id) const {
    return sketch_.traits[id].pieces > 0 &&
           storing_.share_demanded(id, demands_of_[id]) >= tuning::kLeastShareToSplit;
  }

  [[nodiscard]] bool is_stored(NodeId id, bool splits) const {
    if (sketch_.traits[id].is_stored) return true;
    const Demands& demands = demands_of_[id];
    // The boxes around a pad multiply the demands but not the work, so the trial's choices stand.
    const bool may_choose = !sketch_.knows_margins;
    switch (graph_[id].kind) {
      case NodeKind::map:
      case NodeKind::gather:
        return may_choose && storing_.pays(id, demands);
      case NodeKind::pad:
        return may_choose && storing_.feeds_tiles(demands);
      case NodeKind::reshape:
      case NodeKind::concat:
        return !std::ranges::all_of(demands, [&](DemandId each) { return passes_seam(each); });
      case NodeKind::scan:
        return storing_.pays_for_scan(id, demands);
      case NodeKind::reduce:
        return is_reduction_stored(id, splits);
      default:
        return false;
    }
  }

  [[nodiscard]] bool passes_seam(DemandId id) const {
    const Demand& demand = sketch_.demands[id];
    return std::holds_alternative<Seams::Passed>(
        seams_.pass(graph_[demand.node], sketch_.indices[demand.index],
                    sketch_.stages[demand.stage].dims.all()));
  }

  /// The most dims that one demand of a reduction adds to its stage.
  [[nodiscard]] std::size_t dims_to_reduce(NodeId id) const {
    std::size_t dims = 1;
    for (const Box& box : seams_.reduced_boxes(id)) dims += box.sides.size();
    return dims;
  }

  [[nodiscard]] bool is_reduction_stored(NodeId id, bool splits) const {
    const Node& node = graph_[id];
    const Demands& demands = demands_of_[id];
    const std::size_t sides = dims_to_reduce(id);
    std::map<StageId, DimSet> kept;  // What all the demands so far would leave parallel.
    const auto can_fuse = [&](DemandId each) {
      const Demand& demand = sketch_.demands[each];
      const StageSketch& stage = sketch_.stages[demand.stage];
      // Partials are combined only where no loop would repeat that.
      if (splits && !demand.loops.within(dims_of(sketch_.indices[demand.index]))) return false;
      DimSet& parallel = kept.try_emplace(demand.stage, stage.parallel).first->second;
      parallel &= sketch_.free_dims(demand);
      return stage.has_room() && stage.dims.all().size() + demands.size() * sides <= kMaxDims &&
             stage.may_narrow_to(parallel);
    };
    if (!std::ranges::all_of(demands, can_fuse)) return true;
    if (splits) return demands.size() > 1 && depends_on_order(node.reduction, node.type);
    if (storing_.is_hardly_repeated(id, demands)) return false;
    if (storing_.is_better_apart(id, demands)) return true;
    if (sketch_.knows_margins && !storing_.may_overlap(demands)) return false;
    return storing_.pays_for_reduction(id, demands);
  }

  // Writing

  void write_result(NodeId id, BufferId buffer) {
    const Node& node = graph_[id];
    // A scatter updates the result itself, unless each addition would then round to a 16-bit float.
    if (node.kind == NodeKind::scatter && sketch_.traits[id].uses == 1 &&
        (node.op != Op::add || !is_16_bit_float(node.type))) {
      return write_scatter(id, buffer);
    }
    if (node.kind == NodeKind::splice && sketch_.traits[id].uses == 1)
      return write_splice(id, buffer, -1);
    // A stage that needs all of it anyway need only add a store.
    for (const DemandId each : demands_of_[id]) {
      if (!sketch_.traits[id].interior.empty()) break;  // Its readers may not have cut its margins.
      if (const auto place = placing_.place_beside(sketch_.demands[each])) {
        return write(*place, each, Content::value, buffer);
      }
    }
    write_boxes({id, id, {}}, buffer);
  }

  /// Turns the node's demands into loads, and leaves it only those that compute what is stored.
  void store(NodeId id) {
    const Node& node = graph_[id];
    const BufferId buffer = add_temporary(id, Content::value);
    sketch_.stored.push_back(id);
    Demands readers = std::exchange(demands_of_[id], {});
    sort_by_time(readers);

    // The first stage to need it may compute it, if all other demands come later.
    const Demand& first = sketch_.demands[readers[0]];
    const bool is_seam = node.kind == NodeKind::reshape || node.kind == NodeKind::concat ||
                         (sketch_.knows_margins && sketch_.traits[id].has_seams);
    const bool reads_first = readers.size() > 1 && sketch_.demands[readers[1]].stage != first.stage;
    const StageId first_reader = first.stage;
    if (node.kind == NodeKind::scatter) {
      write_scatter(id, buffer);
    } else if (node.kind == NodeKind::sort) {
      write_sort(id, buffer);
    } else if (node.kind == NodeKind::splice) {
      write_splice(id, buffer, first_reader);
    } else if (node.kind == NodeKind::scan) {
      write_scan(id, buffer);
    } else if (const auto place = reads_first && !is_seam && !node.is_stored && can_host(first)
                                      ? placing_.place_beside(first)
                                      : std::nullopt) {
      write(*place, readers[0], Content::value, buffer);
      demands_of_[id] = {readers[0]};
      readers.erase(readers.begin());
    } else {
      const NodeId shaped_like = node.kind == NodeKind::reshape ? node.operands[0] : id;
      write_boxes({id, shaped_like, {}, false, first_reader}, buffer);
    }
    for (const DemandId each : readers) {
      sketch_.demands[each].source = Demand::Source::temporary;
      sketch_.demands[each].buffer = buffer;
    }
  }

  /// Whether no parallel loop would repeat the demand's work.
  [[nodiscard]] bool can_host(const Demand& demand) const {
    const DimSet free = dims_of(sketch_.indices[demand.index]);
    const bool narrows = sketch_.traits[demand.node].reduction >= 0;
    return narrows || (sketch_.stages[demand.stage].parallel | demand.loops).within(free);
  }

  /// From the last box, so that earlier ones run no later: they may be what the others are made of.
  template <class AddressOf>
  void write_boxes(Goal goal, BufferId buffer, const AddressOf& address_at) {
    if (graph_[goal.node].kind == NodeKind::reduce) goal.inner_dims = dims_to_reduce(goal.node);
    std::vector<Box> boxes = seams_.boxes_of(goal.shaped_like);
    for (; !boxes.empty(); boxes.pop_back()) {
      goal.box = std::move(boxes.back());
      const Placing::Place place = placing_.place(goal);
      write_node(place, goal.shaped_like, buffer);
      sketch_.stages[place.stage].writes.back().address = address_at(place.domain.index);
    }
  }

  void write_boxes(const Goal& goal, BufferId buffer) {
    write_boxes(goal, buffer, [&](const Index& index) {
      if (goal.shaped_like == goal.node) return address_of(sketch_.buffers[buffer], index);
      return packed_position(index, graph_[goal.shaped_like].shape,
                             size_of(sketch_.buffers[buffer].element), quantities_);
    });
  }

  void write_splice(NodeId id, BufferId buffer, StageId first_reader) {
    const int axis = graph_[id].axis;
    const NodeId pieces = graph_[id].operands[0];
    const NodeId rest = graph_[id].operands[1];
    const Quantity length{graph_[pieces].shape[axis + 1].length()};
    const Quantity start =
        quantities_.product(quantities_.extent(graph_[pieces].shape[axis]), length);
    for (Box& box : is_empty(graph_[rest].shape) ? std::vector<Box>() : seams_.boxes_of(rest)) {
      const Placing::Place place = placing_.place_alone({rest, rest, std::move(box)});
      write_node(place, rest, buffer);
      sketch_.stages[place.stage].writes.back().address.add(
          Affine::kOne, quantities_.product(start, sketch_.buffers[buffer].strides[axis]));
    }
    write_boxes({pieces, pieces, {}, false, first_reader}, buffer, [&](Index index) {
      index[axis + 1].add(index[axis], length);
      index.erase(index.begin() + axis);
      return address_of(sketch_.buffers[buffer], index);
    });
  }

  void write_scan(NodeId id, BufferId buffer) {
    for (Box& box : seams_.boxes_of(id))
      write_node(placing_.place_alone({id, id, std::move(box)}), id, buffer);
  }

  /// One stage copies the table to the buffer, and the next makes the updates there.
  void write_scatter(NodeId id, BufferId buffer) {
    const Node& node = graph_[id];
    const NodeId table = node.operands[0];
    const NodeId indices = node.operands[1];
    const Placing::Place place =
        placing_.place_alone({id, indices, seams_.boxes_of(indices, ~AxisSet{0})[0]});
    const IndexId index = intern(place.domain.index);
    const DimSet dims = place.domain.dims;

    Index target = place.domain.index;
    const auto first = target.begin() + node.axis;
    const DimSet scattered = dims_of({first, first + node.immediate});
    *target.erase(first, first + node.immediate - 1) = {};
    const DemandId wanted = demand(indices, place.stage, index, dims);
    const Write updates{.value = demand(node.operands[2], place.stage, index, dims),
                        .content = Content::value,
                        .buffer = buffer,
                        .address = address_of(sketch_.buffers[buffer], target),
                        .dims = dims,
                        .combines = {},
                        .scatter = id,
                        .look_up = find_look_up({wanted, node.shape[node.axis], dims})};
    StageSketch& stage = sketch_.stages[place.stage];
    stage.writes.push_back(updates);
    stage.scattered = scattered;
    stage.parallel -= scattered;

    if (graph_[table].kind != NodeKind::input)
      return write_boxes({table, table, {}, false, place.stage}, buffer);
    const Placing::Place copy = placing_.place_alone({table, table, Box::of(node.shape)});
    write_node(copy, table, buffer);
    if (buffer < std::ssize(graph_.inputs) + std::ssize(graph_.results))
      sketch_.stages[copy.stage].copied = static_cast<BufferId>(graph_[table].immediate);
  }

  void write_sort(NodeId id, BufferId buffer) {
    const NodeId keys = graph_[id].operands[0];
    Sort sort = plan_sort(graph_, id, buffer, sketch_.buffers, quantities_);
    const int level = sketch_.traits[id].level;
    for (; sort.round >= 0; --sort.round)
      sketch_.stages.push_back({.level = level, .sort = sort, .is_closed = true});
    const auto stage = static_cast<StageId>(sketch_.stages.size()) - 1;
    const bool is_lone = sketch_.traits[keys].uses == 1;
    if (is_lone && graph_[keys].kind == NodeKind::sort) return write_sort(keys, sort.keys);
    if (is_lone && graph_[keys].kind == NodeKind::splice)
      return write_splice(keys, sort.keys, stage);
    write_boxes({keys, keys, {}, false, stage}, sort.keys);
  }

  void split_reduction(NodeId id, Demands combiners) {
    const Node& node = graph_[id];
    const BufferId partials = add_temporary(id, Content::partials);
    if (finds_position(node.reduction)) add_temporary(id, Content::positions);
    sort_by_time(combiners);
    for (const DemandId each : combiners) {
      Demand& combiner = sketch_.demands[each];
      StageSketch& stage = sketch_.stages[combiner.stage];
      const DimSet free = narrow(stage, combiner);
      combiner.source = Demand::Source::partials;
      combiner.buffer = partials;
      const int pieces = sketch_.traits[id].pieces;
      if (pieces > 1) combiner.pieces = {stage.dims.take({pieces}, -1, free)};
    }

    Goal goal{id, node.operands[0], {}, true, sketch_.demands[combiners[0]].stage};
    for (Box& box : seams_.boxes_of(goal.shaped_like, reduced_axes(node))) {
      goal.box = std::move(box);
      const Placing::Place place = placing_.place(goal);
      Demand piece{.node = id, .stage = place.stage, .index = intern(place.domain.index)};
      piece.parts = {reduce_over(id, place.stage, piece.index, place.domain.reduced)};
      const auto value = static_cast<DemandId>(sketch_.demands.size());
      sketch_.demands.push_back(std::move(piece));
      write(place, value, Content::partials, partials);
      if (finds_position(node.reduction)) write(place, value, Content::positions, partials + 1);
    }
  }

  /// Demands the node in the place's loops, and writes it.
  void write_node(const Placing::Place& place, NodeId id, BufferId buffer) {
    const DemandId value = demand(id, place.stage, intern(place.domain.index), place.domain.dims);
    write(place, value, Content::value, buffer);
  }

  void write(const Placing::Place& place, DemandId value, Content content, BufferId id) {
    const Buffer& buffer = sketch_.buffers[id];
    Affine address;
    if (place.domain.index.size() == buffer.strides.size())
      address = address_of(buffer, place.domain.index);
    address.add(Affine::kPiece, buffer.piece_stride);
    sketch_.stages[place.stage].writes.push_back(
        {value, content, id, std::move(address), place.domain.dims, place.domain.reduced});
  }

  BufferId add_temporary(NodeId id, Content content) {
    sketch_.buffers.push_back(
        temporary_buffer(graph_, id, sketch_.traits[id], content, quantities_));
    return static_cast<BufferId>(sketch_.buffers.size()) - 1;
  }

  void sort_by_time(Demands& demands) const {
    std::ranges::sort(demands, [&](DemandId a, DemandId b) {
      const StageId first = sketch_.demands[a].stage;
      const StageId second = sketch_.demands[b].stage;
      return first == second ? a < b : sketch_.runs_before(first, second);
    });
  }

  // Passing demands on

  void pass_on(DemandId id, bool may_repeat) {
    const Demand own = sketch_.demands[id];
    const Node& node = graph_[own.node];
    const auto operand = [&](NodeId source, IndexId index) {
      return demand(source, own.stage, index, own.loops);
    };
    Demand::Part part;
    switch (node.kind) {
      case NodeKind::input:
      case NodeKind::constant:
      case NodeKind::iota:
        return;
      case NodeKind::scatter:
      case NodeKind::sort:
      case NodeKind::splice:
        internal_error("a node that must be stored is demanded");
      case NodeKind::scan:
        sketch_.stages[own.stage].parallel -= sketch_.indices[own.index][node.axis].dims();
        [[fallthrough]];
      case NodeKind::map:
        for (const NodeId source : node.operands)
          part.operands.push_back(operand(source, own.index));
        break;
      case NodeKind::view:
        part.operands = {operand(
            node.operands[0],
            intern(through_view(sketch_.indices[own.index], graph_.views[node.immediate])))};
        break;
      case NodeKind::reshape:
      case NodeKind::concat: {
        const auto passed = std::get<Seams::Passed>(
            seams_.pass(node, sketch_.indices[own.index], sketch_.stages[own.stage].dims.all()));
        part.operands = {operand(passed.node, intern(passed.index))};
        break;
      }
      case NodeKind::gather: {
        const DemandId indices = operand(node.operands[1], own.index);
        const int look_up = sketch_.demands[id].look_up = add_look_up(node, indices);
        part.operands = {indices, operand(node.operands[0], looked_up(own, look_up))};
        break;
      }
      case NodeKind::pad:
        part = pass_through_pad(id);
        break;
      case NodeKind::reduce:
        return pass_on_reduction(id, may_repeat && depends_on_order(node.reduction, node.type));
    }
    sketch_.demands[id].parts = {part};
  }

  /// Gives one operand if the index stays affine. Else the position, the operand and any constant.
  Demand::Part pass_through_pad(DemandId id) {
    const Demand own = sketch_.demands[id];
    const Node& node = graph_[own.node];
    const auto operand = [&](std::size_t which, IndexId index) {
      return demand(node.operands[which], own.stage, index, own.loops);
    };
    const Pad pad(graph_, node);
    const std::span<const Dim> dims = sketch_.stages[own.stage].dims.all();
    Index index = sketch_.indices[own.index];
    if (pad.is_filled(index[node.axis], dims)) return {{operand(1, own.index)}};
    if (std::optional<Affine> passed = pad.pass(index[node.axis], dims)) {
      index[node.axis] = std::move(*passed);
      return {{operand(0, intern(index))}};
    }

    const Index position = {index[node.axis]};
    const DemandId fold = find_demand({.node = own.node,
                                       .stage = own.stage,
                                       .index = intern(position),
                                       .source = Demand::Source::fold});
    const auto [first, last] = pad.reach(position[0], dims);
    const int look_up = sketch_.demands[id].look_up =
        find_look_up({fold, last - first + 1, sketch_.free_dims(position)});
    Demand::Part part{{fold, operand(0, looked_up(own, look_up, first))}};
    if (node.mode == PadMode::constant) part.operands.push_back(operand(1, own.index));
    return part;
  }

  /// The index of a gather or a pad, with `first` plus the look-up on its axis.
  IndexId looked_up(const Demand& demand, int look_up, std::int64_t first = 0) {
    const Node& node = graph_[demand.node];
    Index index = sketch_.indices[demand.index];
    index[node.axis] = {first};
    // An axis of length 1 has no index but 0, which reductions and stores rely on.
    if (sketch_.look_ups[look_up].extent != 1)
      index[node.axis].add(Affine::kFirstTerm + look_up, {1});
    return intern(index);
  }

  void pass_on_reduction(DemandId id, bool in_sequence) {
    const Demand own = sketch_.demands[id];
    StageSketch& stage = sketch_.stages[own.stage];
    const DimSet free = narrow(stage, own);
    const AxisLabels& labels = sketch_.traits[graph_[own.node].operands[0]].labels;
    // Products in one loop would have to share its registers.
    const bool runs_alone = sketch_.traits[own.node].product >= 0 && sketch_.grain == Grain::cpu &&
                            sketch_.traits[graph_[own.node].operands[0]].outer_product < 0;
    const DimSet taken = runs_alone ? free | stage.depths : free;
    for (const Box& box : seams_.reduced_boxes(own.node)) {
      Index index = sketch_.indices[own.index];
      const DimSet bound =
          placing_.bind(stage.dims, box, labels, in_sequence ? ~DimSet{} : taken, index);
      if (runs_alone) stage.depths |= bound;
      if (in_sequence) stage.dims.put_in_sequence(bound);
      const Demand::Part part = reduce_over(own.node, own.stage, intern(index), bound);
      sketch_.demands[id].parts.push_back(part);
    }
  }

  /// Leaves parallel only the loops that a reduction depends on, and returns all of those.
  DimSet narrow(StageSketch& stage, const Demand& reduction) const {
    const DimSet free = sketch_.free_dims(reduction);
    stage.parallel &= free;
    ++stage.reductions;
    return free;
  }

  Demand::Part reduce_over(NodeId id, StageId stage, IndexId index, DimSet bound) {
    const Node& node = graph_[id];
    const Node& source = graph_[node.operands[0]];
    // A product with other uses is never fused: passes that rounded it differently would disagree.
    const bool fuses_product = node.reduction == Reduction::sum && is_float(node.type) &&
                               is_lone_product(graph_, sketch_.traits, node.operands[0]) &&
                               !sketch_.traits[node.operands[0]].is_stored;
    Demand::Part part{.index = index, .bound = bound};
    const DimSet loops = sketch_.free_dims(sketch_.indices[index]);
    for (const NodeId operand : fuses_product ? source.operands : node.operands) {
      part.operands.push_back(demand(operand, stage, index, loops));
    }
    return part;
  }

  int add_look_up(const Node& gather, DemandId indices) {
    const Node& source = graph_[gather.operands[1]];
    const Index& index = sketch_.indices[sketch_.demands[indices].index];
    return find_look_up({indices, graph_[gather.operands[0]].shape[gather.axis],
                         sketch_.free_dims(source.kind == NodeKind::view
                                               ? through_view(index, graph_.views[source.immediate])
                                               : index)});
  }

  int find_look_up(const LookUp& look_up) {
    return find_or_add(known_look_ups_, sketch_.look_ups, look_up, mix(1, look_up.indices),
                       [&](const LookUp& other) {
                         return other.indices == look_up.indices && other.extent == look_up.extent;
                       });
  }

  DemandId demand(NodeId node, StageId stage, IndexId index, DimSet loops) {
    const std::size_t count = sketch_.demands.size();
    const DemandId id = find_demand({.node = node, .stage = stage, .index = index});
    if (sketch_.demands.size() > count) demands_of_[node].push_back(id);
    sketch_.demands[id].loops |= loops;
    return id;
  }

  DemandId find_demand(const Demand& wanted) {
    const auto key = [](const Demand& each) {
      return std::tuple(each.node, each.stage, each.index, each.source == Demand::Source::fold);
    };
    return find_or_add(known_demands_, sketch_.demands, wanted,
                       mix(mix(mix(1, wanted.node), wanted.stage), wanted.index),
                       [&](const Demand& other) { return key(other) == key(wanted); });
  }

  IndexId intern(const Index& index) {
    return find_or_add(known_indices_, sketch_.indices, index, hash_of(index),
                       [&](const Index& other) { return other == index; });
  }

  template <class Record, class Matches>
  static std::int32_t find_or_add(Interner& known, std::vector<Record>& records,
                                  const Record& record, std::uint64_t hash,
                                  const Matches& matches) {
    const auto fresh = static_cast<std::int32_t>(records.size());
    const std::int32_t at =
        known.intern(hash, fresh, [&](std::int32_t other) { return matches(records[other]); });
    if (at == fresh) records.push_back(record);
    return at;
  }

  Sketch& sketch_;
  const Graph& graph_;
  Quantities& quantities_;
  Seams seams_;
  Storing storing_;
  Placing placing_;
  std::vector<Demands> demands_of_;  ///< For each node that is yet to be visited.
  Interner known_demands_;
  Interner known_indices_;
  Interner known_look_ups_;
};

}  // namespace

void sweep(Sketch& sketch, Quantities& quantities) { Sweep(sketch, quantities).run(); }

}  // namespace kiln::ir
