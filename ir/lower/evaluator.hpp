#pragma once

#include <span>
#include <vector>

#include "ir/lower/access.hpp"
#include "ir/lower/position.hpp"
#include "ir/lower/scanner.hpp"
#include "ir/lower/subroutines.hpp"
#include "ir/math/math.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Consecutive copies that are computed together, step by step.
struct Batch {
  Copy first;
  Copy end;
};

/// Holds the value of each term in each unrolled copy, and emits the steps that compute them.
class Evaluator {
 public:
  Evaluator(ProgramBuilder& builder, Position& position, Accessor& accessor, const Stage& stage,
            Accuracy accuracy);

  [[nodiscard]] ValueId value(TermId term, Copy copy) const {
    return values_[term][position_.slot(copy, stage_.terms[term].free)];
  }
  void define(TermId term, std::vector<ValueId> values) { values_[term] = std::move(values); }

  /// The scalar that is the `min` or `max` of an integer term's values in all lanes and copies.
  ValueId extreme(TermId id, Opcode which);

  /// The batches of a body must come in order.
  void run(const Step& step, Batch batch);
  void fill(int keep, Batch batch);
  /// Follows the last batch of a body's steps.
  void end_steps() { scanner_.flush(); }

  /// An index as a sum: of what the counters add, and of what is left for the copy and its lanes.
  struct Index {
    ValueId origin;
    ValueId offsets;
  };
  Index index(const Term& term, Copy copy);

 private:
  using Copies = InlineVector<Copy, kMaxCopies>;

  /// The copies in the batch for which the term has a value that no earlier one had.
  [[nodiscard]] Copies new_copies(TermId term, Batch batch) const;
  Value map(const Term& term, const Copies& copies);
  ValueId compute(const Term& term, Copy copy);
  ValueId add(ValueId a, ValueId b);
  Value check(const Term& term, const Copies& copies);

  ProgramBuilder& builder_;
  Position& position_;
  Accessor& accessor_;
  const Stage& stage_;
  Accuracy accuracy_;

  Subroutines subroutines_;
  Scanner scanner_;
  std::vector<bool> is_number_;
  bool is_light_;
  std::vector<std::vector<ValueId>> values_;
  std::vector<std::vector<ValueId>> kept_in_registers_;
};

}  // namespace kiln::ir
