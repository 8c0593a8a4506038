#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "ir/lower/position.hpp"
#include "ir/plan/costs.hpp"
#include "ir/plan/word_loads.hpp"
#include "ir/program/value.hpp"

namespace kiln::ir {

/// Emits the loads in which each lane has an offset of its own. A bool comes as its byte.
class LookUps {
 public:
  LookUps(ProgramBuilder& builder, Position& position, const Stage& stage)
      : builder_(builder), position_(position), stage_(stage) {}

  /// `offset` is the value of the term's operand.
  ValueId read(const Term& term, const Access& access, Copy copy, ValueId offset);
  // For the loads of word_loads.hpp, with the values of their operands.
  ValueId pick_bytes(const Term& term, Copy copy, ValueId indices);
  ValueId read_pixel(const Term& term, Copy copy, const std::array<ValueId, 3>& offsets);
  /// For a load that has a period.
  ValueId read_pattern(const Term& term, Copy copy);
  /// The offset in 32 or 64 bits, with a sign.
  ValueId widened(const Term& term, ValueId offset);

 private:
  [[nodiscard]] Value value_of(ValueId id) const { return {&builder_, {id}}; }
  ValueId resized(const Term& term, ValueId offset, Type type);
  /// The offset in bytes, with the steps from lane to lane.
  ValueId in_bytes(const Term& term, Copy copy, ValueId offset);
  /// Whether offsets of up to `reach` bytes, with those steps, are best reckoned in 32 bits.
  [[nodiscard]] bool fits_32_bits(const Term& term, double reach) const;
  ValueId with_steps(const Term& term, Copy copy, const Value& bytes);
  Value pick(Type element, Address table, int entries, const Value& index);
  Value gather_row(const Address& address, const Value& offsets, int bytes);
  /// These two guess where a pixel is. They give it, and the mask of the lanes that guessed wrong.
  std::pair<Value, Value> from_span(const Address& address, const Value& start,
                                    const Value& distance, const SpanLayout& layout);
  std::pair<Value, Value> from_blocks(ValueId row, const Value& lowest, const Value& own,
                                      const SpanLayout& layout);
  ValueId read_column(const Term& term, DimId columns, Copy copy, ValueId offset);

  ProgramBuilder& builder_;
  Position& position_;
  const Stage& stage_;
};

}  // namespace kiln::ir
