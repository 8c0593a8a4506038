#pragma once

#include <span>

#include "ir/fuse/sketch.hpp"

namespace kiln::ir {

/// Weighs computing a node wherever it is demanded against storing it once.
class Storing {
 public:
  explicit Storing(const Sketch& sketch);

  /// Whether it pays to store a map or a gather, given all its demands.
  [[nodiscard]] bool pays(NodeId id, std::span<const DemandId> demands) const;
  /// The same for a reduction that is not split.
  [[nodiscard]] bool pays_for_reduction(NodeId id, std::span<const DemandId> demands) const;
  /// The same for a scan, which must be stored if some demand's loops cannot run it.
  [[nodiscard]] bool pays_for_scan(NodeId id, std::span<const DemandId> demands) const;
  /// Whether the stage should keep parallel only the loops that the demand depends on, so that an
  /// outer product beneath it is computed a strip at a time and never stored.
  [[nodiscard]] bool wants_strips(const Demand& demand) const;
  /// Whether a product needs a stage of its own to get good tiles, and is cheap enough to store.
  [[nodiscard]] bool is_better_apart(NodeId id, std::span<const DemandId> demands) const;
  /// Whether a reduction's results are needed once, and then a few blocks of them looked up, as a
  /// top-k's scores are. It is then not worth storing, if it runs about as fast in sequence.
  [[nodiscard]] bool is_hardly_repeated(NodeId id, std::span<const DemandId> demands) const;
  /// Whether a reduction uses each element for many results, as a convolution does. Its register
  /// tiles then gain far more from having no borders than a padded copy costs.
  [[nodiscard]] bool feeds_tiles(std::span<const DemandId> demands) const;
  /// The share of the node's elements that the demands ask for, counting each demand apart.
  [[nodiscard]] double share_demanded(NodeId id, std::span<const DemandId> demands) const;
  /// Whether two of the demands may ask for the same element.
  [[nodiscard]] bool may_overlap(std::span<const DemandId> demands) const;

 private:
  /// What leaving a node unstored would take.
  struct Unstored {
    double cost;            ///< Of an element.
    double code;            ///< The size of one copy of its code.
    double elements;        ///< Those computed, in all.
    double slowdown = 1;    ///< Of each of them.
    double disruption = 0;  ///< What it costs the stages' other work.
  };

  [[nodiscard]] bool is_cheaper_than(const Unstored& unstored, NodeId id,
                                     std::span<const DemandId> demands) const;
  [[nodiscard]] double stored_bytes(NodeId id) const;
  /// Whether it is larger than a kept workspace, and than `margin` times every input and result.
  [[nodiscard]] bool is_oversize(NodeId id, double margin) const;
  [[nodiscard]] double distinct_elements(const Demand& demand) const;
  [[nodiscard]] bool are_neighbours(std::span<const DemandId> demands) const;
  /// The results for which a product needs each element; 0 if it is no factor of one.
  [[nodiscard]] double uses_in_sums(const Demand& demand) const;
  [[nodiscard]] bool is_factor_to_store(const Demand& demand) const;
  [[nodiscard]] double repeats(const Demand& demand) const;
  [[nodiscard]] bool disrupts(const Demand& demand, NodeId reduction) const;

  const Sketch& sketch_;
  double largest_array_ = 0;
};

}  // namespace kiln::ir
