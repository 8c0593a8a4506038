#pragma once

#include <string>

#include "ir/graph/graph.hpp"

namespace kiln::ir {

/// One line for each node that a result needs.
std::string to_string(const Graph& graph);

/// "3x4", with `n0`, `n1` … for symbols, or "scalar".
std::string to_string(const Shape& shape);
std::string to_string(Extent extent);

std::string scan_name(Reduction reduction, std::int64_t flags);

}  // namespace kiln::ir
