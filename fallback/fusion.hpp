#pragma once

#include <cstdint>
#include <vector>

#include "fallback/handlers.hpp"
#include "fallback/step.hpp"
#include "ir/inline_vector.hpp"
#include "ir/program/program.hpp"

namespace kiln::fallback {

/// The part that an instruction plays in a loop that does several.
enum class Fusion : std::uint8_t { none, absorbed, pair, polynomial };

/// An instruction is absorbed only by its one user, in the same run of straight code.
std::vector<Fusion> plan_fusion(const ir::Program& program);

struct Fused {
  Handler run = nullptr;
  ir::InlineVector<ir::ValueId, 4> operands;
  ir::InlineVector<std::int64_t, handlers::kMaxDegree> coefficients;
};

/// The one step for `last`, a pair or a polynomial, and all that it absorbs.
Fused fuse(const ir::Program& program, const std::vector<Fusion>& plan, ir::ValueId last);

}  // namespace kiln::fallback
