#include <algorithm>

#include "ir/plan/buffers.hpp"

namespace kiln::ir {
namespace {

/// A load or a store, and when it happens within a task.
struct Event {
  std::size_t stage;
  int time;
  const Affine* address;
  bool regular;  ///< The address alone says which elements it touches.
  /// On a GPU, the dims that say which thread of the task touches each; `kNoDim` where several do.
  DimId lane = 0;
  DimId team = 0;
};

std::vector<std::vector<Event>> list_events(const Plan& plan) {
  std::vector<std::vector<Event>> events(plan.arrays);
  int time = 0;
  for (std::size_t at = 0; at < plan.stages.size(); ++at) {
    const Stage& stage = plan.stages[at];
    // The stages of a pipeline take turns, and some of their tasks run twice.
    const std::size_t start = plan.start_of(at);
    const bool is_banded = start != at || plan.start_of(at + 1) == at;
    DimId lane = kNoDim;
    const auto note = [&](BufferId buffer, const Affine& address, bool regular) {
      if (buffer < 0 || buffer >= plan.arrays) return;
      Event& event =
          events[buffer].emplace_back(Event{start, ++time, &address, regular && !is_banded});
      if (stage.is_on_gpu()) event.lane = address.dims().has(lane) ? lane : kNoDim;
      if (stage.shared != kNoDim && !address.dims().has(stage.shared)) event.team = kNoDim;
    };
    const auto note_loads = [&](const std::vector<Step>& steps) {
      for (const Step& step : steps) {
        if (!stage.loads(step)) continue;
        const Term& term = stage.terms[step.term];
        const bool is_one_element = term.type == plan.buffers[term.buffer].element;
        note(term.buffer, term.affine, term.operands.empty() && term.period == 0 && is_one_element);
      }
    };
    const auto visit = [&](const auto& self, const Loop& loop) -> void {
      note_loads(loop.before);
      if (loop.lanes) lane = loop.dim;
      for (const Loop& inner : loop.inner) self(self, inner);
      note_loads(loop.steps);
      for (const int id : loop.stores)
        note(stage.stores[id].buffer, stage.stores[id].address, !stage.scatters());
      if (loop.lanes) lane = kNoDim;
    };
    visit(visit, stage.body);
  }
  return events;
}

/// Whether two strides or steps are equal whenever the arrays that they belong to coincide.
bool same_formula(int a, int b, const Quantities& quantities) {
  if (a < 0 || b < 0) return a == b;
  const Formula& x = quantities.formulas()[a];
  const Formula& y = quantities.formulas()[b];
  return x.kind == Formula::Kind::stride && y.kind == Formula::Kind::stride && x.b == y.b;
}

bool same_address(const Affine& a, const Affine& b, const Quantities& quantities) {
  return a.constant == b.constant &&
         std::ranges::equal(a.parts, b.parts, [&](const Affine::Part& x, const Affine::Part& y) {
           return x.variable == y.variable && x.coefficient == y.coefficient &&
                  same_formula(x.formula, y.formula, quantities);
         });
}

/// The stores of a result cover separate elements. So a load is safe if it comes in a stage before
/// them all, or reads just the elements of one of them, and earlier in the same thread.
bool is_safe(const Event& load, std::span<const Event> stores, const Quantities& quantities) {
  const auto is_later_stage = [&](const Event& store) { return load.stage < store.stage; };
  const auto overwrites_it = [&](const Event& store) {
    const bool is_same_thread = load.stage == store.stage && load.lane == store.lane &&
                                load.lane != kNoDim && load.team != kNoDim;
    return load.regular && store.regular && is_same_thread && load.time < store.time &&
           same_address(*load.address, *store.address, quantities);
  };
  return std::ranges::all_of(stores, is_later_stage) || std::ranges::any_of(stores, overwrites_it);
}

}  // namespace

std::vector<std::pair<int, int>> find_in_place(const Plan& plan, const Graph& graph,
                                               const Quantities& quantities) {
  const std::vector<std::vector<Event>> events = list_events(plan);
  const auto inputs = static_cast<int>(graph.inputs.size());
  const auto same_stride = [&](Quantity a, Quantity b) {
    return a.constant == b.constant && same_formula(a.formula, b.formula, quantities);
  };
  std::vector<std::pair<int, int>> pairs;
  for (int input = 0; input < inputs; ++input) {
    for (int result = 0; result < std::ssize(graph.results); ++result) {
      const Buffer& from = plan.buffers[input];
      const Buffer& to = plan.buffers[inputs + result];
      const auto precedes = [&](const Event& load) {
        return is_safe(load, events[inputs + result], quantities);
      };
      if (size_of(from.element) == size_of(to.element) &&
          graph.inputs[input].shape == graph[graph.results[result]].shape &&
          std::ranges::equal(from.strides, to.strides, same_stride) &&
          std::ranges::all_of(events[input], precedes)) {
        pairs.emplace_back(input, result);
      }
    }
  }
  return pairs;
}

}  // namespace kiln::ir
