#include "ir/plan/neighbours.hpp"

#include <algorithm>
#include <bitset>
#include <cstdlib>

#include "ir/plan/costs.hpp"

namespace kiln::ir {

std::optional<Neighbours> neighbours_of(const Term& load, DimId lane, const Stage& stage,
                                        const Machine& machine) {
  constexpr int kReach = 64;  // In elements, to either side.
  const int size = size_of(load.type);
  const Affine::Part step = load.affine.along(lane);
  if (!machine.all_widths || size < 4 || !load.operands.empty() || step.formula >= 0 ||
      stage.terms.size() > tuning::kMostTermsCompared ||
      classify(load, lane, stage, machine).pattern != Pattern::scattered) {
    return std::nullopt;
  }
  std::bitset<2 * kReach + 1> is_loaded;
  for (const Term& other : stage.terms) {
    const std::int64_t gap = other.affine.constant - load.affine.constant;
    if (other.is_plain_load() && other.buffer == load.buffer && other.type == load.type &&
        gap % size == 0 && std::abs(gap / size) <= kReach &&
        other.affine.parts == load.affine.parts) {
      is_loaded.set(kReach + gap / size);
    }
  }
  int before = 0;
  int after = 0;
  while (before < kReach && is_loaded[kReach - before - 1]) ++before;
  while (after < kReach && is_loaded[kReach + after + 1]) ++after;
  // The loads of a longer run would not agree on where its tiles start.
  if (before + after >= kReach) return std::nullopt;
  const int column = before % machine.lanes;
  const int columns = std::min(column + 1 + after, machine.lanes);
  if (columns < tuning::kFewestNeighbours ||
      std::int64_t{columns} * size > std::abs(step.coefficient))
    return std::nullopt;
  return Neighbours{column, columns};
}

}  // namespace kiln::ir
