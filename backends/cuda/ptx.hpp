#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ir/machine.hpp"
#include "ir/program/program.hpp"

// Programs as PTX. Nothing here needs the driver, and the text is the same for every card.
namespace kiln::cuda {

ir::Machine machine();

/// How to launch one stage.
///
/// Its parameters are 8 bytes each: the first task, the end of the tasks, the address of the
/// scratch, the bytes of scratch that each task has there, and then the `arguments`. A launch has
/// just enough blocks for its tasks, so a stage with scratch may take several.
struct Entry {
  static constexpr int kFixedParameters = 4;
  static constexpr std::size_t kMostParameters = 512;  ///< Every card takes 4 KiB of them.

  std::string name;
  int threads = 0;  ///< Of a block, all along x.
  int tasks_a_block = 1;
  /// Places among a stage's arguments, as `ir::Launch` has them. A number comes as its own word,
  /// not by address. In the stop flag's place is the address of 4 bytes, which a bad index sets to
  /// `ir::kBadIndex`.
  std::vector<int> arguments{};
  bool uses_scratch = false;
  bool can_fail = false;
};

struct Ptx {
  std::string text;
  std::vector<Entry> entries;  ///< One for each program.
};

/// Throws `ir::Error` for a program that no card could run.
Ptx write_ptx(std::span<const ir::Program> programs);

}  // namespace kiln::cuda
