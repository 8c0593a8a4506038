#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/lang/tracer.hpp"

namespace kiln::ir::lang {

inline constexpr std::size_t kMaxParameters = 5;

struct Function;

/// A function's arguments, in the order of its parameters, and ways to read them that refuse
/// whatever does not suit.
struct Call {
  Tracer& tracer;
  const Function& function;
  std::array<Object, kMaxParameters> arguments = {};

  const Object& operator[](std::size_t at) const { return arguments[at]; }
  [[nodiscard]] Object value_or(std::size_t at, Number otherwise) const {
    return arguments[at].kind == Object::Kind::absent ? otherwise : arguments[at];
  }
  /// A tensor or a weak number.
  [[nodiscard]] const Object& value(std::size_t at) const;
  [[nodiscard]] Tensor tensor(std::size_t at) const;
  [[nodiscard]] Tensor float_tensor(std::size_t at) const;
  [[nodiscard]] Type type(std::size_t at) const;
  [[nodiscard]] std::optional<Type> optional_type(std::size_t at) const;
  [[nodiscard]] bool flag(std::size_t at) const;
  /// Which of the words an argument is; the first, if it is not given.
  [[nodiscard]] std::size_t choice(std::size_t at, std::span<const std::string_view> words) const;
  /// The items of an argument that is a tuple or list; else the argument itself.
  [[nodiscard]] std::span<const Object> items(std::size_t at) const;

  /// An integer literal. `what` names it in an error.
  [[nodiscard]] Number::Wide exact_integer(const Object& object, std::string_view what) const;
  /// The same, clamped to `i64`.
  [[nodiscard]] std::int64_t integer(const Object& object, std::string_view what) const;
  [[nodiscard]] std::int64_t integer_or(std::size_t at, std::int64_t otherwise) const;
  [[nodiscard]] std::size_t axis_or(std::size_t at, std::int64_t otherwise, std::size_t rank) const;
  /// The same, but `None` also stands for `otherwise`.
  [[nodiscard]] std::size_t optional_axis(std::size_t at, std::int64_t otherwise,
                                          std::size_t rank) const;
  [[nodiscard]] std::size_t axis(const Object& object, std::size_t rank) const;
  /// One axis or a tuple of them; all of them for `None` or nothing.
  [[nodiscard]] AxisSet axes(std::size_t at, std::size_t rank) const;
  /// A literal that is not negative, or a length that follows from dynamic ones.
  [[nodiscard]] Extent extent(const Object& object) const;
  /// One extent, or a tuple of them.
  [[nodiscard]] Shape shape(std::size_t at) const;
  /// Of an axis that the function cannot take if it is dynamic.
  [[nodiscard]] std::int64_t fixed_length(Tensor x, std::size_t axis) const;

  [[noreturn]] void refuse_argument(std::size_t at, std::string_view needed) const;
};

/// A row of the table of functions.
struct Function {
  struct Parameters {
    std::array<std::string_view, kMaxParameters> names;
    std::size_t required;
    bool spread = false;  ///< Whether the last, a tuple, may be given as loose arguments.
  };

  std::string_view name;
  const Parameters* parameters = nullptr;
  Object (*define)(const Call& call) = nullptr;
  Op op = Op::add;                       ///< For definitions that serve several rows.
  Reduction reduction = Reduction::sum;  ///< The same.
};

}  // namespace kiln::ir::lang
