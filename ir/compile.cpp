#include "ir/compile.hpp"

#include "ir/lower/lower.hpp"
#include "ir/plan/passes.hpp"
#include "ir/plan/print.hpp"
#include "ir/plan/verify.hpp"
#include "ir/program/verify.hpp"

namespace kiln::ir {
namespace {

Plan make_plan(const Request& request) {
  const Machine& machine = request.machine;
  Quantities quantities;
  Plan plan = fuse_stages(request, quantities);
  Launch& launch = plan.launch;
  for (Stage& stage : plan.stages) {
    // Which loops there are, and their order.
    merge_dims(stage, machine);
    arrange_partials(stage);
    // Their tree and lanes, and then their steps, since those depend on what each body holds.
    nest_loops(stage, plan.buffers, machine);
    unroll_loops(stage, plan.buffers, machine);
    // A task is a whole number of steps, and a sum's length is that of its task.
    launch.stages.push_back(divide_tasks(stage, machine, quantities));
    choose_accumulators(stage);
    bound_sum_errors(stage);
    start_accumulators(stage, plan.buffers);
    // Memory comes last, as every choice above changes how much is needed.
    place_keeps(stage, quantities);
    stream_large_results(stage, plan.buffers, machine);
    plan_prefetches(stage, plan.buffers, machine);
    launch.scratch_bytes = quantities.maximum(launch.scratch_bytes, stage.scratch_bytes);
  }
  launch.workspace_bytes = place_temporaries(plan, quantities);
  launch.in_place = find_in_place(plan, request.graph, quantities);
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
    verify(compiled.programs.emplace_back(lower(plan, stage, request)), request.machine);
  }
  if (request.explain) compiled.plan = to_string(plan, request);
  compiled.launch = std::move(plan.launch);
  return compiled;
}

}  // namespace kiln::ir
