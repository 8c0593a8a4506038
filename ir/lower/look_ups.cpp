#include "ir/lower/look_ups.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "ir/math/arithmetic.hpp"
#include "ir/math/exact.hpp"
#include "ir/plan/widths.hpp"

namespace kiln::ir {

using namespace math;  // NOLINT(google-build-using-namespace): for the operators on values

ValueId LookUps::resized(const Term& term, ValueId offset, Type type) {
  const Term& index = stage_.terms[term.operands[0]];
  return resize(value_of(offset), index.range, index.type, type)[0];
}

ValueId LookUps::widened(const Term& term, ValueId offset) {
  const bool is_narrow =
      !is_wide(builder_.kind(offset)) && holds(Type::i32, stage_.terms[term.operands[0]].range);
  return resized(term, offset, is_narrow ? Type::i32 : Type::i64);
}

ValueId LookUps::read(const Term& term, const Access& access, Copy copy, ValueId offset) {
  if (access.pattern == Pattern::words &&
      std::cmp_equal(position_.slots({access.columns}),
                     stage_.dims[access.columns].length.constant)) {
    return read_column(term, access.columns, copy, offset);
  }
  const Type element = element_for(term.type);
  const Address address = position_.address(position_.base(term.buffer), term.affine, copy);
  if (access.pattern == Pattern::table) {
    const Type type = builder_.kind_for(element) == Kind::i8 ? Type::u8 : Type::i32;
    return pick(element, address, entries_in_registers(term, stage_, builder_.machine()),
                value_of(resized(term, offset, type)))[0];
  }
  const std::int64_t scale = term.immediate;
  if (term.affine.along(position_.lane()).coefficient == 0 &&
      (scale == 1 || scale == 2 || scale == 4 || scale == 8)) {
    return builder_.gather(element, address, widened(term, offset), static_cast<int>(scale));
  }
  return builder_.gather(element, address, in_bytes(term, copy, offset), 1);
}

ValueId LookUps::in_bytes(const Term& term, Copy copy, ValueId offset) {
  const Affine::Part step = term.affine.along(position_.lane());
  const Range& range = stage_.terms[term.operands[0]].range;
  const auto reach = [](double count, std::int64_t bytes) {
    return count * std::abs(static_cast<double>(bytes));
  };
  const bool is_narrow = step.formula < 0 && stage_.lane_bytes <= 4 &&
                         reach(std::max(-range.low, range.high) + 1, term.immediate) +
                                 reach(builder_.lanes(), step.coefficient) <
                             0x1p30;
  Value bytes = value_of(resized(term, offset, is_narrow ? Type::i32 : Type::i64));
  if (term.immediate != 1) bytes = bytes * term.immediate;
  if (step.coefficient == 0) return bytes[0];

  const Kind kind = bytes.kind();
  Value steps = value_of(position_.ramp(kind, 0, step.coefficient));
  if (step.formula >= 0) {
    steps = steps * value_of(builder_.emit(Opcode::splat, kind,
                                           {position_.value({.formula = step.formula})}));
  }
  if (const ValueId active = position_.active(copy, mask_for(kind), false); active >= 0) {
    steps = select(value_of(active), steps, 0);
  }
  return (bytes + steps)[0];
}

/// Each step of the loop is a whole number of periods, so the pattern is hoisted out of it.
ValueId LookUps::read_pattern(const Term& term, Copy copy) {
  const DimId lane = position_.lane();
  const Type element = element_for(term.type);
  const std::int64_t step = term.affine.along(lane).coefficient;
  const bool is_table =
      step == size_of(element) && fits_registers(term.period, element, stage_, builder_.machine());
  Kind kind = std::abs(step) < INT32_MAX / term.period ? Kind::i32 : Kind::i64;
  if (is_table) kind = integer_for(builder_.kind_for(element));
  std::vector<std::int64_t> offsets(builder_.lanes());
  std::int64_t at = position_.offset(copy, lane);
  for (std::int64_t& offset : offsets)
    offset = in_lane(at++ % term.period * (is_table ? 1 : step), kind);
  Affine row = term.affine;
  row.remove(lane);
  const Address address = position_.address(position_.base(term.buffer), row, copy);
  const ValueId pattern = builder_.emit(Opcode::lane_data, kind, {}, builder_.add_data(offsets));
  if (is_table) return pick(element, address, static_cast<int>(term.period), value_of(pattern))[0];
  return builder_.gather(element, address, pattern, 1);
}

/// The low bits of the index pick from each register of the table, and the others choose among
/// those, a bit at a time.
Value LookUps::pick(Type element, Address table, int entries, const Value& index) {
  const Kind kind = builder_.kind_for(element);
  const int length = table_length(kind, builder_.machine().lanes);
  const Value within = entries > length ? index & (length - 1) : index;
  const auto from = [&](const auto& self, int first, int count) -> Value {
    if (count <= length) {
      Address piece = table;
      piece.displacement += std::int64_t{first} * size_of(element);
      return emit(Opcode::pick, {value_of(builder_.load_table(element, piece, count)), within},
                  kind);
    }
    const int bit = std::bit_width(static_cast<unsigned>(count - 1)) - 1;
    const Value low = self(self, first, 1 << bit);
    const Value high = self(self, first + (1 << bit), count - (1 << bit));
    return select((index << (width_of(index) - 1 - bit)) < 0, high, low);
  };
  return from(from, 0, entries);
}

/// One gather of words serves all the columns. A word that has bytes to spare starts early rather
/// than end late, so it touches only aligned words that the row has bytes in, and cannot fault.
ValueId LookUps::read_column(const Term& term, DimId columns, Copy copy, ValueId offset) {
  const Type element = element_for(term.type);
  const Copy first = position_.first_alike(copy, term.free - DimSet{columns});
  const Address address = position_.address(position_.base(term.buffer), term.affine, first);
  const Value bytes = value_of(in_bytes(term, first, offset));
  const auto gather = [&](const Value& offsets) {
    return value_of(builder_.gather(Type::u32, address, offsets[0], 1));
  };

  const int bits = 8 * size_of(element);
  const int spare = 4 - static_cast<int>(position_.slots({columns})) * size_of(element);
  Value word;
  if (spare == 0) {
    word = gather(bytes);
  } else {
    const Value start =
        value_of(builder_.emit(Opcode::splat, bytes.kind(), {position_.pointer(address)}));
    const Value early = min((bytes + start) & 3, spare);
    word = gather(bytes - early) >> (convert(early, Kind::i32) << 3);
  }
  const auto column = static_cast<int>(position_.slot(copy, {columns}));
  return resize(column == 0 ? word : word >> (column * bits), range_of(Type::u32), Type::u32,
                element)[0];
}

}  // namespace kiln::ir
