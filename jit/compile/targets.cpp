#include "jit/compile/targets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/backend.hpp"
#include "backends/cuda/ptx.hpp"
#include "jit/os/locks.hpp"

namespace kiln::detail {
namespace {

constexpr Target target_of(const Backend& backend) {
  return std::ranges::find(kTargets, backend.name, &NamedTarget::name)->value;
}
static_assert(kTargets.size() == kBackends.size() + 2 &&
              std::ranges::count(kBackends, Target::automatic, target_of) == 0);

const Backend& backend_of(Target target) {
  const auto* found = std::ranges::find(kBackends, target, target_of);
  if (found == kBackends.end()) throw Error(Error::Kind::value, "the target is unknown");
  return *found;
}

std::unique_lock<std::mutex> hold_to_ask(const Backend& backend) {
  return hold(backend.has_own_locks ? Lock::backend : Lock::setup);
}

std::unique_lock<std::mutex> hold_to_generate(const Backend& backend) {
  return backend.has_own_locks ? hold(Lock::backend) : std::unique_lock<std::mutex>();
}

}  // namespace

std::vector<Target> usable_targets() {
  std::vector<Target> usable;
  for (const Backend& backend : kBackends) {
    if (obstacle_to(target_of(backend)).empty()) usable.push_back(target_of(backend));
  }
  return usable;
}

Target best_automatic_target() {
  for (const Backend& backend : kBackends) {
    if (backend.is_automatic && obstacle_to(target_of(backend)).empty()) return target_of(backend);
  }
  throw Error(Error::Kind::target, "this process can run no target");
}

std::string_view obstacle_to(Target target) {
  if (target == Target::cuda) {
    const auto lock = hold(Lock::driver);
    return cuda::why_unusable();
  }
  const Backend& backend = backend_of(target);
  const auto lock = hold_to_ask(backend);
  return backend.why_unusable();
}

const cuda::Device& open_device(int number) {
  const auto lock = hold(Lock::driver);
  return cuda::open(number);
}

ir::Machine machine_of(Target target) {
  if (target == Target::cuda) return cuda::machine();
  const Backend& backend = backend_of(target);
  const auto lock = hold_to_ask(backend);
  return backend.machine();
}

std::unique_ptr<ir::Executable> generate(Target target, std::span<const ir::Program> programs,
                                         std::string_view perf_name) {
  const Backend& backend = backend_of(target);
  const auto lock = hold_to_generate(backend);
  return backend.compile(programs, perf_name);
}

Target target_to_dump(Target target, Level level) {
  using enum Backend::Listing;
  if (level == Level::llvm)
    return target_of(*std::ranges::find(kBackends, llvm_ir, &Backend::listing));
  if (level == Level::ptx) return Target::cuda;
  if (target == Target::cuda) {
    if (level != Level::assembly) return target;
    throw Error(Error::Kind::value, "the cuda target has no assembly: ask for its ptx");
  }
  const Backend& backend = backend_of(target);
  if (level != Level::assembly || backend.listing == assembly) return target;
  std::string others;
  for (const Backend& other : kBackends) {
    if (other.listing == assembly) others.append(others.empty() ? "" : " or ").append(other.name);
  }
  throw Error(Error::Kind::value,
              fmt::format("the {} target has no assembly: ask for its {}, or for {}", backend.name,
                          backend.listing == llvm_ir ? "llvm IR" : "program", others));
}

std::string listing(Target target, std::span<const ir::Program> programs) {
  if (target == Target::cuda) return cuda::write_ptx(programs).text;
  const Backend& backend = backend_of(target);
  const auto lock = hold_to_generate(backend);
  return backend.list(programs);
}

}  // namespace kiln::detail
