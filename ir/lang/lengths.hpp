#pragma once

// The lengths that follow from those of dynamic axes, as n - 1 does for `x[1:]`. Each gets a symbol
// of its own, whose value the host works out, so the planner still sees nothing but symbols.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/shape.hpp"

namespace kiln::ir::lang {

/// The symbols before this one are the caller's.
inline constexpr int kFirstDerivedSymbol = 16;
inline constexpr int kSymbolCount = 64;

/// A polynomial in the symbols. Equal ones have equal terms, so `x[1:]` and `x[:-1]` match.
class Length {
 public:
  Length(std::int64_t constant = 0);  // NOLINT(*-explicit-*)
  static Length of_symbol(int symbol);

  [[nodiscard]] std::optional<std::int64_t> constant() const;
  /// Nothing if it overflows.
  [[nodiscard]] std::optional<std::int64_t> value(
      std::span<const std::int64_t> symbols) const noexcept;

  friend Length operator+(Length a, const Length& b);
  friend Length operator*(const Length& a, const Length& b);
  friend Length operator-(const Length& a, const Length& b) { return a + (b * -1); }
  friend bool operator==(const Length&, const Length&) = default;

 private:
  friend class DerivedLengths;

  void add(const std::string& factors, std::int64_t coefficient, std::int64_t scale);

  /// The coefficient, never 0, of each product of symbols. A key has a character for each, sorted.
  std::map<std::string, std::int64_t> terms_;
};

/// What a trace has assumed of the symbols. A call that breaks an assumption, say by a slice that
/// comes out empty, is traced anew with fixed lengths.
class DerivedLengths {
 public:
  [[nodiscard]] Length length_of(Extent extent) const;
  /// The quotient, rounded down. A constant is no less than 0, and a symbol is assumed positive.
  Extent extent_of(Length dividend, std::int64_t divisor = 1);
  void assume_at_most(const Length& low, const Length& high);

  [[nodiscard]] bool empty() const { return symbols_.empty() && margins_.empty(); }
  /// Fills in the derived symbols from the caller's, and says whether all assumptions hold.
  [[nodiscard]] bool evaluate(std::span<std::int64_t> symbols) const noexcept;

 private:
  struct Quotient {
    Length dividend;
    std::int64_t divisor;

    friend bool operator==(const Quotient&, const Quotient&) = default;
  };

  std::vector<Quotient> symbols_;
  std::vector<Length> margins_;  ///< None may be negative.
};

}  // namespace kiln::ir::lang
