#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/lower/access.hpp"
#include "ir/lower/accumulator.hpp"
#include "ir/lower/evaluator.hpp"
#include "ir/lower/position.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// A loop of the plan while it is emitted.
struct Frame {
  const Loop& loop;
  /// For each of its reductions, one accumulator for each copy of the outer loops.
  std::vector<std::vector<Accumulator>> accumulators{};
  ValueId limit = -1;  ///< Of its counter.

  /// What a block of the loop must carry.
  std::vector<ValueId*> state(bool around_runs);
  void end_run();
};

/// Emits a stage's reductions. Each loop of one has its own accumulators, and hands their totals to
/// the next loop out; the lanes are combined once, after the outermost.
class Reducer {
 public:
  Reducer(ProgramBuilder& builder, Position& position, Accessor& accessor, Evaluator& evaluator,
          const Stage& stage);

  Frame start(const Loop& loop);
  void feed(Frame& frame, std::size_t reduction, Batch batch);
  void finish(Frame& frame, std::size_t reduction);
  /// For a loop that may stop early, the mask of the lanes that have its result.
  ValueId decided(Frame& frame);

  /// For a store that combines: takes the copies that share the address of `first`, and then what
  /// memory holds there.
  void accumulate(const Store& store, Type type, Copy first);

 private:
  /// What the last loop of a reduction left for the next loop out, or for the result.
  struct Subtotals {
    std::vector<Accumulator::Item> items;
    Accumulator::Fold fold = Accumulator::Fold::none;
    Across across = Across::lanes;
    Kind kind = Kind::none;
  };

  [[nodiscard]] bool takes_records(const Term& reduction, const Loop& loop) const;
  [[nodiscard]] Type type_of(const Term& reduction) const;
  [[nodiscard]] Kind kind_of_state(TermId id, const Loop& loop) const;
  ValueId operand_as(Type type, TermId operand, Copy copy);
  Accumulator::Item element(const Term& reduction, Copy copy);
  ValueId total_of_lanes(const Term& sum, Kind kind, Copy copy);
  void feed_records(Frame& frame, std::size_t reduction, Batch batch);

  ProgramBuilder& builder_;
  Position& position_;
  Accessor& accessor_;
  Evaluator& evaluator_;
  const Stage& stage_;
  std::vector<Subtotals> subtotals_;
};

}  // namespace kiln::ir
