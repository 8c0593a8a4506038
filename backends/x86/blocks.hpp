#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/x86/registers.hpp"

namespace kiln::x86 {

/// Allocates registers across the edges of loops and branches.
///
/// A block's opener settles one assignment, its head, and the block's end restores it. So the head
/// is also what holds after the block, whether the body ran or not.
class Blocks {
 public:
  Blocks(const Code& code, Liveness& liveness, Registers& registers, Transcript& out);

  void open(Value opener);
  void close(Value end);

 private:
  struct Block {
    Value opener = kNone;
    Assignment head;
    RegSet carries = 0;
    std::int32_t top = -1;
    std::int32_t exit = -1;
  };
  using Counts = std::array<int, kFiles>;
  /// What a loop's body asks for, leaving out its rare branches.
  struct Demand {
    Counts peak{};  ///< The most values of its own that are live at once.
    bool innermost = true;
  };

  Counts admit_carries(Value opener);
  Demand survey(Value opener);
  void weigh_uses(const Node& node, Value first_carry, int depth);
  void choose_residents(Block& block, const Counts& carries, const Counts& peak);
  void settle_head(Block& block, const Counts& carries, const Counts& peak);
  void define_carries(const Block& block);
  void enter_branch(Block& block);
  void with_counter(Mnemonic mnemonic, const Block& block, Value operand);
  void announce_loop();

  const Code& code_;
  Liveness& liveness_;
  Registers& registers_;
  Transcript& out_;
  std::vector<Block> open_;
  std::vector<Value> residents_;  ///< Values from outside that the block being opened may keep.
  std::vector<float> weights_;    ///< What a register would save each of them; 0 for all others.
};

}  // namespace kiln::x86
