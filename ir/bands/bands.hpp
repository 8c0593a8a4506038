#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/plan/plan.hpp"
#include "ir/program/executable.hpp"

namespace kiln::ir {

/// Stages from `first` up to `end`.
struct StageRun {
  std::size_t first, end;
};

/// Before the stages are scheduled: marks the temporaries that may be rings, brings the stages
/// around them together, and limits those stages' dims to a band. Gives the runs of such stages.
std::vector<StageRun> find_rings(Plan& plan, std::int64_t band_bytes);

/// After: makes a pipeline of the run, if its tasks as they turned out leave the rings small.
void plan_pipeline(Plan& plan, StageRun run, std::int64_t band_bytes, Quantities& quantities);

/// Once the stages' arguments are all known: adds to the scratch what the pipelines need.
void make_room_for_rings(Plan& plan, Quantities& quantities);

/// Once the stages are lowered: gives the launch one stage for each pipeline.
void join_stages(Launch& launch, std::span<const Pipeline> pipelines);

/// What runs that launch, given what runs each of the plan's own stages.
std::unique_ptr<Executable> in_bands(std::unique_ptr<Executable> stages,
                                     std::vector<Pipeline> pipelines);

}  // namespace kiln::ir
