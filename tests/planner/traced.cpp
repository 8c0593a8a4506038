#include "tests/planner/traced.hpp"

#include <algorithm>
#include <sstream>

#include "fallback/fallback.hpp"
#include "ir/text/evaluate.hpp"

namespace kiln::test {

ir::Machine avx2_machine() { return {.estimates = true, .all_widths = true}; }

ir::Machine avx512_machine() {
  return {.lanes = 16,
          .registers = 32,
          .exponent_ops = true,
          .wide_converts = true,
          .estimates = true,
          .masked_moves = true,
          .all_widths = true};
}

ir::Machine interpreter_machine() {
  ir::Machine machine = fallback::machine();
  machine.fma = false;
  return machine;
}

// NOLINTNEXTLINE(*-no-recursion): the second trace has no dynamic lengths.
Traced::Traced(const std::string& text, const std::vector<Input>& given) : extents(kMaxSymbols) {
  Random random(1);
  const auto add_array = [&](const ir::Shape& shape, ir::Type type, Layout layout) {
    const Ints steps = byte_strides(layout, lengths_of(shape), static_cast<DType>(type), random);
    strides.emplace_back(steps.begin(), steps.end());
    planned_strides.push_back(strides.back());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      for (std::size_t other = 0; other < shape.size(); ++other) {
        if (shape[other].is_symbolic() && std::abs(steps[axis]) > std::abs(steps[other])) {
          planned_strides.back()[axis] = ir::kDynamicStride;
        }
      }
    }
  };

  const ir::text::Source source = ir::text::parse(text);
  ir::lang::Tracer tracer;
  std::vector<ir::lang::Object> terms;
  for (const std::string& name : source.inputs) {
    const Input& input = inputs.emplace_back(*std::ranges::find(given, name, &Input::name));
    ir::Shape shape(input.tensor.shape.begin(), input.tensor.shape.end());
    for (std::size_t axis = 0; axis < input.symbols.size(); ++axis) {
      if (input.symbols[axis] < 0) continue;
      extents[input.symbols[axis]] = shape[axis].length();
      shape[axis] = ir::Extent::symbolic(static_cast<int>(input.symbols[axis]));
    }
    const auto type = static_cast<ir::Type>(input.tensor.type);
    terms.push_back(tracer.array({name, type, shape}));
    add_array(shape, type, input.layout);
  }
  graph = ir::text::evaluate(source, tracer, terms);
  host = tracer.host();
  extents.resize(ir::lang::kSymbolCount);
  if (!tracer.host().lengths().evaluate(extents)) {
    // As in a call, lengths that break the kernel's assumptions get code of their own.
    std::vector<Input> fixed = given;
    for (Input& input : fixed) input.symbols.clear();
    *this = Traced(text, fixed);
    return;
  }
  strides.resize(graph.inputs.size());
  planned_strides.resize(graph.inputs.size());
  for (const ir::NodeId result : graph.results) {
    add_array(graph[result].shape, graph[result].type, Layout::c);
  }
}

Ints Traced::lengths_of(const ir::Shape& shape) const {
  Ints lengths;
  for (const ir::Extent extent : shape) {
    lengths.push_back(extent.is_symbolic() ? extents[extent.symbol()] : extent.length());
  }
  return lengths;
}

std::vector<Input> inputs_from(const std::string& description) {
  std::vector<Input> inputs;
  std::istringstream words(description);
  for (std::string word; words >> word;) {
    std::istringstream parts(word);
    Input& input = inputs.emplace_back();
    std::string part;
    std::getline(std::getline(parts, input.name, '='), part, ':');
    input.tensor.type = parse_dtype(part);
    while (std::getline(parts, part, 'x')) {
      input.tensor.shape.push_back(part == "n" ? 100 : std::stoll(part));
      input.symbols.push_back(part == "n" ? 0 : -1);
    }
  }
  return inputs;
}

}  // namespace kiln::test
