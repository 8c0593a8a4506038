#include "ir/plan/widths.hpp"

#include <algorithm>

namespace kiln::ir {
namespace {

constexpr int kWidest = 8;

/// A sum that may run along the lanes adds narrow terms in groups, to totals of 32 bits.
bool may_sum_lanes(const Term& term, const Stage& stage) {
  if (term.kind != TermKind::reduce || term.reduction != Reduction::sum) return false;
  for (const DimId dim : term.bound) {
    if (stage.nominal_length(dim) >= stage.lanes) return true;
  }
  return false;
}

}  // namespace

std::optional<Type> type_for(const math::Range& range, int bytes) {
  const Type type =
      integer_type(range.low < 0 ? Family::signed_integer : Family::unsigned_integer, bytes);
  return holds(type, range) ? std::optional(type) : std::nullopt;
}

int bytes_for(const math::Range& range) {
  int bytes = 1;
  while (bytes < kWidest && !type_for(range, bytes)) bytes *= 2;
  return bytes;
}

bool is_modular_in(const Term& term, std::size_t operand, std::span<const Term> terms) {
  if (!is_integer(term.type)) return false;
  if (term.kind == TermKind::checked) return operand == 0;
  if (term.kind == TermKind::reduce) return !is_idempotent(term.reduction);
  if (term.kind != TermKind::map) return false;
  switch (term.op) {  // clang-format off
    using enum Op;
    case add: case subtract: case multiply: case fma: case negative: case where:
    case bitwise_and: case bitwise_or: case bitwise_xor: case invert:
    case promote: case cast: case stop_gradient: return is_integer(term.operand_type);
    // A count that was cut short would shift by less.
    case left_shift: return operand == 0 && holds(Type::i8, terms[term.operands[1]].range);
    default: return false;
  }  // clang-format on
}

std::vector<int> needed_bytes(const Stage& stage, std::span<const Buffer> buffers) {
  std::vector<int> bytes(stage.terms.size());
  const auto demand = [&](TermId id, int wanted) { bytes[id] = std::max(bytes[id], wanted); };
  for (const Store& store : stage.stores)
    demand(store.value, size_of(buffers[store.buffer].element));
  for (const TermId bound : stage.live.bounds) demand(bound, kWidest);
  for (std::size_t id = bytes.size(); id-- > 0;) {
    const Term& term = stage.terms[id];
    if (is_integer(term.type)) {
      const int least =
          may_sum_lanes(term, stage) ? std::max(stage.lane_bytes, 4) : stage.lane_bytes;
      bytes[id] =
          std::min(std::max(std::min(bytes[id], bytes_for(term.range)), least), size_of(term.type));
    }
    for (std::size_t at = 0; at < term.operands.size(); ++at) {
      demand(term.operands[at], is_modular_in(term, at, stage.terms) ? bytes[id] : kWidest);
    }
  }
  return bytes;
}

}  // namespace kiln::ir
