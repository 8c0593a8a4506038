#pragma once

#include <cstddef>

#include "ir/inline_vector.hpp"
#include "ir/program/builder.hpp"

namespace kiln::ir {

inline constexpr std::size_t kMaxCopies = 8;

/// The same value in each unrolled copy of a loop's body. An operation on it emits one instruction
/// for each copy in turn, so a formula written once comes out interleaved, and all the copies share
/// one branch to a slow path. A value with one copy stands for all.
struct Value {
  ProgramBuilder* builder = nullptr;
  InlineVector<ValueId, kMaxCopies> copies;

  [[nodiscard]] Kind kind() const { return builder->kind(copies[0]); }
  ValueId operator[](std::size_t copy) const { return copies[copies.size() == 1 ? 0 : copy]; }
};

}  // namespace kiln::ir
