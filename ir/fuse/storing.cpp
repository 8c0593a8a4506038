#include "ir/fuse/storing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kiln::ir {
namespace {

double cost_of_writing(double bytes) {
  if (bytes <= tuning::kCacheBytes) return tuning::kCachedStoreCost;
  return bytes <= tuning::kKeptWorkspaceBytes ? tuning::kStoreCost : tuning::kFreshStoreCost;
}

}  // namespace

Storing::Storing(const Sketch& sketch) : sketch_(sketch) {
  for (const Input& input : sketch.graph.inputs) {
    largest_array_ = std::max(largest_array_, nominal_size(input.shape));
  }
  for (const NodeId result : sketch.graph.results) {
    largest_array_ = std::max(largest_array_, nominal_size(sketch.graph[result].shape));
  }
}

double Storing::distinct_elements(const Demand& demand) const {
  const Shape& shape = sketch_.graph[demand.node].shape;
  DimSet dims;
  double in_pieces = 1;
  for (std::size_t axis = 0; const Affine& position : sketch_.indices[demand.index]) {
    // Only a cut gives a symbolic axis two variables, which take all its pieces or look a few up.
    if (shape[axis++].is_symbolic() && position.parts.size() > 1) {
      in_pieces *= tuning::kTypicalLength * (position.has_terms() ? tuning::kShareOfAFewPieces : 1);
    } else {
      dims |= sketch_.free_dims(position);
    }
  }
  return in_pieces * sketch_.stages[demand.stage].dims.nominal_size(dims);
}

/// Whether the node is read as by a stencil: through a window, or along the same loops at several
/// offsets.
bool Storing::are_neighbours(std::span<const DemandId> demands) const {
  const Demand& first = sketch_.demands[demands[0]];
  const Index& model = sketch_.indices[first.index];
  bool slides = false;
  for (const DemandId each : demands) {
    const Demand& demand = sketch_.demands[each];
    const Index& index = sketch_.indices[demand.index];
    if (repeats(demand) > 1) return false;
    const bool is_beside = each != demands[0] && demand.stage == first.stage;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const DimSet dims = sketch_.free_dims(index[axis]);
      if (sketch_.is_gathered(index[axis])) return false;
      if (is_beside && dims != sketch_.free_dims(model[axis])) return false;
      slides = slides || is_beside || dims.count() > 1;
    }
  }
  return slides;
}

bool Storing::may_overlap(std::span<const DemandId> demands) const {
  if (demands.size() > tuning::kMostDemands) return true;
  const auto are_apart = [&](const Demand& a, const Demand& b) {
    const Shape& shape = sketch_.graph[a.node].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Affine& in_a = sketch_.indices[a.index][axis];
      const Affine& in_b = sketch_.indices[b.index][axis];
      if (shape[axis].is_symbolic() || in_a.has_terms() || in_b.has_terms()) continue;
      const Interval first = bounds_of(in_a, sketch_.stages[a.stage].dims.all());
      const Interval second = bounds_of(in_b, sketch_.stages[b.stage].dims.all());
      if (first.high < second.low || second.high < first.low) return true;
    }
    return false;
  };
  for (std::size_t at = 0; at < demands.size(); ++at) {
    for (const DemandId earlier : demands.first(at)) {
      if (!are_apart(sketch_.demands[earlier], sketch_.demands[demands[at]])) return true;
    }
  }
  return false;
}

/// The turns of the parallel loops that would each compute the same elements. Loops within a task
/// do not count, since a keep serves them.
double Storing::repeats(const Demand& demand) const {
  const StageSketch& stage = sketch_.stages[demand.stage];
  const DimSet free = sketch_.free_dims(demand);
  DimSet outside;
  DimSet waiting = free;
  for (const DimId dim : stage.memory_order) {
    if (!stage.parallel.has(dim) || waiting.empty()) continue;
    if (!free.has(dim)) outside |= {dim};
    waiting -= {dim};
  }
  return stage.dims.nominal_size(outside);
}

/// A reduction runs inside the parallel loops that it depends on, so the others stop being
/// parallel. That does harm if it is a small part of the stage, or leaves too few tasks.
bool Storing::disrupts(const Demand& demand, NodeId reduction) const {
  const StageSketch& stage = sketch_.stages[demand.stage];
  const DimSet kept = stage.parallel & sketch_.free_dims(demand);
  if (kept == stage.parallel) return false;
  const Node& node = sketch_.graph[reduction];
  const double own_work = distinct_elements(demand) *
                          nominal_size(sketch_.graph[node.operands[0]].shape) /
                          nominal_size(node.shape);
  return tuning::kSideComputation * own_work <= stage.work ||
         !stage.has_enough_tasks(kept, stage.work, sketch_.grain);
}

bool Storing::wants_strips(const Demand& demand) const {
  const NodeId id = sketch_.traits[demand.node].outer_product;
  const StageSketch& stage = sketch_.stages[demand.stage];
  if (id < 0 || sketch_.grain != Grain::cpu || stage.pieces > 0) return false;
  const DimSet kept = stage.parallel & sketch_.free_dims(demand);
  const double rows = stage.dims.nominal_size(kept);
  const double size = nominal_size(sketch_.graph[id].shape);
  const double footprint = sketch_.traits[sketch_.graph[id].operands[0]].footprint;
  return rows >= tuning::tiles::kRowsOfAStrip && rows < size &&
         (stage.dims.nominal_size(stage.parallel - kept) <= tuning::tiles::kNarrowRow ||
          size >= tuning::tiles::kGrowthNotToStore * footprint);
}

bool Storing::is_better_apart(NodeId id, std::span<const DemandId> demands) const {
  // The short sums of quantised blocks have their lanes along the columns, wherever they stand.
  const Node& node = sketch_.graph[id];
  if (is_integer(node.type) && reduced_size(sketch_.graph, node) <= tuning::words::kLongestBlock)
    return false;
  const Traits& traits = sketch_.traits[id];
  if (sketch_.grain != Grain::cpu || traits.product < 0 || share_demanded(id, demands) < 1 ||
      traits.outer_product == id || sketch_.traits[node.operands[0]].outer_product >= 0) {
    return false;
  }
  return std::ranges::any_of(demands, [&](DemandId each) {
    const Demand& demand = sketch_.demands[each];
    const StageSketch& stage = sketch_.stages[demand.stage];
    return stage.pieces > 0 || sketch_.free_dims(demand) != stage.parallel;
  });
}

bool Storing::is_hardly_repeated(NodeId id, std::span<const DemandId> demands) const {
  const auto looks_up_blocks = [&](DemandId each) {
    return std::ranges::any_of(sketch_.indices[sketch_.demands[each].index], [](const Affine& at) {
      return at.has_terms() && !at.dims().empty();
    });
  };
  if (sketch_.grain != Grain::cpu || std::ranges::none_of(demands, looks_up_blocks)) return false;
  const Node& node = sketch_.graph[id];
  const double terms = reduced_size(sketch_.graph, node);
  const double size = nominal_size(node.shape);
  // With fewer rows it is fastest with lanes along the sum, and its results are few.
  const bool has_rows =
      sketch_.traits[id].product == id &&
      size * terms >= tuning::tiles::kRowsOfAStrip * sketch_.traits[node.operands[0]].footprint;
  return (has_rows || terms < tuning::tiles::kShortestSum) &&
         std::abs(share_demanded(id, demands) - 1) <=
             (is_oversize(id, 1) ? tuning::kOversizeShareToRepeat : tuning::kShareToRepeat);
}

double Storing::uses_in_sums(const Demand& demand) const {
  const StageSketch& stage = sketch_.stages[demand.stage];
  const DimSet free = sketch_.free_dims(demand);
  const bool is_summed =
      sketch_.grain == Grain::cpu && free.meets(stage.depths) &&
      distinct_elements(demand) >= nominal_size(sketch_.graph[demand.node].shape);
  return is_summed ? stage.dims.nominal_size(demand.loops - free) : 0;
}

bool Storing::feeds_tiles(std::span<const DemandId> demands) const {
  return std::ranges::any_of(demands, [&](DemandId each) {
    return uses_in_sums(sketch_.demands[each]) >= tuning::tiles::kShortestSum;
  });
}

/// Tiles compute one factor once, as they pack it, and the other again for each strip. So the
/// smaller is stored, and the larger too if that costs next to nothing.
bool Storing::is_factor_to_store(const Demand& demand) const {
  const StageSketch& stage = sketch_.stages[demand.stage];
  const DimSet free = sketch_.free_dims(demand);
  const double uses = uses_in_sums(demand);
  const Traits& traits = sketch_.traits[demand.node];
  return traits.cost > 1 && uses >= tuning::tiles::kRowsToRepayTransposing &&
         uses >= std::min(stage.dims.nominal_size(free - stage.depths),
                          tuning::tiles::kRowsToRepayPacking);
}

double Storing::share_demanded(NodeId id, std::span<const DemandId> demands) const {
  double elements = 0;
  for (const DemandId demand : demands) elements += distinct_elements(sketch_.demands[demand]);
  return elements / nominal_size(sketch_.graph[id].shape);
}

bool Storing::pays(NodeId id, std::span<const DemandId> demands) const {
  const auto is_factor = [&](DemandId each) { return is_factor_to_store(sketch_.demands[each]); };
  if (std::ranges::any_of(demands, is_factor)) return true;
  const double cost = sketch_.traits[id].cost;
  Unstored unstored{.cost = cost, .code = cost, .elements = 0};
  const NodeId reduction = sketch_.traits[id].reduction;
  for (const DemandId each : demands) {
    const Demand& demand = sketch_.demands[each];
    // The loops that would repeat it will move inside, if they do so for its reduction.
    const bool is_hoisted = reduction >= 0 && !disrupts(demand, reduction);
    unstored.elements += distinct_elements(demand) * (is_hoisted ? 1 : repeats(demand));
  }
  return is_cheaper_than(unstored, id, demands);
}

bool Storing::pays_for_reduction(NodeId id, std::span<const DemandId> demands) const {
  const Node& node = sketch_.graph[id];
  const double size = nominal_size(node.shape);
  const double work = nominal_size(sketch_.graph[node.operands[0]].shape);
  const double step = sketch_.traits[node.operands[0]].cost + info(node.reduction).cost;
  Unstored unstored{.cost = step * work / size + tuning::kFoldCost,
                    .code = step + tuning::kReductionSetUp,
                    .elements = share_demanded(id, demands) * size};
  if (demands.size() > 1 && depends_on_order(node.reduction, node.type)) {
    unstored.slowdown = tuning::kInSequenceSlowdown;
  }
  for (const DemandId each : demands) {
    const Demand& demand = sketch_.demands[each];
    if (!disrupts(demand, id)) continue;
    unstored.disruption +=
        tuning::kStageCost + tuning::kBendingCost * sketch_.stages[demand.stage].work;
  }
  return is_cheaper_than(unstored, id, demands);
}

bool Storing::pays_for_scan(NodeId id, std::span<const DemandId> demands) const {
  const Node& node = sketch_.graph[id];
  const auto can_run = [&](DemandId each) {
    const Demand& demand = sketch_.demands[each];
    const StageSketch& stage = sketch_.stages[demand.stage];
    Index others = sketch_.indices[demand.index];
    const Affine along = std::exchange(others[node.axis], {});
    if (along.constant != 0 || along.parts.size() != 1 || !along.parts[0].is_dim() ||
        !along.parts[0].steps_by(1) || sketch_.free_dims(others).meets(along.dims())) {
      return false;
    }
    // The stage's loop would lose its lanes and its threads, so the scan must be most of its work.
    return (demand.loops | stage.parallel).within(sketch_.free_dims(others) | along.dims()) &&
           stage.work <= tuning::kSideComputation * sketch_.traits[id].work &&
           stage.may_narrow_to(stage.parallel - along.dims());
  };
  return !std::ranges::all_of(demands, can_run) ||
         share_demanded(id, demands) > tuning::kMostScanRepeats;
}

double Storing::stored_bytes(NodeId id) const {
  const Node& node = sketch_.graph[id];
  return nominal_size(node.shape) * size_of(stored_type(node, sketch_.traits[id]));
}

bool Storing::is_oversize(NodeId id, double margin) const {
  return nominal_size(sketch_.graph[id].shape) > margin * largest_array_ &&
         stored_bytes(id) > tuning::kKeptWorkspaceBytes;
}

bool Storing::is_cheaper_than(const Unstored& unstored, NodeId id,
                              std::span<const DemandId> demands) const {
  const double size = nominal_size(sketch_.graph[id].shape);
  const bool is_near = unstored.elements > size && are_neighbours(demands);
  // A stencil's operand may be a little larger than the arrays, by its borders.
  const bool is_too_large = is_oversize(id, is_near ? 2 : 1);
  const auto copies = static_cast<double>(demands.size());
  if (unstored.code > 2 * tuning::kReloadCost &&
      copies > (is_too_large ? tuning::kMostOversizeDemands : tuning::kMostDemands)) {
    return true;
  }
  if (is_too_large && unstored.elements < tuning::kOversizeRepeats * size) return false;

  const double write = is_near ? tuning::kNearStoreCost : cost_of_writing(stored_bytes(id));
  const double reload = is_near ? tuning::kNearReloadCost : tuning::kReloadCost;
  const double to_store =
      size * (unstored.cost + write) + unstored.elements * reload + tuning::kStageCost;
  const double to_repeat = unstored.elements * unstored.cost * unstored.slowdown +
                           unstored.disruption +
                           (copies - 1) * unstored.code * tuning::kElementsWorthCompiling;
  return to_store < to_repeat;
}

}  // namespace kiln::ir
