#include "ir/fuse/wide_loads.hpp"

namespace kiln::ir {
namespace {

/// The load whose bits are the lower half of the term, if the rest are 0.
const Term* half_beneath(const Term& term, const TermBuilder& terms) {
  if (!term.converts()) return nullptr;
  const Term* half = &terms[term.operands[0]];
  const int bytes = size_of(half->type);
  if (!is_unsigned(half->type) || 2 * bytes != size_of(term.type)) return nullptr;
  if (half->is_map(Op::bitcast)) half = &terms[half->operands[0]];
  return half->kind == TermKind::load && size_of(half->type) == bytes ? half : nullptr;
}

}  // namespace

std::optional<Term> as_one_load(const Term& term, const TermBuilder& terms, int inputs) {
  if (!term.is_map(Op::bitwise_or) || !is_unsigned(term.type)) return std::nullopt;
  const int bytes = size_of(term.type) / 2;
  const Term& shifted = terms[term.operands[1]];
  if (!shifted.is_map(Op::left_shift)) return std::nullopt;
  const Term& count = terms[shifted.operands[1]];
  const Term* low = half_beneath(terms[term.operands[0]], terms);
  const Term* high = half_beneath(terms[shifted.operands[0]], terms);
  if (count.kind != TermKind::constant || count.immediate != std::int64_t{8} * bytes ||
      low == nullptr || high == nullptr || low->buffer >= inputs) {
    return std::nullopt;
  }
  Term whole = *low;
  whole.affine.constant += bytes;
  if (whole != *high) return std::nullopt;
  whole.affine.constant -= bytes;
  whole.type = term.type;
  whole.range = {};
  return whole;
}

}  // namespace kiln::ir
