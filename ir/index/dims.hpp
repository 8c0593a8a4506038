#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>

#include "ir/index/formula.hpp"
#include "ir/tuning.hpp"

namespace kiln::ir {

/// A loop variable: a position in `Stage::dims`.
using DimId = int;

inline constexpr DimId kNoDim = -1;
inline constexpr int kMaxDims = 64;

struct Dim {
  Quantity length{};
  std::int64_t typical = tuning::kTypicalLength;  ///< The length to plan for, if it is dynamic.
  /// Its range may be cut into `blocks` of `span` elements. Each is a task's, unless they are the
  /// turns of the loop over `counter`.
  Quantity blocks{1};
  Quantity span{};
  DimId counter = kNoDim;
  /// If not 0, it steps through a ring, and no task or vector should have more of it than this.
  std::int64_t band = 0;

  [[nodiscard]] bool is_dynamic() const { return !length.is_constant(); }
  [[nodiscard]] bool is_blocked() const { return blocks != Quantity{1}; }
  /// The length to plan for.
  [[nodiscard]] std::int64_t nominal() const { return is_dynamic() ? typical : length.constant; }
};

class DimSet {
 public:
  constexpr DimSet() = default;
  constexpr DimSet(std::initializer_list<DimId> dims) {
    for (const DimId dim : dims) bits_ |= std::uint64_t{1} << static_cast<unsigned>(dim);
  }

  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  [[nodiscard]] constexpr int count() const { return std::popcount(bits_); }
  [[nodiscard]] constexpr bool has(DimId dim) const { return dim >= 0 && meets({dim}); }
  [[nodiscard]] constexpr bool meets(DimSet other) const { return (bits_ & other.bits_) != 0; }
  [[nodiscard]] constexpr bool within(DimSet other) const { return (*this - other).empty(); }

  constexpr DimSet& operator|=(DimSet other) { return *this = *this | other; }
  constexpr DimSet& operator&=(DimSet other) { return *this = *this & other; }
  constexpr DimSet& operator-=(DimSet other) { return *this = *this - other; }
  friend constexpr DimSet operator|(DimSet a, DimSet b) { return of(a.bits_ | b.bits_); }
  friend constexpr DimSet operator&(DimSet a, DimSet b) { return of(a.bits_ & b.bits_); }
  friend constexpr DimSet operator-(DimSet a, DimSet b) { return of(a.bits_ & ~b.bits_); }
  friend constexpr DimSet operator~(DimSet a) { return of(~a.bits_); }
  friend constexpr bool operator==(DimSet, DimSet) = default;

  // A set is its own iterator: it gives its lowest member, and drops it to advance.
  [[nodiscard]] constexpr DimSet begin() const { return *this; }
  [[nodiscard]] static constexpr DimSet end() { return {}; }
  constexpr DimId operator*() const { return std::countr_zero(bits_); }
  constexpr DimSet& operator++() { return *this = of(bits_ & (bits_ - 1)); }

 private:
  static constexpr DimSet of(std::uint64_t bits) {
    DimSet set;
    set.bits_ = bits;
    return set;
  }

  std::uint64_t bits_ = 0;
};

}  // namespace kiln::ir
