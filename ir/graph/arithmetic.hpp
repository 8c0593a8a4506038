#pragma once

#include <cstdint>
#include <span>

#include "ir/graph/number.hpp"
#include "ir/op.hpp"

// Arithmetic on plain numbers, for folding constants and for the host.
namespace kiln::ir {

/// Why an operation on numbers has no result.
enum class Fault : std::uint8_t {
  none,
  overflow,
  zero_division,
  negative_shift,
  negative_power,
  no_rule,  ///< The operation is `special`, and is not computed on plain numbers.
};

/// What an operation gives for operands whose widest sort is `operands`.
Number::Sort result_sort(Op op, Number::Sort operands);

/// Computes an operation that is not `special`, as Python does; one on bits takes no reals.
[[nodiscard]] Fault compute(Op op, std::span<const Number> operands, Number& result) noexcept;

}  // namespace kiln::ir
