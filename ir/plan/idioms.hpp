#pragma once

#include <optional>
#include <span>
#include <utility>

#include "ir/plan/plan.hpp"

// Finds what integer terms mean, however they are spelled, so that narrow lanes can do in one step
// what the user needed a wider type for. No step of a match wraps.
namespace kiln::ir {

class Idioms {
 public:
  using Pair = std::pair<TermId, TermId>;

  /// `min(max(inner, low), high)`. A bound that is not there is -1.
  struct Clamp {
    TermId inner;
    TermId low = -1;
    TermId high = -1;
  };

  explicit Idioms(std::span<const Term> terms) : terms_(terms) {}

  /// What is beneath the casts that keep the term's value.
  [[nodiscard]] TermId without_casts(TermId id) const;
  /// The operands of `op`, if that is what the term is, but for casts that keep its value.
  [[nodiscard]] std::optional<Pair> operands_of(Op op, TermId id) const;
  [[nodiscard]] std::optional<Clamp> clamp(TermId id) const;
  /// What is divided, and k, for a quotient by 2^k that is rounded down.
  [[nodiscard]] std::optional<std::pair<TermId, int>> scaled_down(TermId id) const;
  /// a and b of (a + b + 1) / 2.
  [[nodiscard]] std::optional<Pair> average(TermId id) const;

 private:
  [[nodiscard]] bool is_constant(TermId id) const { return terms_[id].kind == TermKind::constant; }

  std::span<const Term> terms_;
};

}  // namespace kiln::ir
