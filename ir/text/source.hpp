#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/number.hpp"

namespace kiln::ir::text {

inline constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20U;
inline constexpr int kMaxNesting = 200;

/// One step of a stack machine whose values are the objects of the language.
struct Instruction {
  enum class Kind : std::uint8_t {
    number,        ///< Pushes `Source::numbers[operand]`.
    type,          ///< Pushes the element type `operand`.
    complex_type,  ///< Pushes the type whose parts have that one.
    word,          ///< Pushes the `count` characters after the quote at `position`.
    none,          ///< Pushes `None`.
    ellipsis,      ///< Pushes `...`.
    input,         ///< Pushes input number `operand`.
    load,          ///< Pushes variable number `operand`.
    store,         ///< Pops into the next variable: each assignment makes a new one.
    tuple,         ///< Replaces `count` values by their tuple.
    list,          ///< The same, written in square brackets.
    slice,         ///< Replaces three values by `start:stop:step`.
    attribute,     ///< Replaces a value by its `Attribute` number `operand`.
    keyword,       ///< Says that the value on top is for parameter number `operand` of its call.
    call,          ///< Replaces `count` values by the result of function number `operand`.
  };

  Kind kind = Kind::none;
  std::uint32_t position = 0;  ///< The byte of the text that an error here points at.
  std::int32_t operand = 0;
  std::int32_t count = 0;
};

enum class Attribute : std::uint8_t { shape, transposed, dtype, ndim, size };

/// A kernel's text, parsed once. It is evaluated anew for each signature.
struct Source {
  std::string text;
  std::vector<std::string> inputs;  ///< In order of first appearance.
  std::vector<Instruction> code;    ///< Leaves the result, or the tuple of results, on the stack.
  std::vector<Number> numbers;
};

/// Refuses bad syntax, unknown functions and keywords, and text past a limit.
Source parse(std::string_view text);

}  // namespace kiln::ir::text
