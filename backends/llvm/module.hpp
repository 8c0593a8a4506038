#pragma once

#include <memory>
#include <span>
#include <string>

#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

namespace kiln::llvm_target {

/// What the loaded module offers. It holds for one release, whose number is in the file's name.
/// Failures are `std::runtime_error`s, since the two sides do not share the type `ir::Error`.
struct Module {
  ir::Machine (*machine)();
  std::unique_ptr<ir::Executable> (*compile)(std::span<const ir::Program> programs);
  std::string (*ir_text)(std::span<const ir::Program> programs);
};

/// The name of the `Module` in the file.
inline constexpr const char* kModuleSymbol = "kiln_llvm_module";

}  // namespace kiln::llvm_target
