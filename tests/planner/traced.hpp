#pragma once

#include <string>
#include <vector>

#include "ir/compile.hpp"
#include "ir/lang/host.hpp"
#include "tests/support/check.hpp"

namespace kiln::test {

/// Machines as the back ends describe them, but the same on every host.
ir::Machine avx2_machine();
ir::Machine avx512_machine();
ir::Machine interpreter_machine();

/// A kernel's graph for some inputs, of which only the types, shapes, layouts and marks count.
struct Traced {
  Traced(const std::string& text, const std::vector<Input>& given);

  [[nodiscard]] ir::Request request(const ir::Machine& machine) const {
    return {.graph = graph, .strides = planned_strides, .machine = machine};
  }

  [[nodiscard]] Ints lengths_of(const ir::Shape& shape) const;

  ir::Graph graph;
  ir::lang::HostProgram host;
  std::vector<Input> inputs;  ///< In the kernel's order.
  std::vector<std::int64_t> extents;
  /// Of the graph's inputs and then its results, which are in C order.
  std::vector<ir::Strides> strides;
  /// The same as the planner sees them: one that steps over a dynamic axis is unknown.
  std::vector<ir::Strides> planned_strides;
};

/// "x=f32:3x4 y=u8:nx4", in which `n` is a dynamic axis of 100.
std::vector<Input> inputs_from(const std::string& description);

}  // namespace kiln::test
