#include "ir/plan/sort.hpp"

#include "ir/index/quantities.hpp"
#include "ir/machine.hpp"

namespace kiln::ir {

Quantity Sort::tasks(Quantities& quantities) const {
  return quantities.product(rows, {std::int64_t{1} << round});
}

Quantity Sort::scratch_bytes(Quantities& quantities) const {
  // Positions are sorted in the result, if that has room for them all.
  if (!gives_positions || is_whole()) return {};
  return quantities.round_up(quantities.product(length, {sizeof(std::int64_t)}), kCacheLine);
}

Quantity Sort::nanoseconds(Quantities& quantities) const {
  const Quantity passes = quantities.quotient(length, {2});
  const Quantity ranks = quantities.product(count, {gives_positions ? 4 : key_bytes / 2});
  return quantities.product(rows, only_halves() ? passes : quantities.sum(passes, ranks));
}

}  // namespace kiln::ir
