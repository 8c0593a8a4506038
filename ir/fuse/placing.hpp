#pragma once

#include <optional>
#include <vector>

#include "ir/fuse/sketch.hpp"

namespace kiln::ir {

/// Elements of a node that some stage must write.
struct Goal {
  NodeId node;
  NodeId shaped_like;  ///< The node that `box` is of: the operand, for partials and for a reshape.
  Box box;
  bool is_partial = false;
  /// The first stage to read them, which the writer must run before; -1 for a result.
  StageId first_reader = -1;
  std::size_t inner_dims = 0;  ///< What a reduction's own loops may add to the stage, for each box.
};

/// Chooses the stage in which each goal is written.
class Placing {
 public:
  Placing(Sketch& sketch, Quantities& quantities) : sketch_(sketch), quantities_(quantities) {}

  struct Place {
    StageId stage;
    BoxLoops domain;
  };
  /// In a stage whose loops suit it, else in a new one.
  Place place(const Goal& goal);
  /// In a new stage, which runs before all that there are at its level, and takes nothing else.
  Place place_alone(const Goal& goal);
  /// In the loops of a demand, if those run over the whole node once and can take a store.
  std::optional<Place> place_beside(const Demand& demand);

  /// Adds the box's sides to the index, as dims that are not `taken`, and returns them.
  DimSet bind(DimNames& dims, const Box& box, const AxisLabels& labels, DimSet taken,
              Index& index) const;

 private:
  Place open_stage(const Goal& goal, int level);
  [[nodiscard]] BoxLoops domain_of(const Goal& goal, DimNames& dims) const;
  [[nodiscard]] bool admits(const StageSketch& stage, const Goal& goal,
                            const BoxLoops& domain) const;
  [[nodiscard]] bool admits_partials(const StageSketch& stage, const Goal& goal,
                                     const BoxLoops& domain) const;
  void enter(StageSketch& stage, const Goal& goal, const BoxLoops& domain) const;

  Sketch& sketch_;
  Quantities& quantities_;
  std::vector<std::vector<StageId>> stages_of_level_;
};

}  // namespace kiln::ir
