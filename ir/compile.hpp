#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/bands/pipeline.hpp"
#include "ir/graph/graph.hpp"
#include "ir/machine.hpp"
#include "ir/plan/launch.hpp"
#include "ir/plan/sort.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {

class Draft;

struct Request {
  const Graph& graph;
  std::span<const Strides> strides;  ///< Of each input of the graph, then of each result.
  const Machine& machine;
  Accuracy accuracy = Accuracy::precise;
  bool explain = false;  ///< Also describe the plan, and put notes in the programs.
  std::function<void(Draft&)> policy = {};  ///< Schedules each stage, in place of the machine's.
  /// For a machine on which a wide access must be aligned, and in the order of `strides`: a power
  /// of two, up to 16, that divides the array's address and its dynamic strides; or `kByValue`.
  std::span<const int> alignments = {};
  /// If not 0, large temporaries may be rings that move on by about so many bytes at a time. The
  /// caller must then run the programs through `in_bands`.
  std::int64_t band_bytes = 0;
};

struct Compiled {
  Launch launch;
  std::vector<Program> programs;    ///< One for each stage.
  std::vector<Pipeline> pipelines;  ///< The launch has one stage for each.
  std::vector<PlacedSort> sorts;    ///< Their programs are empty: `with_sorts` runs them.
  std::string plan;                 ///< If the request asked to explain.
};

/// Plans a graph's loops and lowers them to programs that any target can run.
Compiled compile(const Request& request);

}  // namespace kiln::ir
