#pragma once

#include <array>
#include <kiln/kernel.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

// The table of back ends, by the public names and under the right locks. No function here takes
// `Target::automatic`, and all refuse a number that is no target. `cuda` has no row in that table,
// since its code is launched on a stream and is no `ir::Executable`.
namespace kiln::detail {

struct NamedTarget {
  Target value;
  std::string_view name;  ///< That of its back end.
};

inline constexpr auto kTargets = std::to_array<NamedTarget>({
    {Target::automatic, "automatic"},
    {Target::avx512, "avx512"},
    {Target::avx2, "avx2"},
    {Target::llvm, "llvm"},
    {Target::fallback, "fallback"},
    {Target::cuda, "cuda"},
});

/// Those of the CPU that this process can run, best first.
std::vector<Target> usable_targets();
/// The best of those that need not be asked for by name.
Target best_automatic_target();

/// Empty if this process can run the target.
std::string_view obstacle_to(Target target);

/// Throws if this build cannot even generate code for the target.
ir::Machine machine_of(Target target);

/// Loads the driver, if need be. Throws if the device cannot run kernels.
const cuda::Device& open_device(int number);

/// For a target of the CPU. Unless `perf_name` is empty, profilers see the code under that name.
std::unique_ptr<ir::Executable> generate(Target target, std::span<const ir::Program> programs,
                                         std::string_view perf_name);

/// The target that a dump of `target` at `level` is about. Throws if it has no such level.
Target target_to_dump(Target target, Level level);

std::string listing(Target target, std::span<const ir::Program> programs);

}  // namespace kiln::detail
