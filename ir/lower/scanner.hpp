#pragma once

#include <span>
#include <vector>

#include "ir/lower/access.hpp"

namespace kiln::ir {

/// Emits the steps of scans. The unrolled copies of a scan's loop hand its state on in registers,
/// and the last leaves it in scratch for the next turn.
class Scanner {
 public:
  Scanner(ProgramBuilder& builder, Position& position, Accessor& accessor, const Stage& stage)
      : builder_(builder),
        position_(position),
        accessor_(accessor),
        stage_(stage),
        states_(stage.keeps.size()) {}

  /// The scan's value in a copy, given its operands'. The copies come in order.
  ValueId step(const Step& step, Copy copy, std::span<const ValueId> operands);
  /// Writes the states that had to wait, since a tail that is moved back reads some of them twice.
  void flush();

 private:
  struct Pending {
    const Keep* keep;
    Copy copy;
    ValueId state;
  };

  ValueId state_of_last_turn(const Keep& keep, Copy copy, ValueId initial);
  ValueId advance(const Term& scan, ValueId state, std::span<const ValueId> operands);

  ProgramBuilder& builder_;
  Position& position_;
  Accessor& accessor_;
  const Stage& stage_;
  std::vector<std::vector<ValueId>> states_;  ///< For each keep, after each copy's step.
  std::vector<Pending> pending_;
};

}  // namespace kiln::ir
