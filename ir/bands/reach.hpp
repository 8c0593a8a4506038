#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/index/indexing.hpp"
#include "ir/plan/plan.hpp"

// Which bytes of the temporaries a stage touches.
namespace kiln::ir {

/// A load or a store of a temporary.
struct Touch {
  BufferId buffer;
  bool writes;
  const Affine* address;
  /// What its look-ups and its element's size add to the address; nothing if that is not known.
  std::optional<Interval> spread;
};

std::vector<Touch> touches_of(const Stage& stage, const Plan& plan);

/// For each dim, the values that it takes.
using Block = std::vector<Interval>;

/// All the values of each dim, for a stage whose lengths are all constants.
Block whole_block(const Stage& stage);
/// Those of each task of such a stage, once it is scheduled. They may include some that it skips.
std::vector<Block> blocks_of_tasks(const Stage& stage);

/// The first and the last byte.
Interval reach_of(const Touch& touch, const Block& block);

}  // namespace kiln::ir
