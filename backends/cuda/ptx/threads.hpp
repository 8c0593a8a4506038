#pragma once

#include <string>
#include <vector>

#include "backends/cuda/ptx/moves.hpp"
#include "backends/cuda/ptx/writer.hpp"
#include "ir/program/program.hpp"

namespace kiln::cuda {

/// One thread's lanes of a vector; or just one, if they are all alike.
using Lanes = std::vector<Operand>;

inline const Operand& at(const Lanes& lanes, int slot) {
  return lanes[lanes.size() == 1 ? 0 : slot];
}

/// The threads of a block: which task and which lanes each has, and how they meet.
///
/// A thread has `depth` runs of `width` slots. Normally the team's slots hold the lanes in order.
/// With a skew, every lane lies that many slots later and the last few come round to the first, so
/// that each run of an odd row starts at an aligned address.
class Threads {
 public:
  Threads(Writer& out, const ir::Program& program);

  [[nodiscard]] const ir::Team& team() const { return team_; }
  [[nodiscard]] int in_block() const { return tasks_ * team_.count * team_.threads; }
  [[nodiscard]] int tasks_in_block() const { return tasks_; }

  Operand task_in_block();
  Operand team_in_task();
  Operand thread_in_team();

  /// Before any lane is asked for. It is less than the width.
  void set_skew(const Operand& skew) { skew_ = skew; }
  [[nodiscard]] const Operand& skew() const { return skew_; }
  /// The lane that the first slot of a run would hold, were there any before lane 0.
  Operand start_of_run(int run);
  Operand lane(int slot);

  /// Orders the team's accesses to memory.
  void sync();
  /// The opcode `fold`. `may_repeat` if it stands in a loop or a branch.
  Lanes fold(const ir::Instruction& instruction, Lanes lanes, bool may_repeat);

  /// Whether each team has so many bytes of shared memory for its tiles.
  [[nodiscard]] bool has_room_for_tile(std::int64_t bytes) const { return bytes <= tile_bytes_; }
  Pointer tile_memory();

  /// Of the shared memory that has been used.
  [[nodiscard]] std::string declarations() const;

 private:
  enum Area : std::uint8_t { kTiles, kEvenFolds, kOddFolds, kRepeatedFolds, kAreas };

  Operand index();
  Operand team_mask();
  Pointer area(Area which, int bytes);
  Operand combine(const ir::Instruction& fold, Lanes values);
  Operand butterfly(const ir::Instruction& fold, Operand value, int nearest, int threads,
                    const Operand& members);
  void fold_warps(const ir::Instruction& fold, std::span<Operand> values, int apart, Area which);

  Writer& out_;
  ir::Team team_;
  int tasks_ = 1;
  std::int64_t tile_bytes_ = 0;
  Operand skew_ = number(0);
  std::array<int, kAreas> area_bytes_{};
  int folds_ = 0;
};

/// The bytes from row to row of a tile in shared memory.
std::int64_t tile_pitch(const ir::Program& program, const ir::Instruction& tile);

}  // namespace kiln::cuda
