#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/plan/plan.hpp"
#include "ir/program/builder.hpp"

namespace kiln::ir {

/// Where the unrolled copies of one open loop stand.
struct Cursor {
  DimId dim = kNoDim;
  bool lanes = false;
  ValueId counter = -1;
  std::size_t copies = 1;
  std::int64_t pitch = 1;  ///< The elements from one copy to the next.
  /// A tail's last vector has only `count` lanes, or else is moved back by `overlap`, so that it
  /// ends with the row. That needs no mask, and is safe in place because the vector before it is
  /// in the same body, whose loads all precede its stores.
  ValueId count = -1;
  int overlap = 0;
};

/// One choice of a copy in each open loop, numbered with the innermost loop's varying fastest.
using Copy = std::size_t;

/// The open loops, and the scalar arithmetic on their counters.
class Position {
 public:
  Position(ProgramBuilder& builder, const Plan& plan) : builder_(builder), plan_(plan) {}

  void push(const Cursor& cursor);
  void pop();
  void set_piece(ValueId piece) { piece_ = piece; }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] DimSet open() const { return open_; }
  /// The dim along which the lanes run, if it is open.
  [[nodiscard]] DimId lane() const { return lane_ < 0 ? kNoDim : cursors_[lane_].dim; }
  [[nodiscard]] bool overlaps() const { return lane_ >= 0 && cursors_[lane_].overlap > 0; }

  [[nodiscard]] ValueId counter(DimId dim) const {
    return std::ranges::find(cursors_, dim, &Cursor::dim)->counter;
  }

  [[nodiscard]] std::size_t copies() const { return copies_; }
  /// The distinct values of something that depends on these dims alone, and which one a copy has.
  [[nodiscard]] std::size_t slots(DimSet dims) const;
  [[nodiscard]] std::size_t slot(Copy copy, DimSet dims) const;
  /// Another numbering of the slots, which is the same however the dims' loops are nested.
  [[nodiscard]] std::size_t slot_in_any_nest(Copy copy, DimSet dims) const;
  /// The first copy that has the same slot.
  [[nodiscard]] Copy first_alike(Copy copy, DimSet dims) const;
  /// The copy before this one in the dim's loop.
  [[nodiscard]] Copy previous(Copy copy, DimId dim) const;
  /// All the copies, in the order that a register tile computes them: the innermost loop's vary
  /// slowest, and the least unrolled loop's fastest, so that the fewest operands stay live.
  [[nodiscard]] std::vector<Copy> in_order_of_tile() const;
  /// The elements by which the copy is ahead of the dim's counter.
  [[nodiscard]] std::int64_t offset(Copy copy, DimId dim) const;

  /// The lanes by which the copy was moved back.
  [[nodiscard]] std::int64_t overlap(Copy copy) const {
    return is_last_vector(copy) ? cursors_[lane_].overlap : 0;
  }

  /// The scalar count of the lanes that lie within the loop.
  ValueId count(Copy copy);
  /// The mask of those lanes, or -1 for all. With `once`, less those that another copy has too.
  ValueId active(Copy copy, Kind mask, bool once);

  ValueId value(Quantity quantity);
  ValueId stop_flag() { return after_arrays(Launch::kStopFlag); }
  /// The scalar by which a step of the part's variable moves an affine.
  ValueId stride(const Affine::Part& part);
  ValueId base(BufferId buffer);
  /// Of the copy's first lane. Sums are ordered so that the builder can hoist most of each.
  Address address(ValueId base, const Affine& affine, Copy copy);
  /// Of what a `load` term reads, leaving out any look-up.
  Address address_of(const Term& load, Copy copy) {
    return address(base(load.buffer), load.affine, copy);
  }
  /// The scalar that an address comes to.
  ValueId pointer(const Address& address);
  /// The vector whose lane l is `first + l * step`.
  ValueId ramp(Kind kind, std::int64_t first, std::int64_t step);

  ValueId scalar(Opcode opcode, ValueId a, ValueId b) {
    return builder_.emit(opcode, Kind::scalar, {a, b});
  }

 private:
  [[nodiscard]] bool is_last_vector(Copy copy) const;
  /// An argument of the launch, counted from the first that is not an array.
  ValueId after_arrays(int place);

  ProgramBuilder& builder_;
  const Plan& plan_;
  std::vector<Cursor> cursors_;
  DimSet open_;
  DimSet unrolled_;  ///< The open dims with several copies.
  std::size_t copies_ = 1;
  int lane_ = -1;
  ValueId piece_ = -1;
};

}  // namespace kiln::ir
