#include <xnnpack.h>

#include <limits>
#include <memory>

#include "tools/bench/contenders.hpp"

namespace kiln::bench {

// A failure to create or set up leaves the output unwritten, which the caller's check reports.
Call with_xnnpack(const Problem& problem) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto [operation, rows, columns, x, y] = problem;
  const std::size_t size = rows * columns;
  xnn_initialize(nullptr);
  xnn_operator_t op = nullptr;
  switch (operation) {
    case Operation::relu:
      xnn_create_clamp_nc_f32(columns, columns, columns, 0, kInfinity, 0, &op);
      if (op != nullptr) xnn_setup_clamp_nc_f32(op, rows, x, y, nullptr);
      break;
    case Operation::sigmoid:
      xnn_create_sigmoid_nc_f32(columns, columns, columns, 0, &op);
      if (op != nullptr) xnn_setup_sigmoid_nc_f32(op, rows, x, y, nullptr);
      break;
    case Operation::sum:  // It has only a mean, which is scaled below.
      xnn_create_global_average_pooling_ncw_f32(1, -kInfinity, kInfinity, 0, &op);
      if (op != nullptr) xnn_setup_global_average_pooling_ncw_f32(op, 1, size, x, y, nullptr);
      break;
    case Operation::softmax:
      xnn_create_softmax_nc_f32(columns, columns, columns, 0, &op);
      if (op != nullptr) xnn_setup_softmax_nc_f32(op, rows, x, y, nullptr);
      break;
  }
  if (op == nullptr) return [] {};
  return [problem, size, owner = std::shared_ptr<xnn_operator>(op, xnn_delete_operator)] {
    xnn_run_operator(owner.get(), nullptr);
    if (problem.operation == Operation::sum) *problem.y *= static_cast<float>(size);
  };
}

}  // namespace kiln::bench
