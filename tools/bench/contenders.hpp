#pragma once

#include <cstdint>
#include <functional>

namespace kiln::bench {

enum class Operation : std::uint8_t { relu, sigmoid, sum, softmax };

/// An operation on a packed `f32` matrix. `sum` is of everything, and `softmax` is along rows.
struct Problem {
  Operation operation;
  std::int64_t rows;
  std::int64_t columns;
  const float* x;
  float* y;
};

/// Solves a problem on one thread, with all that can be set up beforehand done.
using Call = std::function<void()>;

Call with_onednn(const Problem& problem);
Call with_xnnpack(const Problem& problem);
Call with_eigen(const Problem& problem);

}  // namespace kiln::bench
