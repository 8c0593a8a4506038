#include <Eigen/Core>

#include "tools/bench/contenders.hpp"

namespace kiln::bench {

Call with_eigen(const Problem& problem) {
  return [problem] {
    // Eigen is column-major, so its columns are our rows.
    const Eigen::Map<const Eigen::ArrayXXf> x(problem.x, problem.columns, problem.rows);
    Eigen::Map<Eigen::ArrayXXf> y(problem.y, problem.columns, problem.rows);
    switch (problem.operation) {
      case Operation::relu:
        y = x.max(0.0F);
        break;
      case Operation::sigmoid:
        y = x.logistic();
        break;
      case Operation::sum:
        *problem.y = x.sum();
        break;
      case Operation::softmax:
        for (Eigen::Index row = 0; row < problem.rows; ++row) {
          y.col(row) = (x.col(row) - x.col(row).maxCoeff()).exp();
          y.col(row) *= 1 / y.col(row).sum();
        }
        break;
    }
  };
}

}  // namespace kiln::bench
