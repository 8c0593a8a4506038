#pragma once

#include <cstdint>
#include <vector>

#include "ir/index/dims.hpp"
#include "ir/index/formula.hpp"

namespace kiln::ir {

/// `constant + Σ coefficient × variable × formula`: an index, or an address in bytes.
struct Affine {
  /// Besides a `DimId`, a variable may be one of these.
  static constexpr int kOne = -1;
  static constexpr int kPiece = -2;            ///< Which piece of a split reduction this task has.
  static constexpr int kFirstTerm = kMaxDims;  ///< Plus a look-up or its term, while fusing.

  struct Part {
    int variable = kOne;
    int formula = -1;  ///< None if negative.
    std::int64_t coefficient = 0;

    [[nodiscard]] bool is_dim() const { return variable >= 0 && variable < kFirstTerm; }
    [[nodiscard]] bool is_term() const { return variable >= kFirstTerm; }
    /// Whether a step of the variable adds exactly this much.
    [[nodiscard]] bool steps_by(std::int64_t amount) const {
      return formula < 0 && coefficient == amount;
    }
    friend bool operator==(const Part&, const Part&) = default;
  };

  std::int64_t constant = 0;
  std::vector<Part> parts{};  ///< In order of variable. A dim has at most one.

  void add(Part part);
  void add(int variable, Quantity factor);
  /// Adds `other × factor`. At most one of the two may hold a formula.
  void add(const Affine& other, Quantity factor);
  void remove(DimId dim);

  /// The dim's part, with a coefficient of 0 if it has none.
  [[nodiscard]] Part along(DimId dim) const;
  [[nodiscard]] DimSet dims() const;
  [[nodiscard]] bool has_terms() const { return !parts.empty() && parts.back().is_term(); }
  [[nodiscard]] std::uint64_t hash() const;

  friend bool operator==(const Affine&, const Affine&) = default;
};

}  // namespace kiln::ir
