#include "ir/lang/networks.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace kiln::ir::lang {
namespace {

/// Batcher's merge exchange (Knuth, The Art of Computer Programming, algorithm 5.2.2M).
void sort_wires(std::span<const std::size_t> wires, std::vector<Comparator>& comparators) {
  const std::size_t half = std::bit_ceil(wires.size()) / 2;
  for (std::size_t bit = half; bit > 0; bit /= 2) {
    for (std::size_t reach = 2 * half; reach > bit; reach /= 2) {
      const bool is_first = reach == 2 * half;
      const std::size_t distance = is_first ? bit : reach - bit;
      for (std::size_t at = 0; at + distance < wires.size(); ++at) {
        if (((at & bit) == 0) == is_first) comparators.push_back({wires[at], wires[at + distance]});
      }
    }
  }
}

std::vector<std::size_t> spaced(std::size_t first, std::size_t step, std::size_t count) {
  std::vector<std::size_t> wires;
  for (; wires.size() < count; first += step) wires.push_back(first);
  return wires;
}

void drop_unused(Network& network, std::size_t wires) {
  std::vector<bool> is_used(wires);
  for (const std::size_t wire : network.outputs) is_used[wire] = true;
  std::vector<Comparator> used;
  for (auto each = network.comparators.rbegin(); each != network.comparators.rend(); ++each) {
    if (!is_used[each->low] && !is_used[each->high]) continue;
    is_used[each->low] = is_used[each->high] = true;
    used.push_back(*each);
  }
  network.comparators.assign(used.rbegin(), used.rend());
}

}  // namespace

// Once the rows and then the columns are sorted, an element's place bounds its rank. Only those
// that may have a wanted one go on.
Network selection_network(std::size_t rows, std::size_t columns, std::size_t first,
                          std::size_t count) {
  Network network;
  for (std::size_t row = 0; row < rows; ++row)
    sort_wires(spaced(row * columns, 1, columns), network.comparators);
  for (std::size_t column = 0; column < columns; ++column)
    sort_wires(spaced(column, columns, rows), network.comparators);

  const std::size_t wires = rows * columns;
  std::vector<std::size_t> candidates;
  std::size_t below = 0;
  for (std::size_t wire = 0; wire < wires; ++wire) {
    const std::size_t row = wire / columns;
    const std::size_t column = wire % columns;
    const std::size_t least = (row + 1) * (column + 1) - 1;
    const std::size_t most = wires - (rows - row) * (columns - column);
    if (most < first) ++below;
    if (most >= first && least < first + count) candidates.push_back(wire);
  }
  if (rows > 1 && columns > 1) sort_wires(candidates, network.comparators);
  const std::span wanted = std::span(candidates).subspan(first - below, count);
  network.outputs.assign(wanted.begin(), wanted.end());
  drop_unused(network, wires);
  return network;
}

}  // namespace kiln::ir::lang
