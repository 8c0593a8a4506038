#include "ir/text/names.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "ir/lang/refuse.hpp"

namespace kiln::ir::text {

std::optional<lang::Object> find_type(std::string_view name) {
  if (name == "c64" || name == "complex64") return lang::Object::complex_type(Type::f32);
  if (name == "c128" || name == "complex128") return lang::Object::complex_type(Type::f64);
  for (const TypeInfo& row : kTypes) {
    if (name == row.name || name == row.numpy_name) return row.type;
  }
  return std::nullopt;
}

std::optional<lang::Object> find_constant(std::string_view name, bool after_numpy_prefix) {
  if (name == "pi") return Number::of_real(std::numbers::pi);
  if (name == "inf") return Number::of_real(kInfinity);
  if (name == "nan") return Number::of_real(std::numeric_limits<double>::quiet_NaN());
  if (name == "True" || name == "False") return Number::of_bool(name == "True");
  if (name == "None" || (after_numpy_prefix && name == "newaxis")) return lang::Object::Kind::none;
  if (after_numpy_prefix && name == "e") return Number::of_real(std::numbers::e);
  const std::optional<lang::Object> type = find_type(name);
  const bool is_complex = type && type->kind == lang::Object::Kind::complex_type;
  return is_complex && !after_numpy_prefix ? std::nullopt : type;
}

Attribute find_attribute(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>({"shape", "T", "dtype", "ndim", "size"});
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    refuse(Error::Kind::syntax,
           "unknown member '{:.64}'; a tensor has shape, T, dtype, ndim, size, real and imag, and "
           "functions need brackets",
           name);
  }
  return static_cast<Attribute>(found - kNames.begin());
}

void check_not_keyword(std::string_view name) {
  constexpr auto kOthers = std::to_array<std::string_view>(
      {"as",     "assert",   "async",   "await", "break", "class",  "continue", "def",  "del",
       "elif",   "except",   "finally", "for",   "from",  "global", "import",   "in",   "is",
       "lambda", "nonlocal", "pass",    "raise", "try",   "while",  "with",     "yield"});
  std::string_view advice;
  if (name == "and" || name == "or" || name == "not") {
    advice = "use &, | and ~, with brackets around comparisons, as in (x > 0) & (x < 1)";
  } else if (name == "if" || name == "else") {
    advice = "use where(condition, a, b)";
  } else if (name == "return") {
    advice = "the last statement is the result";
  } else if (std::ranges::find(kOthers, name) != kOthers.end()) {
    advice = "a kernel has only assignments and a result, and no name may be a Python keyword";
  } else {
    return;
  }
  refuse(Error::Kind::syntax, "kernel text has no '{}': {}", name, advice);
}

void check_assignable(std::string_view name) {
  check_not_keyword(name);
  if (name == "out") {
    refuse(Error::Kind::syntax, "the name 'out' is reserved for a call's outputs; choose another");
  }
  if (name == "True" || name == "False" || name == "None") {
    refuse(Error::Kind::syntax, "cannot assign to {}", name);
  }
}

}  // namespace kiln::ir::text
