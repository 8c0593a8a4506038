#include "ir/lang/call.hpp"

#include <algorithm>
#include <limits>

#include "ir/lang/dynamic.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {

void Call::refuse_argument(std::size_t at, std::string_view needed) const {
  refuse(Error::Kind::type, "{} needs {} for its argument '{}', not {}", function.name, needed,
         function.parameters->names[at], tracer.describe(arguments[at]));
}

const Object& Call::value(std::size_t at) const {
  if (!arguments[at].is_value()) refuse_argument(at, "a tensor or a number");
  return arguments[at];
}

Tensor Call::tensor(std::size_t at) const {
  if (!arguments[at].is_value()) refuse_argument(at, "a tensor");
  return tracer.tensor(arguments[at]);
}

Tensor Call::float_tensor(std::size_t at) const {
  const Tensor x = tensor(at);
  return promote(x, float_type(x.type()));
}

Type Call::type(std::size_t at) const {
  if (arguments[at].kind == Object::Kind::word)
    refuse_argument(at, "an element type, written bare as in f32,");
  if (arguments[at].kind != Object::Kind::type) refuse_argument(at, "an element type such as f32");
  return arguments[at].type;
}

std::optional<Type> Call::optional_type(std::size_t at) const {
  return arguments[at].is_given() ? std::optional(type(at)) : std::nullopt;
}

bool Call::flag(std::size_t at) const {
  const Object given = value_or(at, Number::of_bool(false));
  if (given.kind != Object::Kind::literal || given.number.is_real()) {
    refuse_argument(at, "True or False");
  }
  return given.number.integer() != 0;
}

std::size_t Call::choice(std::size_t at, std::span<const std::string_view> words) const {
  if (arguments[at].kind == Object::Kind::absent) return 0;
  const bool is_word = arguments[at].kind == Object::Kind::word;
  std::string known;
  for (std::size_t which = 0; which < words.size(); ++which) {
    if (is_word && tracer.text_of(arguments[at]) == words[which]) return which;
    if (which > 0) known += which + 1 < words.size() ? ", " : " or ";
    known += fmt::format("\"{}\"", words[which]);
  }
  refuse(is_word ? Error::Kind::value : Error::Kind::type, "the {} of {} must be {}, not {}",
         function.parameters->names[at], function.name, known, tracer.describe(arguments[at]));
}

std::span<const Object> Call::items(std::size_t at) const {
  return arguments[at].is_sequence() ? tracer.items(arguments[at]) : std::span(&arguments[at], 1);
}

Number::Wide Call::exact_integer(const Object& object, std::string_view what) const {
  if (!object.is_integer_literal()) {
    refuse(Error::Kind::type, "{} must be an integer written in the kernel, not {}", what,
           tracer.describe(object));
  }
  return object.number.integer();
}

std::int64_t Call::integer(const Object& object, std::string_view what) const {
  constexpr Number::Wide kHighest = std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::clamp(exact_integer(object, what), -kHighest, kHighest));
}

std::int64_t Call::integer_or(std::size_t at, std::int64_t otherwise) const {
  if (arguments[at].kind == Object::Kind::absent) return otherwise;
  return integer(arguments[at], fmt::format("the argument '{}' of {}",
                                            function.parameters->names[at], function.name));
}

std::size_t Call::axis_or(std::size_t at, std::int64_t otherwise, std::size_t rank) const {
  return axis(value_or(at, Number::of_integer(otherwise)), rank);
}

std::size_t Call::optional_axis(std::size_t at, std::int64_t otherwise, std::size_t rank) const {
  return axis(arguments[at].is_given() ? arguments[at] : Number::of_integer(otherwise), rank);
}

std::size_t Call::axis(const Object& object, std::size_t rank) const {
  const std::int64_t axis = integer(object, "an axis");
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    refuse(Error::Kind::index, "{}: axis {} is out of range for a tensor of rank {}", function.name,
           to_string(object.number), rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

AxisSet Call::axes(std::size_t at, std::size_t rank) const {
  if (!arguments[at].is_given()) return all_axes(rank);
  // As in NumPy, a tensor of rank 0 passes for a row of one.
  if (rank == 0 && arguments[at].is_integer_literal()) {
    const Number::Wide only = arguments[at].number.integer();
    if (only == 0 || only == -1) return 0;
  }
  AxisSet axes = 0;
  for (const Object& item : items(at)) {
    const std::size_t next = axis(item, rank);
    if (contains(axes, next)) {
      refuse(Error::Kind::value, "{}: axis {} is named twice", function.name, next);
    }
    axes |= AxisSet{1} << next;
  }
  return axes;
}

Extent Call::extent(const Object& object) const {
  if (const std::optional<Extent> varying = dynamic::extent_of(tracer, object)) return *varying;
  const std::int64_t length = integer(object, "an extent that does not follow from dynamic ones");
  if (length < 0)
    refuse(Error::Kind::value, "{}: the extent {} is negative", function.name, length);
  return length;
}

Shape Call::shape(std::size_t at) const {
  check_rank(items(at).size());
  Shape shape;
  for (const Object& item : items(at)) shape.push_back(extent(item));
  return shape;
}

std::int64_t Call::fixed_length(Tensor x, std::size_t axis) const {
  const Extent extent = x.shape()[axis];
  if (extent.is_symbolic()) {
    refuse(Error::Kind::value, "{} cannot work along axis {} of {}: it is dynamic", function.name,
           axis, describe(x));
  }
  return extent.length();
}

}  // namespace kiln::ir::lang
