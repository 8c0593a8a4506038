#include <array>
#include <dnnl.hpp>

#include "tools/bench/contenders.hpp"

extern "C" void omp_set_num_threads(int threads);

namespace kiln::bench {
namespace {

dnnl::primitive primitive_of(Operation operation, const dnnl::memory::desc& x,
                             const dnnl::memory::desc& y, const dnnl::engine& engine) {
  using enum dnnl::algorithm;
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  const auto map = operation == Operation::relu ? eltwise_relu : eltwise_logistic;
#if DNNL_VERSION_MAJOR >= 3
  if (operation == Operation::sum) return dnnl::reduction({engine, reduction_sum, x, y, 0, 0});
  if (operation == Operation::softmax) {
    return dnnl::softmax_forward({engine, kInference, softmax_accurate, x, y, 1});
  }
  return dnnl::eltwise_forward({engine, kInference, map, x, y, 0.0F, 0.0F});
#else
  if (operation == Operation::sum) return dnnl::reduction({{reduction_sum, x, y, 0, 0}, engine});
  if (operation == Operation::softmax) return dnnl::softmax_forward({{kInference, x, 1}, engine});
  return dnnl::eltwise_forward({{kInference, map, x}, engine});
#endif
}

}  // namespace

Call with_onednn(const Problem& problem) {
  omp_set_num_threads(1);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto matrix = [&](std::int64_t rows, std::int64_t columns, const float* data) {
    return dnnl::memory(
        {{rows, columns}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::ab}, engine,
        const_cast<float*>(data));
  };
  const dnnl::memory x = matrix(problem.rows, problem.columns, problem.x);
  const dnnl::memory y = problem.operation == Operation::sum
                             ? matrix(1, 1, problem.y)
                             : matrix(problem.rows, problem.columns, problem.y);
  const dnnl::primitive primitive =
      primitive_of(problem.operation, x.get_desc(), y.get_desc(), engine);

  // The C call is oneDNN's cheapest: the C++ one copies a hash map into a vector each time.
  return [engine, primitive, x, y, stream = dnnl::stream(engine)] {
    const std::array<dnnl_exec_arg_t, 2> arguments{
        {{DNNL_ARG_SRC, x.get()}, {DNNL_ARG_DST, y.get()}}};
    dnnl_primitive_execute(primitive.get(), stream.get(), 2, arguments.data());
  };
}

}  // namespace kiln::bench
