#pragma once

#include <functional>
#include <kiln/expr.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/error.hpp"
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
};

struct Traced {
  ir::Graph graph;  ///< Its inputs are the parameters that are arrays, then the slots of `host`.
  ir::lang::HostProgram host;
};

using TraceFunction = std::function<std::vector<Expr>(std::span<const Expr>)>;

/// Builds a kernel's graph for one signature. Throws `kiln::Error`, or whatever the function
/// throws. Numbers are folded with the host's arithmetic, so this, `ir::text::parse` and
/// `HostProgram::evaluate` all need the default floating-point state.
Traced trace(const ir::text::Source& source, std::span<const Parameter> parameters);
Traced trace(const TraceFunction& function, std::span<const Parameter> parameters);

inline Error to_public(const ir::Error& error) {
  return {static_cast<Error::Kind>(error.kind()), error.what()};
}

}  // namespace kiln::detail
