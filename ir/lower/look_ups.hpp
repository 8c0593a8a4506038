#pragma once

#include <cstdint>
#include <utility>

#include "ir/lower/position.hpp"
#include "ir/plan/costs.hpp"
#include "ir/program/value.hpp"

namespace kiln::ir {

/// How a type lies in memory.
constexpr Type element_for(Type type) { return type == Type::boolean ? Type::u8 : type; }

/// Emits the loads in which each lane has an offset of its own. A bool comes as its byte.
class LookUps {
 public:
  LookUps(ProgramBuilder& builder, Position& position, const Stage& stage)
      : builder_(builder), position_(position), stage_(stage) {}

  /// `offset` is the value of the term's operand.
  ValueId read(const Term& term, const Access& access, Copy copy, ValueId offset);
  ValueId read_pattern(const Term& term, Copy copy);
  /// The offset in 32 or 64 bits, with a sign.
  ValueId widened(const Term& term, ValueId offset);

 private:
  [[nodiscard]] Value value_of(ValueId id) const { return {&builder_, {id}}; }
  ValueId resized(const Term& term, ValueId offset, Type type);
  /// The offset in bytes, with the steps from lane to lane.
  ValueId in_bytes(const Term& term, Copy copy, ValueId offset);
  Value pick(Type element, Address table, int entries, const Value& index);
  ValueId read_column(const Term& term, DimId columns, Copy copy, ValueId offset);

  ProgramBuilder& builder_;
  Position& position_;
  const Stage& stage_;
};

}  // namespace kiln::ir
