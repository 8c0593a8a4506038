#pragma once

#include <cstddef>
#include <vector>

// Networks of comparisons, which put a few elements in order without a branch.

namespace kiln::ir::lang {

/// Leaves the lesser of two wires on `low`, and the greater on `high`.
struct Comparator {
  std::size_t low, high;
};

struct Network {
  std::vector<Comparator> comparators;
  std::vector<std::size_t> outputs;  ///< The wires that end with the wanted ranks, in order.
};

/// For `count` ranks from `first` on, among `rows` times `columns` wires in C order. It starts by
/// sorting each row alone, which is work that neighbouring windows share.
Network selection_network(std::size_t rows, std::size_t columns, std::size_t first,
                          std::size_t count);

}  // namespace kiln::ir::lang
