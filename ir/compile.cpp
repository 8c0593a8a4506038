#include "ir/compile.hpp"

#include "ir/bands/bands.hpp"
#include "ir/fuse/fuse.hpp"
#include "ir/fuse/serial.hpp"
#include "ir/fuse/stencils.hpp"
#include "ir/graph/one_pass.hpp"
#include "ir/lower/lower.hpp"
#include "ir/lower/subroutines.hpp"
#include "ir/plan/buffers.hpp"
#include "ir/plan/print.hpp"
#include "ir/plan/verify.hpp"
#include "ir/policy/policy.hpp"
#include "ir/program/verify.hpp"
#include "ir/schedule/cut.hpp"
#include "ir/schedule/masks.hpp"

namespace kiln::ir {
namespace {

Plan make_stages(const Request& request, Quantities& quantities) {
  const auto fuse_for = [&](const Graph& graph, Grain grain) {
    return fuse(graph, request.strides, request.accuracy, grain, quantities);
  };
  const std::optional<Graph> stencils = rewrite_stencils(request.graph, request.machine.fma);
  const Graph& plain = stencils ? *stencils : request.graph;
  const std::optional<Graph> serial = rewrite_serial_work(plain, request.machine.gpu, quantities);
  const Graph& given = serial ? *serial : plain;
  if (!request.machine.gpu) {
    Plan plan = fuse_for(given, Grain::cpu);
    skip_masked_turns(plan, quantities);
    return plan;
  }
  // A GPU's caches are too small for a second pass over a long row to be cheap.
  const Graph graph = with_moments_in_one_pass(given);
  // Such a row takes two launches if it can be cut. If not, each of its reductions takes two.
  Plan plan = fuse_for(graph, Grain::whole_rows);
  if (cut_long_rows(plan, request.machine, quantities)) return plan;
  return fuse_for(graph, Grain::gpu);
}

Launch::Stage schedule(Stage& stage, Plan& plan, const Request& request, Quantities& quantities) {
  if (stage.sort) {
    stage.scratch_bytes = stage.sort->scratch_bytes(quantities);
    return {stage.sort->tasks(quantities), stage.sort->nanoseconds(quantities)};
  }
  Draft draft(stage, plan.buffers, request.machine, quantities);
  request.policy ? request.policy(draft) : schedule_for_machine(draft);
  return std::move(draft).finish();
}

Plan make_plan(const Request& request) {
  Quantities quantities;
  // What is stored comes first, since each stage is then scheduled by itself.
  Plan plan = make_stages(request, quantities);
  for (std::size_t array = 0; array < request.alignments.size(); ++array) {
    plan.buffers[array].alignment = request.alignments[array];
  }
  // A stage that takes turns with others needs short tasks, so this comes before scheduling.
  const bool is_in_order = std::ranges::none_of(
      plan.stages, [](const Stage& stage) { return stage.sort || stage.scatters(); });
  const std::vector<StageRun> runs = find_rings(plan, is_in_order ? request.band_bytes : 0);
  Launch& launch = plan.launch;
  for (Stage& stage : plan.stages) {
    launch.stages.push_back(schedule(stage, plan, request, quantities));
    const Quantity scratch_bytes = quantities.sum(stage.scratch_bytes, {bytes_for_calls(stage)});
    launch.scratch_bytes = quantities.maximum(launch.scratch_bytes, scratch_bytes);
  }
  for (const StageRun run : runs) plan_pipeline(plan, run, request.band_bytes, quantities);
  // What may share memory shows only in the order of the loops.
  launch.workspace_bytes = place_temporaries(plan, quantities);
  launch.in_place = find_in_place(plan, request.graph, quantities);
  make_room_for_rings(plan, quantities);
  // A caller sizes its workspace once, for the greatest lengths.
  launch.workspace_bytes = quantities.with_room_for_shorter(launch.workspace_bytes);
  launch.scratch_bytes = quantities.with_room_for_shorter(launch.scratch_bytes);
  launch.formulas = quantities.formulas();
  return plan;
}

}  // namespace

Compiled compile(const Request& request) {
  Plan plan = make_plan(request);
  // The verifiers cost little, so every build has them turn a fault of kiln's into an error.
  verify(plan, request.graph);
  Compiled compiled;
  compiled.programs.reserve(plan.stages.size());
  for (const Stage& stage : plan.stages) {
    if (const std::optional<Sort>& sort = stage.sort) {
      const auto offset = [&](BufferId id) {
        return id < 0 ? Quantity{} : plan.buffers[id].offset.value();
      };
      compiled.sorts.push_back({*sort, compiled.programs.size(), plan.arrays, offset(sort->keys),
                                offset(sort->result), offset(sort->bounds)});
    }
    verify(compiled.programs.emplace_back(lower(plan, stage, request)), request.machine);
  }
  if (request.explain) compiled.plan = to_string(plan, request);
  join_stages(plan.launch, plan.pipelines);
  compiled.launch = std::move(plan.launch);
  compiled.pipelines = std::move(plan.pipelines);
  return compiled;
}

}  // namespace kiln::ir
