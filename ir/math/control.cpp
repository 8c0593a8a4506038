#include "ir/math/control.hpp"

#include <algorithm>

namespace kiln::ir::math {
namespace {

Value combine_copies(Opcode opcode, const Value& x) {
  Value all{x.builder, {x[0]}};
  for (std::size_t copy = 1; copy < x.copies.size(); ++copy) {
    all = emit(opcode, {all, Value{x.builder, {x[copy]}}});
  }
  return all;
}

}  // namespace

Condition::Condition(const Value& mask)
    : scalar(emit(Opcode::first_lane, {as_integer(mask) & 1}, Kind::scalar)[0]) {}

Value any_copy(const Value& mask) { return combine_copies(Opcode::bit_or, mask); }

Block::Block(const Value& mask, Carried carried, std::size_t copies) {
  take(carried, copies);
  Ids ids = gather();
  mask.builder->open_branch(any_copy(mask)[0], ids);
  scatter(ids);
}

Block::Block(Condition condition, Carried carried, std::size_t copies) {
  take(carried, copies);
  Ids ids = gather();
  carried_[0]->builder->open_branch(condition.scalar, ids);
  scatter(ids);
}

Block::Block(std::int64_t times, Carried carried, std::size_t copies) {
  take(carried, copies);
  Ids ids = gather();
  ProgramBuilder& builder = *carried_[0]->builder;
  const ValueId first = builder.scalar(0);
  builder.open_loop(first, builder.scalar(times), 1, ids);
  scatter(ids);
}

void Block::close() {
  Ids ids = gather();
  carried_[0]->builder->close(ids);
  scatter(ids);
}

void Block::take(Carried carried, std::size_t copies) {
  carried_ = carried;
  copies_ = copies;
  for (const Value* value : carried) copies_ = std::max(copies_, value->copies.size());
}

Block::Ids Block::gather() const {
  Ids ids;
  for (const Value* value : carried_) {
    for (std::size_t copy = 0; copy < copies_; ++copy) ids.push_back((*value)[copy]);
  }
  return ids;
}

void Block::scatter(const Ids& ids) const {
  const ValueId* next = ids.begin();
  for (Value* value : carried_) {
    value->copies = {next, next + copies_};
    next += copies_;
  }
}

// The offset moves `low` to the least signed integer, so that whatever is below it wraps round.
Outside::Outside(const Value& x, double low, double high) : bits_(as_integer(x)) {
  const auto bits = [&](double bound) {
    return static_cast<std::uint64_t>(format_of(x).bits_of(bound));
  };
  const std::uint64_t offset = low == 0 ? 0 : (std::uint64_t{1} << (width_of(x) - 1)) - bits(low);
  offset_ = static_cast<std::int64_t>(offset);
  limit_ = static_cast<std::int64_t>(bits(high) + offset);
}

Value Outside::key() const { return offset_ == 0 ? bits_ : bits_ + offset_; }

Value Outside::lanes() const { return key() > limit_; }

Value Outside::any() const {
  if (is_wide(bits_.kind())) return lanes();  // AVX2 has no 64-bit maximum.
  return combine_copies(Opcode::max, key()) > limit_;
}

}  // namespace kiln::ir::math
