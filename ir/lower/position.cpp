#include "ir/lower/position.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace kiln::ir {

void Position::push(const Cursor& cursor) {
  if (cursor.lanes) lane_ = static_cast<int>(cursors_.size());
  cursors_.push_back(cursor);
  open_ |= {cursor.dim};
  if (cursor.copies > 1) unrolled_ |= {cursor.dim};
  copies_ *= cursor.copies;
}

void Position::pop() {
  const Cursor& cursor = cursors_.back();
  if (cursor.lanes) lane_ = -1;
  open_ -= {cursor.dim};
  unrolled_ -= {cursor.dim};
  copies_ /= cursor.copies;
  cursors_.pop_back();
}

std::size_t Position::slots(DimSet dims) const {
  std::size_t count = 1;
  for (const Cursor& cursor : cursors_) count *= dims.has(cursor.dim) ? cursor.copies : 1;
  return count;
}

std::size_t Position::slot(Copy copy, DimSet dims) const {
  if (unrolled_.within(dims)) return copy;
  if (!unrolled_.meets(dims)) return 0;
  std::size_t slot = 0;
  std::size_t weight = 1;
  for (auto cursor = cursors_.rbegin(); cursor != cursors_.rend(); ++cursor) {
    if (dims.has(cursor->dim)) {
      slot += weight * (copy % cursor->copies);
      weight *= cursor->copies;
    }
    copy /= cursor->copies;
  }
  return slot;
}

std::size_t Position::slot_in_any_nest(Copy copy, DimSet dims) const {
  std::size_t place = 0;
  for (const DimId dim : dims) place = (place * slots({dim})) + slot(copy, {dim});
  return place;
}

Copy Position::first_alike(Copy copy, DimSet dims) const {
  if (unrolled_.within(dims)) return copy;
  Copy first = 0;
  std::size_t weight = 1;
  for (auto cursor = cursors_.rbegin(); cursor != cursors_.rend(); ++cursor) {
    if (dims.has(cursor->dim)) first += copy / weight % cursor->copies * weight;
    weight *= cursor->copies;
  }
  return first;
}

Copy Position::previous(Copy copy, DimId dim) const {
  std::size_t weight = 1;
  for (auto cursor = cursors_.rbegin(); cursor->dim != dim; ++cursor) weight *= cursor->copies;
  return copy - weight;
}

std::vector<Copy> Position::in_order_of_tile() const {
  std::vector<Cursor> loops(cursors_.rbegin(), cursors_.rend());
  std::sort(loops.begin() + 1, loops.end(), [](const Cursor& a, const Cursor& b) {
    return std::pair(a.copies, a.dim) > std::pair(b.copies, b.dim);
  });
  std::vector<Copy> order(copies_);
  for (Copy copy = 0; copy < copies_; ++copy) {
    std::size_t place = 0;
    for (const Cursor& loop : loops) place = (place * loop.copies) + slot(copy, {loop.dim});
    order[place] = copy;
  }
  return order;
}

bool Position::is_last_vector(Copy copy) const {
  return lane_ >= 0 && slot(copy, {lane()}) + 1 == cursors_[lane_].copies;
}

std::int64_t Position::offset(Copy copy, DimId dim) const {
  const auto at = static_cast<std::int64_t>(slot(copy, {dim}));
  if (!open_.has(dim)) return 0;
  const std::int64_t ahead = at * std::ranges::find(cursors_, dim, &Cursor::dim)->pitch;
  return dim == lane() ? ahead - overlap(copy) : ahead;
}

ValueId Position::count(Copy copy) {
  const bool partial = is_last_vector(copy) && cursors_[lane_].count >= 0;
  return partial ? cursors_[lane_].count : builder_.scalar(builder_.lanes());
}

ValueId Position::active(Copy copy, Kind mask, bool once) {
  if (!is_last_vector(copy)) return -1;
  const Cursor& cursor = cursors_[lane_];
  const Kind kind = integer_for(mask);
  if (cursor.count >= 0) {
    return builder_.emit(Opcode::lt, mask,
                         {ramp(kind, 0, 1), builder_.emit(Opcode::splat, kind, {cursor.count})});
  }
  if (cursor.overlap == 0 || !once) return -1;
  return builder_.emit(Opcode::lt, mask,
                       {builder_.constant(kind, cursor.overlap - 1), ramp(kind, 0, 1)});
}

ValueId Position::value(Quantity quantity) {
  if (quantity.is_constant()) return builder_.scalar(quantity.constant);
  return after_arrays(Launch::kFirstFormula + quantity.formula);
}

ValueId Position::after_arrays(int place) {
  return builder_.emit(Opcode::argument, Kind::scalar, {}, plan_.arrays + place);
}

ValueId Position::stride(const Affine::Part& part) {
  const ValueId coefficient = builder_.scalar(part.coefficient);
  if (part.formula < 0) return coefficient;
  return scalar(Opcode::mul, value({.formula = part.formula}), coefficient);
}

ValueId Position::base(BufferId buffer) {
  if (buffer < plan_.arrays) return builder_.emit(Opcode::argument, Kind::scalar, {}, buffer);
  const ValueId workspace = after_arrays(Launch::kWorkspace);
  return scalar(Opcode::add, workspace, value(plan_.buffers[buffer].offset.value()));
}

Address Position::address(ValueId base, const Affine& affine, Copy copy) {
  Address address{.base = base, .displacement = affine.constant};
  const auto advance = [&](ValueId steps, ValueId stride) {
    address.base = scalar(Opcode::add, address.base, scalar(Opcode::mul, steps, stride));
  };
  for (const Affine::Part& part : affine.parts) {
    if (!part.is_dim()) {
      advance(part.variable == Affine::kPiece ? piece_ : builder_.scalar(1), stride(part));
      continue;
    }
    const Cursor& cursor = *std::ranges::find(cursors_, part.variable, &Cursor::dim);
    const std::int64_t steps =
        offset(copy, cursor.dim) + builder_.known(cursor.counter).value_or(0);
    if (part.formula < 0) {
      address.displacement += steps * part.coefficient;
    } else {
      advance(builder_.scalar(steps), stride(part));
    }
  }
  constexpr std::int64_t kLargestDisplacement = std::int64_t{1} << 30;
  if (std::abs(address.displacement) > kLargestDisplacement) {
    advance(builder_.scalar(std::exchange(address.displacement, 0)), builder_.scalar(1));
  }

  // The innermost counter is the index, and the others go into the base.
  for (const Cursor& cursor : cursors_) {
    const Affine::Part part = affine.along(cursor.dim);
    if (part.coefficient == 0 || builder_.known(cursor.counter)) continue;
    if (address.index >= 0) advance(address.index, builder_.scalar(address.scale));
    const bool scales =
        part.steps_by(1) || part.steps_by(2) || part.steps_by(4) || part.steps_by(8);
    address.index = scales ? cursor.counter : scalar(Opcode::mul, cursor.counter, stride(part));
    address.scale = scales ? static_cast<int>(part.coefficient) : 1;
  }
  return address;
}

ValueId Position::pointer(const Address& address) {
  const ValueId start = scalar(Opcode::add, address.base, builder_.scalar(address.displacement));
  if (address.index < 0) return start;
  return scalar(Opcode::add, start,
                scalar(Opcode::mul, address.index, builder_.scalar(address.scale)));
}

ValueId Position::ramp(Kind kind, std::int64_t first, std::int64_t step) {
  if (step == 0) return builder_.constant(kind, first);
  if (builder_.machine().gpu) {
    ValueId ramp = builder_.emit(Opcode::lane, Kind::i32, {});
    if (is_wide(kind)) ramp = builder_.emit(Opcode::convert, kind, {ramp});
    ramp = builder_.emit(Opcode::mul, kind, {ramp, builder_.constant(kind, step)});
    return builder_.emit(Opcode::add, kind, {ramp, builder_.constant(kind, first)});
  }
  std::vector<std::int64_t> lanes(builder_.lanes());
  for (std::int64_t& lane : lanes) {
    lane = in_lane(first, kind);
    first += step;
  }
  return builder_.lane_constants(kind, lanes);
}

}  // namespace kiln::ir
