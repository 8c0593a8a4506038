#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/program/builder.hpp"

// How the values of a plan appear in a program.
namespace kiln::ir {

/// How a type lies in memory.
constexpr Type element_for(Type type) { return type == Type::boolean ? Type::u8 : type; }

/// A constant as the graph and the plan give it, in every lane.
inline ValueId constant_of(ProgramBuilder& builder, Type type, std::int64_t bits) {
  if (is_float(type)) return builder.number(kind_of(type), std::bit_cast<double>(bits));
  return builder.constant(builder.kind_for(type), type == Type::boolean && bits != 0 ? -1 : bits);
}

/// The mask, for lanes of another width if need be.
inline ValueId as_mask(ProgramBuilder& builder, ValueId mask, Kind kind) {
  return builder.kind(mask) == kind ? mask : builder.emit(Opcode::convert, kind, {mask});
}

/// Passes variables through the edge of a block, which replaces their values.
template <class Edge>
void carry(std::span<ValueId* const> state, const Edge& edge) {
  std::vector<ValueId> values(state.size());
  for (std::size_t at = 0; at < state.size(); ++at) values[at] = *state[at];
  edge(values);
  for (std::size_t at = 0; at < state.size(); ++at) *state[at] = values[at];
}

}  // namespace kiln::ir
