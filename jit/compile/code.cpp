#include "jit/compile/code.hpp"

#include <algorithm>
#include <utility>

#include "backends/cuda/module.hpp"
#include "jit/api/enums.hpp"
#include "jit/run/arena.hpp"
#include "jit/run/pool.hpp"

namespace kiln::detail {

std::vector<View> Trace::result_views(std::span<const Argument> inputs) const {
  const Extents extents = signature.extents(inputs);
  std::vector<View> views;
  views.reserve(results.size());
  for (const Result& result : results) {
    const Dims shape = lengths_of(result.shape, extents);
    Dims strides = shape;
    std::int64_t stride = size_of(result.type);
    for (std::size_t at = shape.size(); at-- > 0;) {
      const std::size_t axis = result.order[at];
      strides[axis] = stride;
      if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) {
        refuse(Error::Kind::limit, "a result is too large: its size overflows 63 bits");
      }
    }
    views.emplace_back(result.type, shape, strides);
  }
  // All the arrays are in one place, so the first says where the results belong.
  const auto array = std::ranges::find(inputs, false, &Argument::is_number);
  if (array != inputs.end() && array->view().device() >= 0) {
    for (View& view : views) view = view.on_device(array->view().device(), array->view().stream());
  }
  return views;
}

Code::Code(std::shared_ptr<const Trace> its_trace, Signature its_signature, ir::Launch its_launch,
           std::unique_ptr<ir::Executable> its_executable,
           std::shared_ptr<const cuda::Module> its_module, std::span<const Argument> arguments)
    : trace(std::move(its_trace)),
      signature(std::move(its_signature)),
      launch(std::move(its_launch)),
      executable(std::move(its_executable)),
      module(std::move(its_module)),
      frame_bytes(executable ? executable->frame_bytes() : 0) {
  const ir::Graph& graph = trace->traced.graph;
  const std::size_t inputs = signature.input_count();
  address_count = graph.inputs.size() + graph.results.size();

  std::vector<std::size_t> array_inputs;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const bool is_number = arguments[at].is_number();
    reaches.push_back(is_number ? Reach{} : *reach_of(arguments[at].view()));
    if (at >= inputs) {
      places.push_back(graph.inputs.size() + at - inputs);
    } else if (is_number) {
      places.push_back(number_count);
      number_count += is_complex(arguments[at].view().type()) ? 2 : 1;
    } else {
      places.push_back(array_inputs.size());
      array_inputs.push_back(at);
    }
  }
  first_slot = array_inputs.size();
  in_place.resize(inputs * graph.results.size());
  for (const auto& [input, result] : launch.in_place) {
    if (std::cmp_greater_equal(input, array_inputs.size())) continue;  // One of the host's slots.
    in_place[array_inputs[input] * graph.results.size() + result] = true;
  }

  const std::size_t dynamic = signature.is_dynamic() ? 1 : 0;
  offsets.host =
      (address_count + ir::Launch::kFirstFormula + launch.formulas.size()) * sizeof(std::int64_t);
  offsets.numbers = offsets.host + trace->traced.host.word_count() * sizeof(std::uint64_t);
  offsets.extents = offsets.numbers + number_count * sizeof(ir::Number);
  offsets.reaches = offsets.extents + dynamic * sizeof(Extents);
  offsets.strides = offsets.reaches + dynamic * arguments.size() * sizeof(Reach);
  offsets.end = aligned(offsets.strides + dynamic * address_count * sizeof(ir::Strides));
  if (!signature.is_dynamic()) needs = needs_given({});

  is_code = executable || module;
  // The trace counts again here, because code keeps it after the cache has let it go.
  bytes = sizeof(Code) + trace->bytes + (executable ? executable->footprint_bytes() : 0) +
          (module ? module->footprint_bytes() : 0) + signature.forms().size_bytes() +
          cache::bytes_of(reaches) + cache::bytes_of(launch.stages) +
          cache::bytes_of(launch.formulas) + cache::bytes_of(launch.in_place);
}

Needs Code::needs_given(std::span<const std::int64_t> formulas) const noexcept {
  Needs result = {aligned(launch.workspace_bytes.value(formulas)),
                  frame_bytes + aligned(launch.scratch_bytes.value(formulas))};
  for (const ir::Launch::Stage& stage : launch.stages) {
    const std::int64_t nanoseconds = stage.nanoseconds.value(formulas);
    result.nanoseconds += std::min(nanoseconds, INT64_MAX - result.nanoseconds);
    result.threads = std::max(
        result.threads, useful_threads(stage.tasks.value(formulas), nanoseconds, kMaxThreads));
  }
  // A core prefetches within a page, and would keep taking its neighbour's lines.
  constexpr std::size_t kPage = 4096;
  const bool may_share = result.threads > 1 || signature.is_dynamic();
  if (may_share && result.thread_bytes != 0) result.thread_bytes += kPage;
  return result;
}

}  // namespace kiln::detail
