#include "ir/schedule/draft.hpp"

#include <utility>

#include "ir/schedule/keeps.hpp"
#include "ir/schedule/partials.hpp"
#include "ir/schedule/sums.hpp"
#include "ir/schedule/time.hpp"

namespace kiln::ir {

Draft::Draft(Stage& stage, std::vector<Buffer>& buffers, const Machine& machine,
             Quantities& quantities)
    : stage_(stage), buffers_(buffers), machine_(machine), quantities_(quantities) {
  stage.lanes = machine.lanes;
}

bool Draft::allows(const Directive& directive) const {
  return std::visit([&](const auto& each) { return is_legal(each); }, directive);
}

void Draft::apply(Directive directive) {
  ensure(allows(directive), "a schedule is not legal");
  std::visit([&](const auto& each) { perform(each); }, directive);
  schedule_.push_back(std::move(directive));
}

Launch::Stage Draft::finish() && {
  ensure(is_nested(), "a schedule builds no loops");
  for (const Loop* loop : loops_) {
    const bool has_pattern = loop->lanes && loop->dim == stage_.periodic;
    ensure(!has_pattern || stage_.step_of(*loop) % stage_.period() == 0,
           "a loop's step is no whole number of its pattern's periods");
  }
  if (const Distribute pieces{stage_.piece_dim, 1}; is_legal(pieces)) perform(pieces);
  const Quantity nanoseconds = estimate_for_each_call(stage_, machine_, quantities_);
  bound_sum_errors(stage_);
  start_accumulators(stage_, buffers_);
  // Memory comes last, as every choice above changes how much is needed.
  place_keeps(stage_, quantities_);
  return {tasks_, nanoseconds};
}

}  // namespace kiln::ir
