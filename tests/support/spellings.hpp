#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace kiln::test {

/// A function that the oracle lacks, beside the same thing in the functions that it has. In both,
/// {0} is an operand, {1} another of its type and shape, {2} an axis, {3} its length and {4} the
/// type.
struct Spelling {
  enum class Takes : std::uint8_t {
    anything,
    wide,           ///< Floats, and integers of 32 bits or more.
    narrow,         ///< Integers of 8 or 16 bits.
    finite_floats,  ///< Of 32 bits or more.
  };
  Takes takes;
  std::string_view for_kiln;
  std::string_view for_oracle;
};

/// Products, complex numbers, gradients, random bits, searches and the rarer views.
std::span<const Spelling> spellings();

}  // namespace kiln::test
