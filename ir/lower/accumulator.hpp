#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "ir/inline_vector.hpp"
#include "ir/plan/plan.hpp"
#include "ir/program/builder.hpp"
#include "ir/program/value.hpp"
#include "ir/reduction.hpp"

namespace kiln::ir {

/// A float sum and what rounding has added to it (Kahan's), so that its error does not grow.
struct CompensatedSum {
  ValueId sum = -1;
  ValueId excess = -1;

  void add(ProgramBuilder& builder, ValueId term);
};

/// One result of a reduction while one of its loops runs. It has several independent ways, so that
/// no step waits for the one before, and each lane of each way reduces on its own.
class Accumulator {
 public:
  /// `second` is a second factor for a sum, or the position for `argmax` and `argmin`.
  struct Item {
    ValueId value = -1;
    ValueId second = -1;
  };

  /// How the lanes are combined at the end.
  enum class Fold : std::uint8_t { none, tree, exact };

  /// `kind` holds the `type`, or is a total.
  Accumulator(ProgramBuilder& builder, Reduction reduction, Type type, Kind kind, Kind position,
              const Accumulation& how);

  /// Takes in the lanes in the mask `active`, or all if that is -1. `in_order` promises that
  /// positions only grow.
  void take(std::size_t way, Item item, ValueId active, bool in_order);
  /// On a GPU: what each thread's lanes of the item come to, of those that are `active`.
  Item fold_own_lanes(Item item, ValueId active);
  /// Takes in one more value, after all the others are combined.
  void take_last(ValueId value);
  /// Takes vectors whose positions only grow, and are counted from `origin`. If they are `whole`
  /// and it screens, that is behind a rare branch that only a new record enters.
  void take_records(std::span<Item> items, ValueId origin, bool whole);
  /// The value in the lanes of `active`, or all if that is -1, and the identity in the others.
  ValueId only(ValueId active, ValueId value);
  /// The mask of the lanes that hold this number.
  ValueId has_reached(std::int64_t extreme);
  /// Adds what a loop or a branch must carry. For a float sum, the loop `around_runs` carries only
  /// the second total, since each run starts its ways afresh.
  void list_state(std::vector<ValueId*>& state, bool around_runs);
  /// Ends a run: a float sum moves its ways into its second total, and starts them afresh.
  void end_run();
  /// All the ways combined, lane by lane.
  Item total();
  /// What `total` gave, as the reduction's result.
  ValueId finish(Item total, Fold fold, Across across);

  [[nodiscard]] bool cascades() const { return reduction_ == Reduction::sum && is_float(type_); }
  /// Whether an element may be taken twice.
  [[nodiscard]] bool is_idempotent() const { return ir::is_idempotent(reduction_); }
  [[nodiscard]] Kind mask_kind() const { return mask_for(kind_); }

 private:
  [[nodiscard]] bool screens() const { return record_ >= 0; }
  [[nodiscard]] bool seeks_greatest() const;
  [[nodiscard]] bool uses_sign_bit() const {
    return is_unsigned(type_) && size_of(type_) == size_of(kind_);
  }
  [[nodiscard]] bool tracks_nan() const;
  [[nodiscard]] Opcode opcode() const;
  ValueId identity();
  ValueId emit(Opcode opcode, ValueId a, ValueId b);
  ValueId compare(Opcode opcode, ValueId a, ValueId b);
  ValueId select(ValueId mask, ValueId a, ValueId b);
  ValueId quiet_nan() { return builder_->number(kind_, std::numeric_limits<double>::quiet_NaN()); }
  ValueId challenges(ValueId challenger, ValueId holder);
  ValueId beats(ValueId challenger, ValueId holder);
  Item merge(Item a, Item b, bool in_order);
  ValueId any_challenges(std::span<const Item> items);
  void watch_for_nan(ValueId value);
  void settle_nan();
  Item join_ways();
  ValueId fold_by(Opcode opcode, ValueId value);
  ValueId fold_lanes(ValueId value);
  ValueId sum_lanes_exactly(ValueId value);

  ProgramBuilder* builder_;
  Reduction reduction_;
  Type type_;
  Kind kind_;
  Kind position_;
  InlineVector<Item, kMaxCopies> ways_;
  Accumulation how_;
  Across across_ = Across::lanes;
  Item joined_;  ///< What earlier turns' ways came to, if each turn joins its own.
  CompensatedSum runs_;
  // `max` and `min` drop NaN, so a mask remembers it; one comparison watches two vectors.
  ValueId nan_ = -1;
  ValueId unwatched_ = -1;  ///< A vector that waits for a second to be compared with.
  ValueId record_ = -1;     ///< The extreme of all lanes so far, in every lane.
};

}  // namespace kiln::ir
