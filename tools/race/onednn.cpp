// oneDNN's entries in the race: primitives on packed f32 tensors, made once and then run.

#include <array>
#include <cstddef>
#include <cstdint>
#include <dnnl.hpp>
#include <map>
#include <string_view>

#if DNNL_VERSION_MAJOR < 3
#error "the race needs oneDNN 3 or later"
#endif

namespace {

using dnnl::algorithm;

struct Primitive {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::primitive primitive;
  dnnl::memory input;
  dnnl::memory output;
};

template <class Kind, class... Arguments>
Primitive* make(const Arguments&... arguments) {
  auto* const made = new Primitive;  // The race keeps each one until it ends.
  const typename Kind::primitive_desc description(made->engine, arguments...);
  made->primitive = Kind(description);
  made->input = {description.src_desc(), made->engine, DNNL_MEMORY_NONE};
  made->output = {description.dst_desc(), made->engine, DNNL_MEMORY_NONE};
  return made;
}

dnnl::memory::desc packed(const dnnl::memory::dims& shape) {
  dnnl::memory::dims strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return {shape, dnnl::memory::data_type::f32, strides};
}

}  // namespace

extern "C" Primitive* create(const char* operation, int rank, const std::int64_t* shape, int axis) {
  const std::string_view name = operation;
  const auto mode = dnnl::prop_kind::forward_inference;
  const dnnl::memory::desc x = packed({shape, shape + rank});
  if (name == "layer_norm") {
    return make<dnnl::layer_normalization_forward>(mode, x, x, 1e-5F,
                                                   dnnl::normalization_flags::none);
  }
  if (name == "softmax" || name == "log_softmax") {
    const auto kind = name == "softmax" ? algorithm::softmax_accurate : algorithm::softmax_log;
    return make<dnnl::softmax_forward>(mode, kind, x, x, axis);
  }
  if (name == "sum" || name == "max") {
    const auto kind = name == "sum" ? algorithm::reduction_sum : algorithm::reduction_max;
    return make<dnnl::reduction>(kind, x, packed({1}), 0.F, 0.F);
  }
  const std::map<std::string_view, algorithm> elementwise = {
      {"relu", algorithm::eltwise_relu},        {"exp", algorithm::eltwise_exp},
      {"sigmoid", algorithm::eltwise_logistic}, {"tanh", algorithm::eltwise_tanh},
      {"gelu", algorithm::eltwise_gelu_erf},
  };
  return make<dnnl::eltwise_forward>(mode, elementwise.at(name), x, x, 0.F, 0.F);
}

/// Through the C API, since the C++ one builds a hash map for each call.
extern "C" void run(Primitive* made, void* x, void* y) {
  made->input.set_data_handle(x);
  made->output.set_data_handle(y);
  const std::array<dnnl_exec_arg_t, 2> arguments = {
      {{DNNL_ARG_SRC, made->input.get()}, {DNNL_ARG_DST, made->output.get()}}};
  dnnl_primitive_execute(made->primitive.get(), made->stream.get(), 2, arguments.data());
  made->stream.wait();
}
