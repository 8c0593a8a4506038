// The way from a call's arguments to code:
//
//   definition ──trace──▶ graph ──ir::compile──▶ programs ──generate──▶ executable
//
// A graph depends on the inputs alone and says what the outputs must be, so it is cached apart
// from the code, which depends on the outputs' strides too.
#include "jit/compile/driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/module.hpp"
#include "fallback/sort/stages.hpp"
#include "ir/bands/bands.hpp"
#include "ir/compile.hpp"
#include "ir/graph/print.hpp"
#include "ir/interner.hpp"
#include "ir/program/fingerprint.hpp"
#include "jit/api/enums.hpp"
#include "jit/compile/checks.hpp"
#include "jit/compile/targets.hpp"
#include "jit/os/float_state.hpp"

namespace kiln::detail {
namespace {

static_assert(kMaxRank == ir::kMaxRank);

Parameter parameter_for(const std::string& name, const Form& form) {
  using Sort = ir::Number::Sort;
  if (!form.is_number) return {name, {}, to_ir(form.type), form.shape, is_complex(form.type)};
  if (is_complex(form.type)) return {.name = name, .number = Sort::real, .is_complex = true};
  if (form.type == DType::boolean) return {name, Sort::boolean};
  return {name, form.type == DType::f64 ? Sort::real : Sort::integer};
}

/// The order of the first input that has this shape and is not a broadcast, else C order.
ir::InlineVector<std::uint8_t, kMaxRank> best_order(const ir::Shape& shape,
                                                    std::span<const Form> inputs) {
  ir::InlineVector<std::uint8_t, kMaxRank> order;
  ir::InlineVector<std::uint8_t, kMaxRank> long_axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    order.push_back(axis);
    if (shape[axis] != 1) long_axes.push_back(axis);
  }
  for (const Form& input : inputs) {
    const auto step = [&](std::uint8_t axis) {
      const std::int64_t stride = input.strides[axis];
      return stride == ir::kDynamicStride ? INT64_MAX : std::abs(stride);
    };
    if (input.shape != shape || !std::all_of(long_axes.begin(), long_axes.end(), step)) continue;
    for (const std::uint8_t axis : long_axes) {
      const auto is_outside = [&](std::uint8_t other) {
        return step(other) > step(axis) || (step(other) == step(axis) && other < axis);
      };
      order[long_axes[std::count_if(long_axes.begin(), long_axes.end(), is_outside)]] = axis;
    }
    break;
  }
  return order;
}

std::shared_ptr<const Trace> make_trace(const KernelState& kernel, const Signature& signature) {
  const DefaultFloatEnvironment float_environment;
  std::vector<Parameter> parameters;
  parameters.reserve(signature.input_count());
  for (const Form& form : signature.forms()) {
    parameters.push_back(parameter_for(kernel.input_names[parameters.size()], form));
  }

  auto made = std::make_shared<Trace>();
  made->signature = signature;
  const auto* text = std::get_if<ir::text::Source>(&kernel.definition);
  made->traced = text != nullptr
                     ? trace(*text, parameters)
                     : std::get<Recorder>(kernel.definition).trace(signature, parameters);
  made->signature.add_derived_lengths(made->traced.host.lengths());
  const ir::Graph& graph = made->traced.graph;
  for (const ir::NodeId id : graph.results) {
    const ir::Node& node = graph[id];
    const bool is_complex = made->traced.complex_results[made->results.size()];
    const ir::Shape shape(node.shape.begin(), node.shape.end() - (is_complex ? 1 : 0));
    made->results.push_back({is_complex ? complex_of(node.type) : to_public(node.type), shape,
                             best_order(shape, signature.forms())});
  }
  made->bytes = sizeof(Trace) + signature.forms().size_bytes() + cache::bytes_of(made->results) +
                cache::bytes_of(graph.nodes) + cache::bytes_of(graph.views) +
                cache::bytes_of(graph.inputs) +
                made->traced.host.size() * sizeof(ir::lang::HostProgram::Step);
  return made;
}

ir::Compiled plan_and_lower(const Trace& trace, const Signature& signature, Target target,
                            Accuracy accuracy, bool explain) {
  std::vector<ir::Strides> strides;
  std::vector<int> alignments;
  const auto add_arrays = [&](std::span<const Form> forms) {
    for (const Form& form : forms) {
      if (form.is_number) continue;
      strides.push_back(form.strides);
      if (is_complex(form.type))
        strides.back().push_back(form.is_empty ? 0 : size_of(form.type) / 2);
      if (target == Target::cuda) alignments.push_back(form.alignment);
    }
  };
  add_arrays(signature.forms().first(signature.input_count()));
  strides.resize(trace.traced.graph.inputs.size());  // The host's slots have no axes.
  if (target == Target::cuda) alignments.resize(strides.size(), ir::kByValue);
  add_arrays(signature.forms().subspan(signature.input_count()));
  const ir::Machine machine = machine_of(target);
  return ir::compile({.graph = trace.traced.graph,
                      .strides = strides,
                      .machine = machine,
                      .accuracy = to_ir(accuracy),
                      .explain = explain,
                      .alignments = alignments,
                      .band_bytes = target == Target::cuda ? 0 : ir::tuning::kBandBytes});
}

/// The end of the kernel's text, where its result is, and its inputs' shapes, on one line.
std::string name_for_perf(const KernelState& kernel, const Signature& signature) {
  const char* wanted = std::getenv("KILN_PERF_MAP");
  if (wanted == nullptr || std::string_view(wanted) != "1") return {};
  constexpr std::size_t kMostText = 60;
  const auto* source = std::get_if<ir::text::Source>(&kernel.definition);
  const std::string_view text = source != nullptr ? std::string_view(source->text) : "traced";
  std::string name(text.substr(text.size() - std::min(text.size(), kMostText)));
  for (std::size_t at = 0; at < signature.input_count(); ++at) {
    const Form& input = signature.forms()[at];
    if (input.is_number) continue;
    name += fmt::format(" {}={}:{}", kernel.input_names[at], name_of(input.type),
                        ir::to_string(input.shape));
  }
  std::replace_if(name.begin(), name.end(), [](char c) { return c < ' ' || c > '~'; }, ' ');
  return name;
}

/// As `Code::rounding`. Only a reduction of floats can give other bits in other loops.
std::uint64_t rounding_of(const ir::Graph& graph, const ir::Compiled& compiled) {
  const auto reduces_floats = [](const ir::Node& node) {
    return node.kind == ir::NodeKind::reduce && is_float(node.type);
  };
  if (std::ranges::none_of(graph.nodes, reduces_floats)) return 0;
  std::uint64_t hash = 0;
  for (const ir::Program& program : compiled.programs)
    hash = ir::mix(hash, ir::arithmetic_fingerprint(program));
  for (const ir::Launch::Stage& stage : compiled.launch.stages)
    hash = ir::mix(hash, stage.tasks.constant);
  return hash;
}

void check_usable(Target target) {
  if (const std::string_view obstacle = obstacle_to(target); !obstacle.empty()) {
    throw Error(Error::Kind::target,
                fmt::format("cannot run the {} target: {}", name_of(target), obstacle));
  }
}

std::shared_ptr<const Code> make_code(const KernelState& kernel, std::shared_ptr<const Trace> trace,
                                      const Signature& signature,
                                      std::span<const Argument> arguments) {
  const DefaultFloatEnvironment float_environment;
  const View& output = arguments.back().view();
  const cuda::Device* device = output.device() >= 0 ? &open_device(output.device()) : nullptr;
  const Target target = device != nullptr ? Target::cuda : kernel.options.target;
  if (device == nullptr) check_usable(target);
  if (device == nullptr && target == Target::cuda) {
    return std::make_shared<Code>(std::move(trace), signature, ir::Launch(), nullptr, nullptr,
                                  arguments);
  }

  ir::Compiled compiled = plan_and_lower(*trace, signature, target, kernel.options.accuracy, false);
  std::unique_ptr<ir::Executable> executable;
  std::shared_ptr<const cuda::Module> module;
  if (device != nullptr) {
    module = std::make_shared<cuda::Module>(*device, cuda::write_ptx(compiled.programs),
                                            output.stream());
  } else {
    executable = ir::in_bands(generate(target, compiled.programs, name_for_perf(kernel, signature)),
                              std::move(compiled.pipelines));
    executable = fallback::with_sorts(std::move(executable), std::move(compiled.sorts),
                                      machine_of(target).lanes);
  }
  const std::uint64_t rounding = rounding_of(trace->traced.graph, compiled);
  auto code = std::make_shared<Code>(std::move(trace), signature, std::move(compiled.launch),
                                     std::move(executable), std::move(module), arguments);
  code->rounding = rounding;
  return code;
}

Signature signature_of_inputs(const KernelState& kernel, std::span<const Argument> inputs,
                              bool ignores_marks = false) {
  check_inputs(kernel, inputs);
  Signature signature;
  for (const Argument& input : inputs) signature.add_input(input, ignores_marks);
  return signature;
}

Signature with_output_forms(Signature signature, const Trace& trace,
                            std::span<const Argument> arguments) {
  signature.add_derived_lengths(trace.traced.host.lengths());
  std::size_t at = signature.input_count();
  for (const Trace::Result& result : trace.results) {
    signature.add_output(arguments[at++].view(), result.shape);
  }
  if (arguments.back().view().device() >= 0) signature.add_alignments(arguments);
  return signature;
}

Signature signature_of_call(const KernelState& kernel, const Trace& trace,
                            std::span<const Argument> arguments) {
  check_outputs(kernel, trace, arguments);
  return with_output_forms(trace.signature, trace, arguments);
}

std::span<const Argument> inputs_among(const KernelState& kernel,
                                       std::span<const Argument> arguments) {
  return arguments.first(std::min(arguments.size(), kernel.input_names.size()));
}

template <class Kind>
std::shared_ptr<const Kind> find(const cache::Key& key) {
  return std::static_pointer_cast<const Kind>(cache::find(key));
}

/// Two threads may both make the entry. That wastes a moment, and neither waits for the other.
template <class Kind, class Make>
std::shared_ptr<const Kind> find_or_make(const cache::Key& key, const Make& make) {
  if (auto found = find<Kind>(key)) return found;
  return std::static_pointer_cast<const Kind>(cache::insert(key, make()));
}

/// The trace with the marked axes dynamic. If their lengths break what it assumed, as when a slice
/// comes out empty, the trace with all lengths fixed.
template <class Get>
std::shared_ptr<const Trace> admitting_trace(const KernelState& kernel,
                                             std::span<const Argument> inputs, const Get& get) {
  std::shared_ptr<const Trace> trace = get(signature_of_inputs(kernel, inputs));
  if (!trace || trace->signature.admits(inputs)) return trace;
  return get(signature_of_inputs(kernel, inputs, true));
}

}  // namespace

std::shared_ptr<const Trace> trace_for(const KernelState& kernel,
                                       std::span<const Argument> inputs) {
  return admitting_trace(kernel, inputs, [&](const Signature& signature) {
    return find_or_make<Trace>(signature.key(kernel.id),
                               [&] { return make_trace(kernel, signature); });
  });
}

std::shared_ptr<const Code> code_for(const KernelState& kernel,
                                     std::span<const Argument> arguments) {
  const auto trace = trace_for(kernel, inputs_among(kernel, arguments));
  const Signature signature = signature_of_call(kernel, *trace, arguments);
  return find_or_make<Code>(signature.key(kernel.id),
                            [&] { return make_code(kernel, trace, signature, arguments); });
}

std::shared_ptr<const Code> cached_code_for(const KernelState& kernel,
                                            std::span<const Argument> arguments) {
  const auto trace =
      admitting_trace(kernel, inputs_among(kernel, arguments),
                      [&](const Signature& inputs) { return find<Trace>(inputs.key(kernel.id)); });
  return trace ? find<Code>(signature_of_call(kernel, *trace, arguments).key(kernel.id)) : nullptr;
}

std::shared_ptr<const Code> restrided_code_for(const KernelState& kernel, const Code& code,
                                               std::span<const Argument> arguments) {
  const bool ignores_marks = !code.signature.is_dynamic();
  const Signature signature =
      with_output_forms(signature_of_inputs(kernel, inputs_among(kernel, arguments), ignores_marks),
                        *code.trace, arguments);
  // The key names the trace too, since a function may trace differently for the new strides.
  cache::Key key = signature.key(kernel.id);
  const cache::Key of_trace = code.trace->signature.key(-1);
  key.insert(key.end(), of_trace.begin(), of_trace.end());
  return find_or_make<Code>(key,
                            [&] { return make_code(kernel, code.trace, signature, arguments); });
}

std::vector<Argument> with_outputs(const KernelState& kernel, std::span<const Argument> arguments) {
  std::vector<Argument> all(arguments.begin(), arguments.end());
  if (arguments.size() == kernel.input_names.size()) {
    const std::vector<View> results = trace_for(kernel, arguments)->result_views(arguments);
    all.insert(all.end(), results.begin(), results.end());
  }
  return all;
}

std::string dump(const KernelState& kernel, std::span<const Argument> arguments, Level level,
                 Target target) {
  const DefaultFloatEnvironment float_environment;
  const auto trace = trace_for(kernel, inputs_among(kernel, arguments));
  std::vector<Argument> all = with_outputs(kernel, arguments);
  Signature signature = signature_of_call(kernel, *trace, all);
  if (level == Level::graph) return ir::to_string(trace->traced.graph);

  const bool is_on_device = all.back().view().device() >= 0;
  if (target == Target::automatic) target = is_on_device ? Target::cuda : kernel.options.target;
  target = target_to_dump(target, level);
  if (target == Target::cuda && !is_on_device) {
    // The host's addresses say nothing of those on a device.
    for (Argument& each : all) {
      if (!each.is_number()) each = each.view().with_data<void>(nullptr);
    }
    signature.add_alignments(all);
  }
  const ir::Compiled compiled =
      plan_and_lower(*trace, signature, target, kernel.options.accuracy, true);
  if (level == Level::plan) return compiled.plan;
  if (level != Level::program) return listing(target, compiled.programs);

  std::string text;
  for (std::size_t stage = 0; stage < compiled.programs.size(); ++stage) {
    text += fmt::format("stage {}:\n{}", stage, ir::to_string(compiled.programs[stage]));
  }
  return text;
}

}  // namespace kiln::detail
