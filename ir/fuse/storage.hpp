#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/fuse/survey.hpp"
#include "ir/index/indexing.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// What of a node a buffer holds.
enum class Content : std::uint8_t {
  value,
  partials,   ///< Of a split reduction; for `argmax` and `argmin`, the extremes.
  positions,  ///< Where each piece found its extreme.
};

/// Elements that some stage must write.
struct Goal {
  NodeId node = -1;
  Content content = Content::value;
  BufferId buffer = -1;
  Box box{};  ///< Of the node, or for partials of its operand.
};

/// The buffers of a plan, and the goals that no stage has taken yet. Planning runs backwards from
/// the results, and a stage that reads a temporary leaves the goal of writing it.
class Storage {
 public:
  Storage(const Graph& graph, std::span<const Strides> strides, const std::vector<Traits>& traits,
          Quantities& quantities);

  /// A buffer for the node that no stage planned so far writes.
  BufferId temporary(NodeId id, Content content);
  /// Makes it a goal to fill the buffer, if it is a temporary and is not one yet.
  void demand(BufferId buffer);
  /// Notes that a stage writes to this goal's buffer, so that no earlier one may read it.
  void claim(const Goal& goal);

  std::vector<Buffer> buffers;
  std::vector<Goal> goals;

 private:
  const Graph& graph_;
  const std::vector<Traits>& traits_;
  Quantities& quantities_;
  std::vector<std::array<BufferId, 3>> unwritten_;  ///< For each node and content; 0 for none.
  std::vector<Goal> dormant_;                       ///< For each buffer, until it is demanded.
};

/// The type in which a reduction node accumulates; for `argmax` and `argmin`, their extreme.
Type accumulator_type(const Graph& graph, const Node& node);
/// The type in which `argmax` and `argmin` count.
Type position_type(const Graph& graph, const Node& node);

}  // namespace kiln::ir
