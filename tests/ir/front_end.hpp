#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph/print.hpp"
#include "ir/text/evaluate.hpp"

namespace kiln::ir {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Traces text whose inputs are known by name, as the table below has them. Any other name is an
/// `f32` array of shape 3x4.
inline Graph graph_of(std::string_view kernel, lang::Tracer& tracer) {
  const Extent n0 = Extent::symbolic(0);
  const std::vector<Input> arrays = {
      {"wide", Type::f32, {3, 5}},  {"empty", Type::f32, {0, 4}},
      {"b", Type::boolean, {4}},    {"i", Type::i32, {4}},
      {"q", Type::u8, {4}},         {"big", Type::u64, {4}},
      {"rows", Type::f32, {n0, 4}}, {"other", Type::f32, {Extent::symbolic(1), 4}}};
  const text::Source source = text::parse(kernel);
  std::vector<lang::Object> inputs;
  for (const std::string& name : source.inputs) {
    const auto known = std::ranges::find(arrays, name, &Input::name);
    if (name == "n" || name == "s") {
      inputs.push_back(
          tracer.number(name, name == "n" ? Number::Sort::integer : Number::Sort::real));
    } else {
      inputs.push_back(
          tracer.array(known != arrays.end() ? *known : Input{name, Type::f32, {3, 4}}));
    }
  }
  return text::evaluate(source, tracer, inputs);
}

inline std::string printed(std::string_view kernel) {
  lang::Tracer tracer;
  return to_string(graph_of(kernel, tracer));
}

/// The message that refuses a kernel.
inline std::string refusal(std::string_view kernel) {
  try {
    return "accepted: " + printed(kernel).substr(0, 200);
  } catch (const Error& error) {
    return error.kind() == Error::Kind::internal ? "" : error.what();
  }
}

}  // namespace kiln::ir
