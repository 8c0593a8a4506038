#pragma once

#include <span>
#include <vector>

#include "ir/lang/tracer.hpp"
#include "ir/text/source.hpp"

namespace kiln::ir::text {

/// Runs parsed text on an object for each of its inputs, and finishes the trace. An error says
/// where in the text it arose.
Graph evaluate(const Source& source, lang::Tracer& tracer, std::span<const lang::Object> inputs);

/// The same, as a part of a trace that goes on.
std::vector<lang::Object> results_of(const Source& source, lang::Tracer& tracer,
                                     std::span<const lang::Object> inputs);

}  // namespace kiln::ir::text
