#pragma once

#include <span>
#include <vector>

#include "backends/llvm/writer.hpp"
#include "ir/program/program.hpp"

namespace kiln::llvm_target {

/// Adds a program to the module, as a `StageFunction` of that name.
void translate(const ir::Program& program, LLVMModuleRef module, const char* name);

/// An instruction that only computes. `operand` is the kind of its first operand.
Value compute(const Writer& write, const ir::Instruction& instruction, ir::Kind operand,
              std::span<const Value> in);

/// An instruction that has an address. Returns its value, or the columns of a tile, or nothing.
std::vector<Value> access(const Writer& write, const ir::Instruction& instruction,
                          std::span<const Value> in);

/// Each lane of type `lane` from `origin` plus its `i64` offset in bytes.
Value gather(const Writer& write, Type lane, Value origin, Value offsets);

}  // namespace kiln::llvm_target
