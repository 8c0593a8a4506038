#include "ir/plan/packed_bytes.hpp"

#include <algorithm>
#include <utility>

#include "ir/plan/widths.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {
namespace {

std::int64_t low_of(const Term& term) { return static_cast<std::int64_t>(term.range.low); }
std::int64_t high_of(const Term& term) { return static_cast<std::int64_t>(term.range.high); }

bool is_bitwise(Op op) {
  return op == Op::bitwise_and || op == Op::bitwise_or || op == Op::bitwise_xor;
}

/// The values that an affine of dims takes, as far as they are known now.
math::Range values_of(const Affine& affine, const Stage& stage) {
  const auto start = static_cast<double>(affine.constant);
  math::Range range{start, start, false};
  for (const Affine::Part& part : affine.parts) {
    if (!part.is_dim() || part.formula >= 0 || stage.dims[part.variable].is_dynamic()) return {};
    (part.coefficient < 0 ? range.low : range.high) +=
        static_cast<double>(part.coefficient) *
        static_cast<double>(stage.dims[part.variable].length.constant - 1);
  }
  return range;
}

}  // namespace

bool spans_a_byte(const Term& term) {
  return is_integer(term.type) && holds(Type::i16, term.range) &&
         term.range.high - term.range.low <= UINT8_MAX;
}

// Arithmetic

TermId Packer::number(std::int64_t value) {
  return terms_.constant(Type::i32, in_lane(value, Kind::i32));
}

std::optional<std::int64_t> Packer::known(TermId id) const {
  if (terms_[id].kind != TermKind::constant) return std::nullopt;
  return terms_[id].immediate;
}

TermId Packer::as_i32(TermId id) {
  if (const auto value = known(id)) return number(*value);
  return terms_.cast(id, Type::i32);
}

TermId Packer::map(Op op, TermId a, TermId b) {
  const bool commutes = op == Op::add || op == Op::multiply || is_bitwise(op);
  if (commutes && known(a)) std::swap(a, b);
  const auto x = known(a);
  const auto y = known(b);
  if (x && y && op == Op::add) return number(*x + *y);
  if (x && y && op == Op::multiply) return number(*x * *y);
  if (x && y && op == Op::bitwise_xor) return number(*x ^ *y);
  if (y == 0) return op == Op::multiply || op == Op::bitwise_and ? b : a;
  if (y == 1 && op == Op::multiply) return a;
  const Term& inner = terms_[a];
  if (y && op == Op::bitwise_xor && inner.is_map(op) && inner.operands[1] == b)
    return inner.operands[0];
  return terms_.map(op, Type::i32, {a, b});
}

TermId Packer::as_unsigned(const PackedBytes& bytes, std::int64_t bias) {
  return map(Op::add, bytes.word, in_each_byte(bytes.bias - bias));
}

TermId Packer::as_signed(const PackedBytes& bytes, std::int64_t bias) {
  return bytes.bias >= bias ? as_unsigned(bytes, bias) : flipped(as_unsigned(bytes, bias - 128));
}

// One element at a time

TermId Packer::at(TermId id, std::int64_t step, std::int64_t start) {
  std::map<TermId, TermId> placed;
  const auto place = [&](const auto& self, TermId from) -> TermId {
    if (!terms_[from].free.has(narrow_)) return from;
    if (const auto done = placed.find(from); done != placed.end()) return done->second;
    Term term = terms_[from];
    for (TermId& operand : term.operands) operand = self(self, operand);
    const Affine::Part part = term.affine.along(narrow_);
    term.affine.remove(narrow_);
    term.affine.add({wide_, part.formula, part.coefficient * step});
    term.affine.add({Affine::kOne, part.formula, part.coefficient * start});
    term.free -= {narrow_};
    if (term.kind == TermKind::index) {
      const math::Range values = values_of(term.affine, stage_);
      if (is_integer(term.type) && holds(term.type, values)) term.range = values;
    }
    return placed[from] = terms_.add(std::move(term));
  };
  return place(place, id);
}

TermId Packer::one_by_one(TermId id, int elements, std::int64_t bias) {
  const int bits = 32 / elements;
  const bool has_sign = low_of(terms_[id]) < bias;
  TermId word = number(0);
  for (int element = 0; element < elements; ++element) {
    TermId own = map(Op::add, as_i32(at(id, elements, element)), number(-bias));
    if (has_sign) own = map(Op::bitwise_and, own, number((1 << bits) - 1));
    word =
        map(Op::bitwise_or, word, map(Op::left_shift, own, number(std::int64_t{bits} * element)));
  }
  return word;
}

// Whole words

std::optional<TermId> Packer::load_word(const Term& load, int elements) {
  const int size = 4 / elements;
  // The rows of a ring are reckoned in its own elements.
  if (!load.is_plain_load() || size_of(load.type) != size ||
      !load.affine.along(narrow_).steps_by(size) || buffers_[load.buffer].may_be_ring) {
    return std::nullopt;
  }
  Term word{
      .kind = TermKind::load, .type = Type::i32, .buffer = load.buffer, .affine = load.affine};
  word.affine.remove(narrow_);
  word.affine.add({wide_, -1, 4});
  return terms_.add(std::move(word));
}

TermId Packer::halves(TermId id) {
  id = idioms().without_casts(id);
  const Term term = terms_[id];
  const bool renames = term.is_map(Op::bitcast);
  const std::optional<TermId> word = load_word(renames ? terms_[term.operands[0]] : term, 2);
  return word ? *word : one_by_one(id, 2, 0);
}

PackedBytes Packer::bytes(TermId id) {
  if (const auto done = packed_.find(id); done != packed_.end()) return done->second;
  const std::int64_t low = low_of(terms_[id]);
  const std::int64_t high = high_of(terms_[id]);
  std::optional<PackedBytes> bytes = at_once(id);
  if (!bytes) bytes = {one_by_one(id, 4, low), low, high - low};
  bytes->top = std::min(bytes->top, high - bytes->bias);
  return packed_[id] = *bytes;
}

std::optional<TermId> Packer::bits(TermId id) {
  if (!spans_a_byte(terms_[id])) return std::nullopt;
  const PackedBytes own = bytes(id);
  if (own.fits_u8()) return as_unsigned(own);
  return own.fits_i8() ? std::optional(as_signed(own)) : std::nullopt;
}

std::optional<PackedBytes> Packer::from_bits(std::optional<TermId> word, const Term& term) {
  if (word && holds(Type::u8, term.range)) return PackedBytes{*word};
  if (word && holds(Type::i8, term.range)) return PackedBytes{flipped(*word), INT8_MIN};
  return std::nullopt;
}

std::optional<PackedBytes> Packer::at_once(TermId id) {
  const Term term = terms_[id];
  if (term.kind == TermKind::constant) return PackedBytes{number(0), term.immediate, 0};
  if (!term.free.has(narrow_)) return std::nullopt;
  if (term.kind == TermKind::map) return of_map(id);
  if (term.kind == TermKind::load)
    return term.operands.empty() ? from_bits(load_word(term, 4), term) : looked_up(term);
  if (term.kind != TermKind::checked) return std::nullopt;
  const Term& check = terms_[term.operands[1]];
  if (!is_proved(terms_[check.operands[0]], terms_[check.operands[1]])) return std::nullopt;
  return bytes(term.operands[0]);
}

/// For a look-up in a table that one shuffle serves.
std::optional<PackedBytes> Packer::looked_up(const Term& load) {
  const Term check = terms_[load.operands[0]];
  if (size_of(load.type) != 1 || load.immediate != 1 || !load.affine.parts.empty() ||
      buffers_[load.buffer].may_be_ring || check.kind != TermKind::check ||
      !is_proved(terms_[check.operands[0]], terms_[check.operands[1]]) ||
      check.range.high >= table_length(Kind::i8, 0)) {
    return std::nullopt;
  }
  const std::optional<TermId> indices = bits(check.operands[0]);
  if (!indices) return std::nullopt;
  return from_bits(terms_.add({.kind = TermKind::load,
                               .type = Type::i32,
                               .buffer = load.buffer,
                               .operands = {*indices, number(high_of(check) + 1)},
                               .affine = load.affine}),
                   load);
}

/// Four bits of each byte, from bit `shift` on.
/// Where the operands of a bitwise step are shared, as in all distances between two sets, it pays
/// to take them apart before it.
TermId Packer::nibble(TermId word, int shift) {
  const Term term = terms_[word];
  if (term.kind == TermKind::map && is_bitwise(term.op) &&
      std::ranges::none_of(term.operands,
                           [&](TermId id) { return terms_[id].free == term.free; }) &&
      std::ranges::none_of(term.operands, [&](TermId id) { return terms_[id].free.empty(); })) {
    const TermId first = nibble(term.operands[0], shift);
    return map(term.op, first, nibble(term.operands[1], shift));
  }
  const TermId shifted = map(Op::right_shift, word, number(shift));
  return map(Op::bitwise_and, shifted, in_each_byte(15));
}

/// For `(x >> k) & 1`, where `x` is the same for all four elements and `k` counts along them.
std::optional<PackedBytes> Packer::of_single_bits(TermId id) {
  const auto masked = idioms().operands_of(Op::bitwise_and, id);
  if (!masked || known(masked->second) != 1) return std::nullopt;
  const auto shift = idioms().operands_of(Op::right_shift, masked->first);
  if (!shift || terms_[shift->first].free.has(narrow_)) return std::nullopt;
  const auto count_at = [&](int element) {
    const TermId count = at(shift->second, 4, element);
    return terms_[idioms().without_casts(count)];
  };
  const Term first = count_at(0);
  const Term last = count_at(3);
  const bool counts_up = first.kind == TermKind::index && last.kind == TermKind::index &&
                         first.range.low >= 0 && last.range.high <= INT8_MAX &&
                         last.affine.constant == first.affine.constant + 3;
  if (!counts_up) return std::nullopt;
  // The product moves each of the four bits to a byte of its own.
  const TermId bits = map(Op::bitwise_and, as_i32(at(masked->first, 4, 0)), number(15));
  const TermId spread = map(Op::multiply, bits, number(0x00204081));
  return PackedBytes{map(Op::bitwise_and, spread, in_each_byte(1)), 0, 1};
}

std::optional<PackedBytes> Packer::of_map(TermId id) {
  if (const auto single_bits = of_single_bits(id)) return single_bits;
  const Term term = terms_[id];
  const bool takes_bytes = std::ranges::all_of(
      term.operands, [&](TermId operand) { return spans_a_byte(terms_[operand]); });
  if (!takes_bytes) return std::nullopt;
  const TermId first = term.operands[0];
  const TermId last = term.operands.back();
  const bool keeps_value = idioms().without_casts(id) != id;
  const bool is_exact = term.operands.size() == 2 && idioms().operands_of(term.op, id);
  const auto scaled = idioms().scaled_down(id);
  const auto constant = known(last);

  if (keeps_value) return bytes(first);
  if (term.op == Op::cast || term.op == Op::bitcast)
    return size_of(term.type) == 1 ? from_bits(bits(first), term) : std::nullopt;
  if (is_bitwise(term.op)) {
    const auto a = bits(first);
    const auto b = bits(last);
    return a && b ? from_bits(map(term.op, *a, *b), term) : std::nullopt;
  }

  const PackedBytes a = bytes(first);
  if (term.op == Op::bitwise_count && a.fits_u8()) {
    const TermId word = as_unsigned(a);
    const TermId low = terms_.map(Op::count_nibbles, Type::i32, {nibble(word, 0)});
    const TermId high = terms_.map(Op::count_nibbles, Type::i32, {nibble(word, 4)});
    return PackedBytes{map(Op::add, low, high), 0, 8};
  }
  if (scaled && scaled->second < 8 && a.bias % (1 << scaled->second) == 0) {
    const int shift = scaled->second;
    const TermId shifted = map(Op::right_shift, a.word, number(shift));
    return PackedBytes{map(Op::bitwise_and, shifted, in_each_byte(UINT8_MAX >> shift)),
                       a.bias >> shift, a.top >> shift};
  }
  if (term.op == Op::left_shift && constant && *constant >= 0 && *constant < 8 && a.bias == 0 &&
      a.top << *constant <= math::range_of(term.type).high && a.top << *constant <= UINT8_MAX) {
    return PackedBytes{map(Op::left_shift, a.word, number(*constant)), 0, a.top << *constant};
  }
  if (term.op == Op::subtract && is_exact && constant)
    return PackedBytes{a.word, a.bias - *constant, a.top};
  if (term.op != Op::add || !is_exact) return std::nullopt;
  const PackedBytes b = bytes(last);
  if (a.top + b.top > UINT8_MAX) return std::nullopt;
  return PackedBytes{map(Op::add, a.word, b.word), a.bias + b.bias, a.top + b.top};
}

}  // namespace kiln::ir
