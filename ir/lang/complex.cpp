#include "ir/lang/complex.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

/// The values that decide the type of the parts. A complex one counts as its real part, unless it
/// is made of numbers alone and so has no type of its own.
// NOLINTNEXTLINE(*-no-recursion): two deep at most.
void collect_reals(Tracer& tracer, std::span<const Object> values, std::vector<Object>& reals,
                   int depth) {
  for (const Object& value : values) {
    if (value.is_sequence() && depth < 2)
      collect_reals(tracer, tracer.items(value), reals, depth + 1);
    if (value.is_value()) reals.push_back(value);
    if (value.kind != Object::Kind::complex) continue;
    const auto [re, im] = parts_of(tracer, value);
    if (!re.tape->is_untyped(re) || !im.tape->is_untyped(im)) reals.emplace_back(re);
  }
}

}  // namespace

Object complex_object(Tracer& tracer, const Object& re, const Object& im) {
  const Type type = part_type(tracer, std::array{re, im});
  const std::array parts = {tracer.tensor(re, type), tracer.tensor(im, type)};
  const Shape shape = broadcast_shape(parts);
  const std::array<Object, 2> items = {distinct(broadcast(parts[0], shape)),
                                       distinct(broadcast(parts[1], shape))};
  return tracer.sequence(Object::Kind::complex, items);
}

Complex parts_of(Tracer& tracer, const Object& z) {
  const std::span<const Object> items = tracer.items(z);
  return {{&tracer.tape(), items[0].position}, {&tracer.tape(), items[1].position}};
}

Complex as_complex(Tracer& tracer, const Object& value, Type part) {
  if (value.kind == Object::Kind::complex) {
    const auto [re, im] = parts_of(tracer, value);
    return {promote(re, part), promote(im, part)};
  }
  const Tensor re = tracer.tensor(value, part);
  return {re, zeros(re, re.shape())};
}

Type part_type(Tracer& tracer, std::span<const Object> values) {
  std::vector<Object> reals = {Number::of_real(0)};
  collect_reals(tracer, values, reals, 0);
  return compute_type(tracer.common_type(reals));
}

Object deinterleaved(Tracer& tracer, Tensor pairs) {
  const std::size_t last = pairs.rank() - 1;
  const Tensor re = drop_axes(narrow(pairs, last, 0, 1), AxisSet{1} << last);
  return complex_object(tracer, re, drop_axes(narrow(pairs, last, 1, 1), AxisSet{1} << last));
}

Tensor interleaved(Complex z) {
  const std::size_t last = z.re.rank();
  return define::joined({insert_axis(z.re, last), insert_axis(z.im, last)}, last);
}

bool involves_complex(const Tracer& tracer, const Object& object) {
  const auto is_complex = [](const Object& item) {
    return item.kind == Object::Kind::complex || item.kind == Object::Kind::complex_type;
  };
  const auto holds_complex = [&](const Object& item) {
    return is_complex(item) ||
           (item.is_sequence() && std::ranges::any_of(tracer.items(item), is_complex));
  };
  return object.is_sequence() ? std::ranges::any_of(tracer.items(object), holds_complex)
                              : is_complex(object);
}

namespace define {

Object complex(const Call& call) {
  for (const std::size_t at : {0, 1}) {
    if (!call[at].is_value()) call.refuse_argument(at, "a real tensor or number");
  }
  return complex_object(call.tracer, call[0], call[1]);
}

Object imag(const Call& call) {
  const Tensor x = call.tensor(0);
  return lang::zeros(x, x.shape());
}

Object angle(const Call& call) { return call.tracer.apply(Op::arctan2, {Number(), call[0]}); }

}  // namespace define
}  // namespace kiln::ir::lang
