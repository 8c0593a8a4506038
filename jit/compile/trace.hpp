#pragma once

#include <kiln/jit.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.hpp"
#include "ir/graph/number.hpp"
#include "ir/lang/host.hpp"
#include "ir/text/source.hpp"

namespace kiln::detail {

/// What a signature says of one input.
struct Parameter {
  std::string_view name;
  std::optional<ir::Number::Sort> number = std::nullopt;  ///< Set for a plain number, else:
  ir::Type type = ir::Type::f32;
  ir::Shape shape = {};
  bool is_complex = false;  ///< The rest is then about each of its two parts.
};

struct Traced {
  ir::Graph graph;  ///< Its inputs are the parameters that are arrays, then the slots of `host`.
  ir::lang::HostProgram host;
  std::vector<bool> complex_results;  ///< These have one more axis in the graph, as such inputs do.
};

// These fold numbers with the host's arithmetic, so they, `ir::text::parse` and
// `HostProgram::evaluate` all need the default floating-point state.

/// Builds the graph of a kernel's text for one signature.
Traced trace(const ir::text::Source& source, std::span<const Parameter> parameters);

/// Runs the function and gives its script. What it throws passes through.
std::string record(const TracedFunction& function, std::span<const Parameter> parameters);
/// Builds the graph of a script that was recorded with these parameters.
Traced replay(std::string_view script, std::span<const Parameter> parameters);

}  // namespace kiln::detail
