// Eigen's entries in the race. Each takes `rows` packed rows of `length` floats.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

namespace {

using Eigen::Index;
// Eigen stores by columns, so each row of the caller's is a column here.
using Input = Eigen::Map<const Eigen::ArrayXXf>;
using Output = Eigen::Map<Eigen::ArrayXXf>;

}  // namespace

extern "C" {

void run_relu(Index rows, Index length, const float* x, float* y) {
  Output(y, length, rows) = Input(x, length, rows).max(0.F);
}

void run_exp(Index rows, Index length, const float* x, float* y) {
  Output(y, length, rows) = Input(x, length, rows).exp();
}

void run_sigmoid(Index rows, Index length, const float* x, float* y) {
  Output(y, length, rows) = Input(x, length, rows).logistic();
}

void run_tanh(Index rows, Index length, const float* x, float* y) {
  Output(y, length, rows) = Input(x, length, rows).tanh();
}

void run_gelu(Index rows, Index length, const float* x, float* y) {
  const Input in(x, length, rows);
  Output(y, length, rows) = 0.5F * in * (1.F + (in * std::sqrt(0.5F)).erf());
}

void run_sum(Index rows, Index length, const float* x, float* y) {
  *y = Input(x, length, rows).sum();
}

void run_max(Index rows, Index length, const float* x, float* y) {
  *y = Input(x, length, rows).maxCoeff<Eigen::PropagateNaN>();
}

/// Short rows go in blocks that fit L1, so that `exp` runs on whole vectors.
void run_softmax(Index rows, Index length, const float* x, float* y) {
  const Index block = std::max<Index>(1, 2048 / length);
  for (Index first = 0; first < rows; first += block) {
    const Index count = std::min(block, rows - first);
    const Input in(x + first * length, length, count);
    Output out(y + first * length, length, count);
    Eigen::Map<Eigen::ArrayXf> flat(out.data(), out.size());
    for (Index i = 0; i < count; ++i) out.col(i) = in.col(i) - in.col(i).maxCoeff();
    flat = flat.exp();
    for (Index i = 0; i < count; ++i) out.col(i) *= 1.F / out.col(i).sum();
  }
}

void run_layer_norm(Index rows, Index length, const float* x, float* y) {
  const Input in(x, length, rows);
  Output out(y, length, rows);
  for (Index i = 0; i < rows; ++i) {
    const auto centred = in.col(i) - in.col(i).mean();
    out.col(i) = centred * (1.F / std::sqrt(centred.square().mean() + 1e-5F));
  }
}

}  // extern "C"
