#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "ir/plan/idioms.hpp"
#include "ir/plan/terms.hpp"

namespace kiln::ir {

/// Four neighbouring elements of a term, as the bytes of an `i32`. Each is its byte, which goes
/// from 0 to `top`, plus `bias`. So arithmetic on the whole word never carries between them.
struct PackedBytes {
  TermId word = -1;
  std::int64_t bias = 0;
  std::int64_t top = 255;

  [[nodiscard]] std::int64_t high() const { return bias + top; }
  [[nodiscard]] bool fits_i8() const { return bias >= INT8_MIN && high() <= INT8_MAX; }
  [[nodiscard]] bool fits_u8() const { return bias >= 0 && high() <= UINT8_MAX; }
};

/// Whether the term is an integer with at most 256 values, of which a word can hold four.
bool spans_a_byte(const Term& term);

/// Makes the terms that hold neighbours along the dim `narrow`, for each turn of the dim `wide`.
class Packer {
 public:
  Packer(const Stage& stage, TermBuilder& terms, std::span<const Buffer> buffers, DimId narrow,
         DimId wide)
      : stage_(stage), terms_(terms), buffers_(buffers), narrow_(narrow), wide_(wide) {}

  /// Of a term that spans a byte.
  PackedBytes bytes(TermId id);
  /// Of a term that fits an `i16`.
  TermId halves(TermId id);
  /// The term where `narrow` is `step * wide + start`.
  TermId at(TermId id, std::int64_t step, std::int64_t start);

  /// The elements less `bias`, which leaves them in the range of a `u8`, or of an `i8`.
  TermId as_unsigned(const PackedBytes& bytes, std::int64_t bias = 0);
  TermId as_signed(const PackedBytes& bytes, std::int64_t bias = 0);

  // Arithmetic on `i32`, which folds constants.
  TermId number(std::int64_t value);
  TermId in_each_byte(std::int64_t value) { return number(value * 0x01010101); }
  TermId map(Op op, TermId a, TermId b);
  TermId as_i32(TermId id);
  [[nodiscard]] std::optional<std::int64_t> known(TermId id) const;

 private:
  /// It lasts only until the next term is added.
  [[nodiscard]] Idioms idioms() const { return Idioms(stage_.terms); }

  // Each of these four gives nothing where the elements must be computed one by one.
  std::optional<PackedBytes> at_once(TermId id);
  std::optional<PackedBytes> of_map(TermId id);
  std::optional<PackedBytes> of_single_bits(TermId id);
  std::optional<PackedBytes> looked_up(const Term& load);

  std::optional<TermId> load_word(const Term& load, int elements);
  /// The low byte of each element, if that is all there is to it.
  std::optional<TermId> bits(TermId id);
  std::optional<PackedBytes> from_bits(std::optional<TermId> word, const Term& term);
  TermId one_by_one(TermId id, int elements, std::int64_t bias);
  TermId nibble(TermId word, int shift);
  TermId flipped(TermId word) { return map(Op::bitwise_xor, word, in_each_byte(0x80)); }

  const Stage& stage_;
  TermBuilder& terms_;
  std::span<const Buffer> buffers_;
  DimId narrow_;
  DimId wide_;
  std::map<TermId, PackedBytes> packed_;
};

}  // namespace kiln::ir
