#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

/// The `llvm` target. Its work is done by a module that is loaded when first needed. All but
/// `why_unusable` throw `ir::Error` if there is no module.
namespace kiln::llvm_target {

/// Why this process cannot run the target, as a clause in lower case; empty if it can. This looks
/// for the module's file, and does not load it.
std::string_view why_unusable();

/// The host, as LLVM sees it.
ir::Machine machine();

std::unique_ptr<ir::Executable> compile(std::span<const ir::Program> programs);

/// The LLVM IR that `compile` would generate code from.
std::string ir_text(std::span<const ir::Program> programs);

}  // namespace kiln::llvm_target
