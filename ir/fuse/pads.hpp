#pragma once

#include <array>
#include <optional>
#include <span>

#include "ir/index/indexing.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {

/// How an index along the axis of a pad reaches the operand. Where it keeps to the interior, or to
/// one side of an edge, it stays affine. Elsewhere it is computed, and looked up.
class Pad {
 public:
  Pad(const Graph& graph, const Node& node)
      : row_{node.mode, graph[node.operands[0]].shape[node.axis].length()},
        before_(node.immediate),
        length_(node.shape[node.axis].length()) {}

  /// Whether every element at the position is the constant.
  [[nodiscard]] bool is_filled(const Affine& position, std::span<const Dim> dims) const;
  /// The operand's own position, if that is affine and no element is the constant.
  [[nodiscard]] std::optional<Affine> pass(const Affine& position, std::span<const Dim> dims) const;

  /// The indices before the operand's elements, of those, and after them.
  [[nodiscard]] std::array<Interval, 3> stretches() const {
    const std::int64_t end = before_ + row_.length;
    return {{{0, before_ - 1}, {before_, end - 1}, {end, length_ - 1}}};
  }
  /// The most indices in a row that need no look-up, given those of the operand that need none.
  [[nodiscard]] Interval longest_stretch(Interval interior) const;

  /// The operand's elements that the position reaches; for a constant, also the nearest to it.
  [[nodiscard]] Interval reach(const Affine& position, std::span<const Dim> dims) const;

  /// The term that says which of those it is, counted from the first.
  TermId fold(const Affine& position, std::span<const Dim> dims, TermBuilder& terms) const;
  /// The term that says whether that element stands at the position, and not the constant.
  TermId is_inside(const Affine& position, std::span<const Dim> dims, TermBuilder& terms) const;

 private:
  /// Of the position, counted from the operand's first element.
  [[nodiscard]] Interval bounds(const Affine& position, std::span<const Dim> dims) const;
  /// The term for the position, counted from the operand's element `origin`.
  TermId distance(Affine position, std::int64_t origin, TermBuilder& terms) const;
  [[nodiscard]] Type index_type() const { return length_ < INT32_MAX / 4 ? Type::i32 : Type::i64; }

  Continuation row_;
  std::int64_t before_;
  std::int64_t length_;
};

}  // namespace kiln::ir
