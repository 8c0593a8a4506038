#pragma once

#include <kiln/types.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

// The one place that knows which back ends there are. No function here takes `Target::automatic`.
namespace kiln::detail {

/// Empty if this process can run the target.
std::string_view obstacle_to(Target target);

/// Throws if this build cannot even generate code for the target.
ir::Machine machine_of(Target target);

/// Unless `perf_name` is empty, profilers see the code under that name.
std::unique_ptr<ir::Executable> generate(Target target, std::span<const ir::Program> programs,
                                         std::string_view perf_name);

/// Assembly for the x86 targets and LLVM IR for `llvm`.
std::string listing(Target target, std::span<const ir::Program> programs);

}  // namespace kiln::detail
