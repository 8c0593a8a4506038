#include "ir/lower/look_ups.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "ir/lower/values.hpp"
#include "ir/math/arithmetic.hpp"
#include "ir/math/control.hpp"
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
  const Address address = position_.address_of(term, copy);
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
  const Range& range = stage_.terms[term.operands[0]].range;
  const double reach =
      (std::max(-range.low, range.high) + 1) * std::abs(static_cast<double>(term.immediate));
  Value bytes = value_of(resized(term, offset, fits_32_bits(term, reach) ? Type::i32 : Type::i64));
  if (term.immediate != 1) bytes = bytes * term.immediate;
  return with_steps(term, copy, bytes);
}

bool LookUps::fits_32_bits(const Term& term, double reach) const {
  const Affine::Part step = term.affine.along(position_.lane());
  return step.formula < 0 && stage_.lane_bytes <= 4 &&
         reach + builder_.lanes() * std::abs(static_cast<double>(step.coefficient)) < 0x1p30;
}

ValueId LookUps::with_steps(const Term& term, Copy copy, const Value& bytes) {
  const Affine::Part step = term.affine.along(position_.lane());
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
  const ValueId pattern = builder_.lane_constants(kind, offsets);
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

/// So many bytes at each offset, in the low bytes of a word. A word that has bytes to spare starts
/// early rather than end late, so it touches only aligned words that the row has bytes in, and
/// cannot fault.
Value LookUps::gather_row(const Address& address, const Value& offsets, int bytes) {
  const auto gather = [&](const Value& from) {
    return value_of(builder_.gather(Type::u32, address, from[0], 1));
  };
  if (bytes == 4) return gather(offsets);
  const Value start =
      value_of(builder_.emit(Opcode::splat, offsets.kind(), {position_.pointer(address)}));
  const Value early = min((offsets + start) & 3, 4 - bytes);
  return gather(offsets - early) >> (convert(early, Kind::i32) << 3);
}

/// One gather of words serves all the columns.
ValueId LookUps::read_column(const Term& term, DimId columns, Copy copy, ValueId offset) {
  const Type element = element_for(term.type);
  const Copy first = position_.first_alike(copy, term.free - DimSet{columns});
  const Address address = position_.address_of(term, first);
  const Value word = gather_row(address, value_of(in_bytes(term, first, offset)),
                                static_cast<int>(position_.slots({columns})) * size_of(element));
  const auto shift = 8 * size_of(element) * static_cast<int>(position_.slot(copy, {columns}));
  return resize(shift == 0 ? word : word >> shift, range_of(Type::u32), Type::u32, element)[0];
}

ValueId LookUps::pick_bytes(const Term& term, Copy copy, ValueId indices) {
  const Address table = position_.address_of(term, copy);
  return builder_.emit(Opcode::pick_bytes, Kind::i32, {position_.pointer(table), indices},
                       stage_.terms[term.operands[1]].immediate);
}

/// Each lane reads the bytes from `start` on, and takes the pixel at its likeliest distance.
std::pair<Value, Value> LookUps::from_span(const Address& address, const Value& start,
                                           const Value& distance, const SpanLayout& layout) {
  const auto word_at = [&](int byte) {
    Address from = address;
    from.displacement += byte;
    const Type type = integer_type(Family::unsigned_integer, std::min<int>(layout.span_bytes, 4));
    return resize(value_of(builder_.gather(type, from, start[0], 1)), range_of(type), type,
                  Type::u32);
  };
  // Both words come first, so that one load can serve them.
  Value word = word_at(0);
  const Value next = layout.span_bytes > 4 ? word_at(4) : word;
  const int likely = layout.likely_distance;
  if (likely >= 4) word = next;
  if (likely % 4 != 0) word = word >> (8 * (likely % 4));
  if (likely < 4 && likely + layout.pixel_bytes > 4) word = word | next << (8 * (4 - likely));
  return {layout.pixel_bytes == 1 ? word & 0xFF : word, distance != likely};
}

/// Each group of lanes reads one 16-byte block, and shuffles its pixels out of that. Only the loads
/// and the last shuffles depend on the row, so rows that run side by side share the rest.
std::pair<Value, Value> LookUps::from_blocks(ValueId row, const Value& lowest, const Value& own,
                                             const SpanLayout& layout) {
  const int group = layout.lanes_of_a_block;
  const auto in_lanes = [&](const auto& bits_of) {
    std::vector<std::int64_t> lanes(builder_.lanes());
    for (int lane = 0; lane < builder_.lanes(); ++lane)
      lanes[lane] = in_lane(bits_of(lane % 4), Kind::i32);
    return value_of(builder_.lane_constants(Kind::i32, lanes));
  };
  const auto shuffle = [](const Value& a, const Value& b) {
    return emit(Opcode::shuffle_bytes, {a, b});
  };
  constexpr std::int64_t kOnes = 0x01010101;
  constexpr std::int64_t kInOrder = 0x03020100;
  constexpr std::int64_t kZeros = 0x80808080;  // As picks, these bytes give 0.

  const Value starts = min(lowest, layout.row_bytes - kBlockBytes);
  const auto first_of_group = [&](int lane) {
    return kInOrder + kOnes * 4 * (lane - lane % group);
  };
  const Value distance = own - shuffle(starts, in_lanes(first_of_group));
  const Value picks =
      layout.pixel_bytes == 1
          ? distance | (kZeros - 0x80)
          : shuffle(distance, in_lanes([](int lane) { return kOnes * 4 * lane; })) + kInOrder;
  Value word;
  for (int first = 0; first < 4; first += group) {
    const Value blocks =
        value_of(builder_.emit(Opcode::gather_blocks, Kind::i32, {row, starts[0]}, first));
    const auto unless_own = [&](int lane) { return lane - lane % group == first ? 0 : kZeros; };
    const Value part = shuffle(blocks, group == 4 ? picks : picks | in_lanes(unless_own));
    word = first == 0 ? part : word | part;
  }
  return {word, unsigned_less(kBlockBytes - layout.pixel_bytes, distance)};
}

ValueId LookUps::read_pixel(const Term& term, Copy copy, const std::array<ValueId, 3>& offsets) {
  const auto layout = std::bit_cast<SpanLayout>(term.immediate);
  const auto offset = [&](std::size_t at) {
    const Term& given = stage_.terms[term.operands[at]];
    return resize(value_of(offsets[at]), given.range, given.type, Type::i32);
  };
  const Value lowest = offset(1);
  const Value own = offset(2);
  const DimId lane = position_.lane();
  const Address address = position_.address_of(term, copy);
  // The offsets are below 2^30, so steps as large still fit 32 bits.
  const Value row = value_of(
      with_steps(term, copy, convert(offset(0), fits_32_bits(term, 0) ? Kind::i32 : Kind::i64)));
  const auto in_row = [&](const Value& place) { return row + convert(place, row.kind()); };

  const bool has_one_row =
      !stage_.terms[term.operands[0]].free.has(lane) && !term.affine.dims().has(lane);
  std::pair<Value, Value> likely;
  if (layout.lanes_of_a_block != 0 && has_one_row && builder_.lanes() >= builder_.machine().lanes) {
    const ValueId moved = builder_.emit(Opcode::first_lane, Kind::scalar, {row[0]});
    likely = from_blocks(position_.scalar(Opcode::add, position_.pointer(address), moved), lowest,
                         own, layout);
  } else {
    // At the end of a row, the span moves back to stay within it.
    const Value start = min(lowest, layout.row_bytes - layout.span_bytes);
    likely = from_span(address, in_row(start), own - start, layout);
  }
  return rarely(likely.second, likely.first, [&] {
    const Value word = gather_row(address, in_row(own), layout.pixel_bytes);
    return layout.pixel_bytes == 1 ? word & 0xFF : word;
  })[0];
}

}  // namespace kiln::ir
