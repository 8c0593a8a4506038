#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// A temporary that is written and read in order need never exist whole. The stages around it take
// turns, each running the tasks for one band of rows, and a ring in the thread's scratch holds the
// rows that are still needed. The stages' code is the same as for a whole temporary.
namespace kiln::ir {

struct Ring {
  /// The bytes of the temporary that matter during one band.
  struct Window {
    std::int64_t origin;  ///< The one at the ring's start.
    std::int64_t low;     ///< No earlier one is needed again.
    std::int64_t high;    ///< No later one has been written.
  };

  int buffer;
  int argument;         ///< Which of a stage's arguments is its offset from the workspace.
  std::int64_t offset;  ///< From the first of the pipeline's rings.
  std::int64_t bytes;
  std::vector<Window> windows;
};

/// A stage's part in a pipeline.
struct Turns {
  std::vector<std::int64_t> first_task;  ///< For each band, and then the end of the last.
  /// A thread that starts in the middle runs this stage for so many earlier bands too.
  std::int64_t lead = 0;
};

/// Stages that run as one.
struct Pipeline {
  std::size_t first_stage = 0;
  std::int64_t bands = 0;
  std::int64_t bands_a_task = 1;
  std::int64_t lead = 0;       ///< The longest of any stage.
  std::vector<Turns> turns{};  ///< For each stage.
  std::vector<Ring> rings{};
  /// The scratch has the stages' own bytes, then the rings, and then the arguments that name them.
  std::int64_t stage_bytes = 0;
  std::int64_t arguments = 0;
  int workspace_argument = 0;

  [[nodiscard]] bool has(std::size_t stage) const {
    return stage >= first_stage && stage < first_stage + turns.size();
  }
  [[nodiscard]] std::int64_t ring_bytes() const { return rings.back().offset + rings.back().bytes; }
};

}  // namespace kiln::ir
