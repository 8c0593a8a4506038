#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/fuse/survey.hpp"
#include "ir/plan/plan.hpp"

// The types and layouts of the buffers that hold nodes.
namespace kiln::ir {

/// What of a node a buffer holds.
enum class Content : std::uint8_t {
  value,
  partials,   ///< Of a split reduction; for `argmax` and `argmin`, the extremes.
  positions,  ///< Where each piece found its extreme.
};

/// The inputs of the graph, and then its results.
std::vector<Buffer> array_buffers(const Graph& graph, std::span<const Strides> strides,
                                  Quantities& quantities);

Buffer temporary_buffer(const Graph& graph, NodeId id, const Traits& traits, Content content,
                        Quantities& quantities);

/// The last stage of a `sort` node that goes to `result`. It adds the other buffers that this
/// needs.
Sort plan_sort(const Graph& graph, NodeId id, BufferId result, std::vector<Buffer>& buffers,
               Quantities& quantities);

/// The narrowest type that holds all the node's values exactly.
Type stored_type(const Node& node, const Traits& traits);
/// The type in which a reduction node accumulates; for `argmax` and `argmin`, their extreme.
Type accumulator_type(const Graph& graph, const Node& node);
/// The type in which `argmax` and `argmin` count.
Type position_type(const Graph& graph, const Node& node);

}  // namespace kiln::ir
