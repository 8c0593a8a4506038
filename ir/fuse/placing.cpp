#include "ir/fuse/placing.hpp"

#include <algorithm>
#include <utility>

#include "ir/fuse/margins.hpp"

namespace kiln::ir {
namespace {

/// Whether the index names each element of the shape once.
bool is_whole(const Index& index, const Shape& shape, std::span<const Dim> dims,
              Quantities& quantities) {
  int long_axes = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::vector<Affine::Part>& parts = index[axis].parts;
    if (parts.size() != 1 || !parts[0].is_dim() || !parts[0].steps_by(1) ||
        dims[parts[0].variable].length != quantities.extent(shape[axis])) {
      return false;
    }
    ++long_axes;
  }
  return dims_of(index).count() == long_axes;
}

/// How many other parts of the goal's node the stage already writes.
std::size_t parts_written(const StageSketch& stage, const Sketch& sketch, const Goal& goal) {
  return std::ranges::count_if(stage.writes, [&](const Write& write) {
    return sketch.demands[write.value].node == goal.node;
  });
}

/// Whether the stage already writes many other parts of a node, none of them beside this one.
bool has_many_streams(const StageSketch& stage, const Sketch& sketch, const Goal& goal) {
  const bool is_a_run = !goal.box.sides.empty() && goal.box.sides.back().step == 1 &&
                        goal.box.sides.back().axis + 1 == std::ssize(goal.box.origin) &&
                        nominal(goal.box.sides.back().extent) >= tuning::kShortestStream;
  return is_a_run &&
         std::cmp_greater_equal(parts_written(stage, sketch, goal), tuning::kMostStreams);
}

/// The product whose register tiles are to shape the goal's stage, or -1.
NodeId product_of(const Goal& goal, const Sketch& sketch) {
  const Traits& traits = sketch.traits[goal.node];
  return goal.is_partial == (traits.pieces > 0) && sketch.grain == Grain::cpu ? traits.product : -1;
}

std::optional<std::int64_t> first_row_of(const Goal& goal, const Sketch& sketch) {
  const Traits& traits = sketch.traits[goal.shaped_like];
  if (traits.interior.empty()) return std::nullopt;
  const Shape& shape = sketch.graph[goal.shaped_like].shape;
  for (const int axis : axis_order(shape, traits.strides)) {
    if (has_margin(traits.interior[axis], shape[axis])) return goal.box.origin[axis];
  }
  return std::nullopt;
}

}  // namespace

DimSet Placing::bind(DimNames& dims, const Box& box, const AxisLabels& labels, DimSet taken,
                     Index& index) const {
  DimSet bound;
  for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis].constant += box.origin[axis];
  for (const Box::Side& side : box.sides) {
    const DimId dim = dims.take(quantities_.extent(side.extent), labels[side.axis], taken | bound);
    index[side.axis].add(dim, {side.step});
    bound |= {dim};
  }
  return bound;
}

BoxLoops Placing::domain_of(const Goal& goal, DimNames& dims) const {
  BoxLoops domain{Index(goal.box.origin.size())};
  domain.dims = bind(dims, goal.box, sketch_.traits[goal.shaped_like].labels, {}, domain.index);
  for (std::size_t axis = 0; goal.is_partial && axis < domain.index.size(); ++axis) {
    if (contains(reduced_axes(sketch_.graph[goal.node]), axis))
      domain.reduced |= domain.index[axis].dims();
  }
  return domain;
}

Placing::Place Placing::place(const Goal& goal) {
  const int level = sketch_.traits[goal.node].level - (goal.is_partial ? 1 : 0);
  if (level >= std::ssize(stages_of_level_)) stages_of_level_.resize(level + 1);
  std::vector<StageId>& peers = stages_of_level_[level];
  const std::size_t tried = std::min<std::size_t>(peers.size(), tuning::kStagesTried);
  for (auto id = peers.rbegin(); id != peers.rbegin() + static_cast<std::ptrdiff_t>(tried); ++id) {
    if (goal.first_reader >= 0 && !sketch_.runs_before(*id, goal.first_reader)) break;
    StageSketch& stage = sketch_.stages[*id];
    if (!stage.has_room() || has_many_streams(stage, sketch_, goal)) continue;
    DimNames dims = stage.dims;
    BoxLoops domain = domain_of(goal, dims);
    const std::size_t to_come =
        goal.inner_dims == 0 ? 0 : goal.inner_dims * (parts_written(stage, sketch_, goal) + 1);
    if (dims.all().size() + to_come > kMaxDims || !admits(stage, goal, domain)) continue;
    stage.dims = std::move(dims);
    enter(stage, goal, domain);
    return {*id, std::move(domain)};
  }

  peers.push_back(static_cast<StageId>(sketch_.stages.size()));
  return open_stage(goal, level);
}

Placing::Place Placing::place_alone(const Goal& goal) {
  Place place = open_stage(goal, sketch_.traits[goal.node].level);
  sketch_.stages[place.stage].is_closed = true;
  return place;
}

Placing::Place Placing::open_stage(const Goal& goal, int level) {
  const auto id = static_cast<StageId>(sketch_.stages.size());
  StageSketch& stage = sketch_.stages.emplace_back(StageSketch{.level = level});
  BoxLoops domain = domain_of(goal, stage.dims);
  stage.parallel = domain.dims;
  const Shape& shape = sketch_.graph[goal.shaped_like].shape;
  for (const int axis : axis_order(shape, sketch_.traits[goal.shaped_like].strides)) {
    for (const DimId dim : domain.index[axis].dims()) stage.memory_order.push_back(dim);
  }
  enter(stage, goal, domain);
  return {id, std::move(domain)};
}

std::optional<Placing::Place> Placing::place_beside(const Demand& demand) {
  StageSketch& stage = sketch_.stages[demand.stage];
  const Index& index = sketch_.indices[demand.index];
  if (!is_whole(index, sketch_.graph[demand.node].shape, stage.dims.all(), quantities_))
    return std::nullopt;
  const Goal goal{demand.node, demand.node, Box::of(sketch_.graph[demand.node].shape)};
  const BoxLoops domain{index, dims_of(index)};
  if (domain.dims.meets(stage.dims.in_sequence()) || !stage.has_room() ||
      !admits(stage, goal, domain))
    return std::nullopt;
  enter(stage, goal, domain);
  return Place{demand.stage, domain};
}

bool Placing::admits(const StageSketch& stage, const Goal& goal, const BoxLoops& domain) const {
  if (stage.is_closed || stage.writes.size() >= tuning::kMostStores) return false;
  if (goal.is_partial && !admits_partials(stage, goal, domain)) return false;
  // Tiles share their loops only with other results of the same product, or with plain maps.
  if (const NodeId product = product_of(goal, sketch_); product >= 0 || stage.product >= 0) {
    return domain.dims == stage.writes[0].dims && domain.dims == stage.parallel &&
           !goal.is_partial && stage.pieces == 0 &&
           (product == stage.product || std::min(product, stage.product) < 0);
  }
  const DimSet parallel = stage.parallel & domain.dims;
  if (!stage.may_narrow_to(parallel)) return false;
  // A border shares loops only with its like in the same rows, which need the same rows of a ring.
  if (const auto first_row = first_row_of(goal, sketch_); first_row || stage.first_row) {
    return domain.dims == stage.writes[0].dims &&
           (!first_row || !stage.first_row || first_row == stage.first_row);
  }
  if (domain.dims == stage.writes[0].dims) return true;

  // Other loops are worth joining only to share a pass over an input.
  const Traits& traits = sketch_.traits[goal.node];
  if (traits.has_scan) return false;  // It may take the only dim that would be left parallel.
  const double size = nominal_size(sketch_.graph[goal.shaped_like].shape);
  const auto known = static_cast<DimId>(stage.dims.all().size());
  const bool brings_loops = std::ranges::any_of(domain.index, [&](const Affine& position) {
    return !position.parts.empty() && position.parts.back().variable >= known;
  });
  if ((traits.inputs & stage.inputs) == 0 || parallel.empty() ||
      !stage.results_of_positions.empty())
    return false;
  if (brings_loops && (parallel != stage.parallel || size > stage.work || traits.has_seams))
    return false;
  return (parallel == stage.parallel && !brings_loops) ||
         stage.has_enough_tasks(parallel, std::max(stage.work, traits.work), sketch_.grain);
}

bool Placing::admits_partials(const StageSketch& stage, const Goal& goal,
                              const BoxLoops& domain) const {
  const Traits& traits = sketch_.traits[goal.node];
  const bool suits = stage.pieces > 0
                         ? stage.pieces == traits.pieces && stage.crossed == domain.reduced
                         : (traits.inputs & stage.inputs) != 0;
  const bool needs_registers = finds_position(sketch_.graph[goal.node].reduction);
  return suits && stage.parallel.meets(domain.reduced) &&
         (!needs_registers || (domain.dims - domain.reduced).within(stage.parallel));
}

void Placing::enter(StageSketch& stage, const Goal& goal, const BoxLoops& domain) const {
  const Traits& traits = sketch_.traits[goal.node];
  stage.parallel &= domain.dims;
  stage.work = std::max(stage.work, traits.work);
  stage.inputs |= traits.inputs;
  stage.product = std::max(stage.product, product_of(goal, sketch_));
  if (!stage.first_row) stage.first_row = first_row_of(goal, sketch_);
  if (!goal.is_partial) return;
  stage.crossed = domain.reduced;
  stage.pieces = traits.pieces;
  if (finds_position(sketch_.graph[goal.node].reduction)) {
    stage.results_of_positions |= domain.dims - domain.reduced;
  }
}

}  // namespace kiln::ir
