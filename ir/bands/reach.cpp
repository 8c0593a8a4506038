#include "ir/bands/reach.hpp"

#include <algorithm>
#include <utility>

namespace kiln::ir {
namespace {

Interval scaled(Interval values, std::int64_t factor) {
  return {factor * (factor < 0 ? values.high : values.low),
          factor * (factor < 0 ? values.low : values.high)};
}

Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }

/// The values of a sum of checked indices, as `TermBuilder::load` forms it.
std::optional<Interval> values_of(TermId id, const Stage& stage) {
  const Term& term = stage.terms[id];
  if (term.kind == TermKind::check) {
    const Term& length = stage.terms[term.operands[1]];
    if (length.kind != TermKind::constant) return std::nullopt;
    return Interval{0, length.immediate - 1};
  }
  if (term.kind == TermKind::constant) return Interval{term.immediate, term.immediate};
  if (term.kind != TermKind::map) return std::nullopt;
  const std::optional<Interval> a = values_of(term.operands[0], stage);
  if (term.converts()) return a;
  const std::optional<Interval> b = values_of(term.operands.back(), stage);
  if (a && b && term.op == Op::add) return *a + *b;
  if (a && b && term.op == Op::multiply && b->low == b->high) return scaled(*a, b->low);
  return std::nullopt;
}

/// The elements of a dim in one of its blocks.
Interval block_of(const Loop& loop, std::int64_t block, const Stage& stage) {
  const Dim& dim = stage.dims[loop.dim];
  const std::int64_t last = dim.length.constant - 1;
  Interval own{std::min(block * dim.span.constant, last),
               std::min((block + 1) * dim.span.constant - 1, last)};
  // The last task runs the tail, which may begin a step early so that its last vector can move
  // back.
  if (loop.lanes && block + 1 == dim.blocks.constant)
    own.low = std::clamp<std::int64_t>(last + 1 - stage.step_of(loop) - stage.lanes, 0, own.low);
  return own;
}

}  // namespace

std::vector<Touch> touches_of(const Stage& stage, const Plan& plan) {
  std::vector<Touch> touches;
  for (const Term& term : stage.terms) {
    if (term.kind != TermKind::load || term.buffer < plan.arrays) continue;
    std::optional<Interval> moved =
        term.operands.empty() ? Interval{0, 0} : values_of(term.operands[0], stage);
    if (term.operands.size() > 1) moved.reset();
    if (moved) moved = scaled(*moved, term.immediate) + Interval{0, size_of(term.type) - 1};
    touches.push_back({term.buffer, false, &term.affine, term.period == 0 ? moved : std::nullopt});
  }
  for (const Store& store : stage.stores) {
    if (store.buffer < plan.arrays) continue;
    const Interval element{0, size_of(plan.buffers[store.buffer].element) - 1};
    touches.push_back({store.buffer, true, &store.address, element});
  }
  return touches;
}

Block whole_block(const Stage& stage) {
  Block block;
  for (const Dim& dim : stage.dims) block.push_back({0, dim.length.constant - 1});
  return block;
}

std::vector<Block> blocks_of_tasks(const Stage& stage) {
  std::vector<const Loop*> loop_over(stage.dims.size());
  for_each_loop(stage.body, [&](Path path) {
    if (path.back()->dim != kNoDim) loop_over[path.back()->dim] = path.back();
  });
  // Tasks are numbered with the innermost dim varying fastest.
  std::vector<Block> tasks = {whole_block(stage)};
  for (const DimId id : stage.order) {
    const Dim& dim = stage.dims[id];
    if (!stage.parallel.has(id) || !dim.is_blocked() || dim.counter != kNoDim) continue;
    for (Block& outer : std::exchange(tasks, {})) {
      for (std::int64_t block = 0; block < dim.blocks.constant; ++block) {
        outer[id] = block_of(*loop_over[id], block, stage);
        tasks.push_back(outer);
      }
    }
  }
  return tasks;
}

Interval reach_of(const Touch& touch, const Block& block) {
  Interval bytes = touch.spread.value_or(Interval{}) +
                   Interval{touch.address->constant, touch.address->constant};
  for (const Affine::Part& part : touch.address->parts)
    bytes = bytes + scaled(block[part.variable], part.coefficient);
  return bytes;
}

}  // namespace kiln::ir
