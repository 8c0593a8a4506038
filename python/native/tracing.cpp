#include "tracing.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <kiln/jit.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace kiln::python {
namespace {

namespace nb = nanobind;

Expr literal(nb::handle number) {
  if (nb::isinstance<nb::bool_>(number)) return nb::cast<bool>(number);
  if (nb::isinstance<nb::float_>(number)) return nb::cast<double>(number);
  if (std::int64_t value = 0; nb::try_cast(number, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return value;
  throw Error(Error::Kind::value, "an integer literal must fit 64 bits: write it as a float");
}

/// From the plain forms that kiln/_expr.py reduces every argument to; their nesting is bounded
/// there. A string is a type's name, and bytes are a word.
Arg to_arg(nb::handle object) {  // NOLINT(misc-no-recursion)
  if (nb::isinstance<Expr>(object)) return nb::cast<const Expr&>(object);
  if (object.is_none()) return none;
  if (nb::isinstance<nb::ellipsis>(object)) return ellipsis;
  if (nb::isinstance<nb::bytes>(object)) {
    const auto word = nb::borrow<nb::bytes>(object);
    return std::string_view(word.c_str(), word.size());
  }
  if (nb::isinstance<nb::str>(object)) return parse_dtype(nb::cast<std::string_view>(object));
  if (nb::isinstance<nb::slice>(object)) {
    using Bound = std::optional<std::int64_t>;
    return Slice{nb::cast<Bound>(object.attr("start")), nb::cast<Bound>(object.attr("stop")),
                 nb::cast<Bound>(object.attr("step"))};
  }
  if (!nb::isinstance<nb::tuple>(object)) return literal(object);
  std::vector<Arg> items;
  for (const nb::handle item : object) items.push_back(to_arg(item));
  return items;
}

Expr call_by_name(std::string_view function, const nb::list& positional, const nb::dict& named) {
  std::vector<Arg> arguments;
  for (const nb::handle argument : positional) arguments.push_back(to_arg(argument));
  std::vector<Keyword> keywords;
  for (const auto [name, value] : named) {
    keywords.push_back({nb::cast<std::string_view>(name), to_arg(value)});
  }
  return call(function, arguments, keywords);
}

}  // namespace

void bind_tracing(nb::module_& module) {
  nb::class_<Expr>(module, "Handle")
      .def("dtype", [](const Expr& self) { return name_of(self.dtype()); })
      .def("shape", [](const Expr& self) { return self.shape(); })
      .def("as_integer", &Expr::as_integer);
  module.def("literal", literal);
  module.def("call", call_by_name);
  module.def("call_text", [](std::string_view text, const std::vector<Expr>& inputs) {
    return detail::call_text(text, inputs);
  });
  module.def("function_names", [] {
    const std::span<const std::string_view> names = function_names();
    return std::vector(names.begin(), names.end());
  });
}

}  // namespace kiln::python
