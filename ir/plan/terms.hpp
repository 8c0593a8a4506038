#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "ir/index/indexing.hpp"
#include "ir/interner.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// Adds terms to a stage, each only once.
class TermBuilder {
 public:
  explicit TermBuilder(Stage& stage) : stage_(stage), terms_(stage.terms) {}

  const Term& operator[](TermId id) const { return terms_[id]; }

  /// Any term. Its free dims are those given, its operands' and its affine's, less the bound ones.
  /// Its range is the one given, narrowed by what its operands prove.
  TermId add(Term term);

  TermId constant(Type type, std::int64_t bits);
  TermId map(Op op, Type type, std::initializer_list<TermId> operands);
  /// These two give the value itself if it needs no conversion.
  TermId cast(TermId value, Type type);
  TermId promote(TermId value, Type type);
  /// The integer that `position` stands for.
  TermId index(const Affine& position, Type type);
  TermId load(BufferId id, const Buffer& buffer, const Affine& address,
              const math::Range& range = {});
  /// The operands are as for `TermKind::reduce`. Over no dims it is the one element.
  TermId reduce(Reduction reduction, const InlineVector<TermId, 3>& operands, DimSet bound,
                DimSet free, int depth = kMaxSumDepth);
  /// The reduction of two of its own results.
  TermId combine(Reduction reduction, TermId a, TermId b);

 private:
  [[nodiscard]] math::Range range_of(const Term& term) const;
  [[nodiscard]] math::Range range_of_reduction(const Term& term) const;
  [[nodiscard]] bool sum_fits_i32(const Term& addend, DimSet bound) const;

  const Stage& stage_;
  std::vector<Term>& terms_;
  Interner known_;
};

/// Whether a check of this index against this length can neither fail nor change it.
inline bool is_proved(const Term& index, const Term& length) {
  return index.range.low >= 0 && index.range.high < length.range.low;
}

/// Whether the loop does nothing but look for an extreme of one term along its lanes, so that it
/// may end once a lane has the most that the term's range allows.
bool may_stop_early(const Loop& loop, const Stage& stage);

Affine address_of(const Buffer& buffer, const Index& index);

/// Removes the terms that no store needs.
void drop_unused_terms(Stage& stage);

/// The parallel dims, and all that a store or a reduction runs over.
DimSet dims_in_use(const Stage& stage);
/// Removes all other dims from the stage's order.
void drop_unused_dims(Stage& stage);

/// Visits terms depth first, each once, without recursion.
class TermWalker {
 public:
  explicit TermWalker(const std::vector<Term>& terms) : terms_(terms), seen_(terms.size()) {}

  /// `enter(id)` says whether to visit a term's operands. If so, `leave(id)` follows them.
  template <class Enter, class Leave>
  void walk(std::span<const TermId> roots, const Enter& enter, const Leave& leave) {
    ++walk_;
    for (const TermId root : roots) {
      for (stack_.push_back(root); !stack_.empty();) {
        const TermId id = stack_.back();
        stack_.pop_back();
        if (id < 0) {
          leave(~id);
        } else if (std::exchange(seen_[id], walk_) != walk_ && enter(id)) {
          stack_.push_back(~id);
          const auto& operands = terms_[id].operands;
          for (std::size_t at = operands.size(); at-- > 0;) stack_.push_back(operands[at]);
          // The total so far comes first, or a chain would hold all its factors at once.
          if (terms_[id].op == Op::fma && terms_[operands[2]].op == Op::fma)
            stack_.push_back(operands[2]);
        }
      }
    }
  }
  template <class Enter>
  void walk(std::span<const TermId> roots, const Enter& enter) {
    walk(roots, enter, [](TermId) {});
  }

 private:
  const std::vector<Term>& terms_;
  std::vector<int> seen_;
  std::vector<TermId> stack_;
  int walk_ = 0;
};

}  // namespace kiln::ir
