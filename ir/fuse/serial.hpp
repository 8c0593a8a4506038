#pragma once

#include <optional>

#include "ir/graph/graph.hpp"
#include "ir/index/quantities.hpp"

namespace kiln::ir {

/// A scan and a scatter each run in order along one axis. Where the other axes leave too little for
/// the lanes and threads, this cuts that one into pieces, by the shapes alone; and it cuts the rows
/// of a top-k into blocks. For a GPU it writes what it can as reductions, and refuses the rest.
/// Gives nothing if the graph has no such work.
std::optional<Graph> rewrite_serial_work(const Graph& graph, bool for_gpu, Quantities& quantities);

}  // namespace kiln::ir
