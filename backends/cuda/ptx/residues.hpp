#pragma once

#include <utility>
#include <vector>

#include "ir/program/program.hpp"

// A misaligned access ends the whole process's use of the card. So no access is made wider than the
// arithmetic of its own address proves to be safe.
namespace kiln::cuda {

/// An integer modulo `ir::kWidestAccess`, as a constant plus multiples of unknowns.
struct Residue {
  int constant = 0;
  std::vector<std::pair<ir::ValueId, int>> multiples{};  ///< By the value that brings the unknown.

  /// Adds `other * factor`.
  Residue& add(const Residue& other, std::int64_t factor);
  /// The largest power of two that surely divides it.
  [[nodiscard]] int alignment() const;
};

class Residues {
 public:
  explicit Residues(const ir::Program& program);

  /// Of a scalar, or of any one lane of integers.
  [[nodiscard]] const Residue& of(ir::ValueId id) const { return residues_[id]; }
  [[nodiscard]] Residue of_address(const ir::Instruction& access) const;

 private:
  [[nodiscard]] Residue find(ir::ValueId id) const;

  const ir::Program& program_;
  std::vector<Residue> residues_;
};

}  // namespace kiln::cuda
