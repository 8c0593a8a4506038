// What the language's functions mean for complex arguments. Most are linear, or linear in each
// operand, and so are their real definitions, applied to the parts.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/lang/complex_math.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/functions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

using Kind = Object::Kind;
/// Bit `i` stands for parameter `i`.
using ParameterSet = std::uint32_t;

bool is_complex(const Object& object) { return object.kind == Kind::complex; }

Object result(const Call& call, Complex z) { return complex_object(call.tracer, z.re, z.im); }

/// The first arguments, in the type in which they meet.
template <std::size_t kCount>
std::array<Complex, kCount> operands(const Call& call) {
  const Type type = part_type(call.tracer, std::span(call.arguments).first(kCount));
  std::array<Complex, kCount> all;
  for (std::size_t at = 0; at < kCount; ++at) {
    all[at] = as_complex(call.tracer, is_complex(call[at]) ? call[at] : call.value(at), type);
  }
  return all;
}

Complex operand(const Call& call) { return operands<1>(call)[0]; }

Object define_with(Call call, std::size_t at, const Object& argument) {
  call.arguments[at] = argument;
  return call.function.define(call);
}

// Linear functions

/// One part of a value, or of each value in a sequence.
// NOLINTNEXTLINE(*-no-recursion): two deep at most.
Object part_of(Tracer& tracer, const Object& object, Type type, Tensor Complex::* part,
               int depth = 0) {
  if (object.is_value() || is_complex(object)) return as_complex(tracer, object, type).*part;
  if (!object.is_sequence() || depth == 2) return object;
  std::vector<Object> items(tracer.items(object).begin(), tracer.items(object).end());
  for (Object& item : items) item = part_of(tracer, item, type, part, depth + 1);
  return tracer.sequence(object.kind, items);
}

/// Calls the real definition twice: with the real parts of the `data`, and with the imaginary.
Object on_each_part(const Call& call, ParameterSet data) {
  std::vector<Object> values;
  for (std::size_t at = 0; at < kMaxParameters; ++at) {
    if (contains(data, at)) values.push_back(call[at]);
  }
  const Type type = part_type(call.tracer, values);
  const auto on = [&](Tensor Complex::* part) {
    Call real = call;
    for (std::size_t at = 0; at < kMaxParameters; ++at) {
      if (contains(data, at)) real.arguments[at] = part_of(call.tracer, call[at], type, part);
    }
    return call.function.define(real);
  };
  const Object re = on(&Complex::re);
  return complex_object(call.tracer, re, on(&Complex::im));
}

template <ParameterSet kData>
Object linear(const Call& call) {
  return on_each_part(call, kData);
}

Object getitem(const Call& call) {
  return is_complex(call[0]) ? on_each_part(call, 1) : call.function.define(call);
}

Object where(const Call& call) {
  Call real = call;
  if (is_complex(call[0])) real.arguments[0] = is_nonzero(operand(call));
  return is_complex(call[1]) || is_complex(call[2]) ? on_each_part(real, 0b110)
                                                    : call.function.define(real);
}

/// For the functions that leave NaN out, either part's NaN goes into both.
Call with_shared_gaps(Call call) {
  if (call.function.op != Op::isnan) return call;
  const auto [re, im] = operand(call);
  call.arguments[0] = result(
      call, {lang::where(map(Op::isnan, im), kNan, re), lang::where(map(Op::isnan, re), kNan, im)});
  return call;
}

Object total(const Call& call) { return on_each_part(with_shared_gaps(call), 1); }

Object variance(const Call& call) {
  const auto [re, im] = parts_of(call.tracer, total(call));
  return re + im;
}

Object deviation(const Call& call) { return magnitude(parts_of(call.tracer, total(call))); }

Object of_truth(const Call& call) { return define_with(call, 0, is_nonzero(operand(call))); }

// Types and new tensors

Object astype(const Call& call) {
  Tracer& tracer = call.tracer;
  if (call[1].kind != Kind::complex_type) {
    if (call.type(1) == Type::boolean) return is_nonzero(operand(call));
    refuse(Error::Kind::type,
           "converting {} to {} would lose its imaginary part; take .real or abs",
           tracer.describe(call[0]), name_of(call.type(1)));
  }
  const Type type = call[1].type;
  if (!is_complex(call[0])) return complex_object(tracer, define_with(call, 1, type), Number());
  const auto [re, im] = operand(call);
  return result(call, {cast(re, type), cast(im, type)});
}

Object view(const Call& call) {
  Tape& tape = call.tracer.tape();
  const auto last_length = [&](Tensor x) {
    if (x.rank() == 0) call.refuse_argument(0, "a tensor with a last axis");
    return call.fixed_length(x, x.rank() - 1);
  };
  Call real = call;
  if (is_complex(call[0])) {
    const Complex z = operand(call);
    Shape shape = z.re.shape();
    const std::int64_t length = last_length(z.re);
    shape.back() = checked_length(Number::Wide{2} * length);
    real.arguments[0] = tape.reshape(interleaved(z), shape);
  }
  if (call[1].kind != Kind::complex_type) return call.function.define(real);
  const Tensor parts = call.tracer.tensor(define_with(real, 1, call[1].type));
  const std::int64_t length = last_length(parts);
  if (length % 2 != 0) {
    refuse(Error::Kind::value, "cannot view {} as complex: its last axis holds no whole pairs",
           call.tracer.describe(call[0]));
  }
  Shape shape = parts.shape();
  check_rank(shape.size() + 1);
  shape.back() = length / 2;
  shape.push_back(2);
  return deinterleaved(call.tracer, tape.reshape(parts, shape));
}

/// `values` are the parameters that the elements are made from. Without any, they are real.
Object create(Call call, ParameterSet values) {
  const std::size_t dtype = find_parameter(call.function, "dtype");
  const bool has_model = call.function.name.ends_with("_like");
  bool gives_complex = !has_model || is_complex(call[0]);
  if (call[dtype].is_given()) gives_complex = call[dtype].kind == Kind::complex_type;
  if (call[dtype].kind == Kind::complex_type) call.arguments[dtype] = call[dtype].type;
  if (has_model && is_complex(call[0])) call.arguments[0] = operand(call).re;
  if (!gives_complex) return call.function.define(call);
  if (values != 0) return on_each_part(call, values);
  return complex_object(call.tracer, call.function.define(call), Number());
}

template <ParameterSet kValues>
Object created(const Call& call) {
  return create(call, kValues);
}

// Elementwise functions

Object real(const Call& call) { return distinct(operand(call).re); }
Object imag(const Call& call) { return distinct(operand(call).im); }
Object abs(const Call& call) { return magnitude(operand(call)); }

Object conj(const Call& call) {
  const auto [re, im] = operand(call);
  return result(call, {re, -im});
}

Object angle(const Call& call) {
  const auto [re, im] = operand(call);
  return map(Op::arctan2, im, re);
}

Object elementary(const Call& call) { return result(call, map(call.function.op, operand(call))); }
Object square(const Call& call) { return result(call, whole_power(operand(call), 2)); }
Object reciprocal(const Call& call) { return result(call, whole_power(operand(call), -1)); }

Object multiply(const Call& call) {
  const auto [a, b] = operands<2>(call);
  if (!is_complex(call[0])) return result(call, {a.re * b.re, a.re * b.im});
  return result(call, is_complex(call[1]) ? a * b : Complex{a.re * b.re, a.im * b.re});
}

Object divide(const Call& call) {
  const auto [a, b] = operands<2>(call);
  return result(call, is_complex(call[1]) ? a / b : Complex{a.re / b.re, a.im / b.re});
}

Object power(const Call& call) {
  constexpr double kMostFactors = 100;
  const auto [base, exponent] = operands<2>(call);
  if (call[1].kind == Kind::literal) {
    const double known = call[1].number.real();
    if (known == 0.5) return result(call, map(Op::sqrt, base));
    if (known == std::trunc(known) && std::abs(known) <= kMostFactors) {
      return result(call, whole_power(base, static_cast<std::int64_t>(known)));
    }
  }
  return result(call, lang::power(base, exponent));
}

/// `equal` and `isfinite` hold of both parts, and the other tests of either.
Object test(const Call& call) {
  const Op op = call.function.op;
  const auto on = [&](Tensor Complex::* part) {
    // Real operands keep their types, since a comparison rounds no integer.
    const auto side = [&](const Object& x) -> Object {
      if (is_complex(x)) return parts_of(call.tracer, x).*part;
      return part == &Complex::re ? x : Number();
    };
    const std::array sides = {side(call[0]), side(call[1])};
    return call.tracer.tensor(call.tracer.apply(op, std::span(sides).first(info(op).arity)));
  };
  const Tensor re = on(&Complex::re);
  return op == Op::equal || op == Op::isfinite ? re * on(&Complex::im) : re + on(&Complex::im);
}

Object isclose(const Call& call) {
  const auto [a, b] = operands<2>(call);
  const Tensor is_near =
      define::is_within_tolerance(call, magnitude({a.re - b.re, a.im - b.im}), magnitude(b));
  const Tensor is_close = is_near + (equal(a.re, b.re) * equal(a.im, b.im));
  const auto is_nan = [](Complex z) { return map(Op::isnan, z.re) + map(Op::isnan, z.im); };
  return call.flag(4) ? is_close + (is_nan(a) * is_nan(b)) : is_close;
}

// Products

/// A real product for each choice of a part from each complex factor.
Object expand(const Call& call, std::vector<Object> factors,
              Object (*product)(Call, std::span<const Object>)) {
  constexpr int kMostComplexFactors = 6;
  Tracer& tracer = call.tracer;
  const auto count = std::ranges::count_if(factors, is_complex);
  if (count == 0) return call.function.define(call);
  if (count > kMostComplexFactors) {
    refuse(Error::Kind::limit, "{} takes at most {} complex operands", call.function.name,
           kMostComplexFactors);
  }
  const Type type = part_type(tracer, factors);
  std::array<Object, 2> sums;
  for (unsigned imaginary = 0; imaginary < 1U << count; ++imaginary) {
    std::vector<Object> parts;
    for (std::size_t seen = 0; const Object& factor : factors) {
      const bool takes_im = is_complex(factor) && contains(imaginary, seen++);
      parts.push_back(part_of(tracer, factor, type, takes_im ? &Complex::im : &Complex::re));
    }
    const int turns = std::popcount(imaginary);
    const Object term = product(call, parts);
    Object& sum = sums[turns % 2];
    sum = sum.is_given() ? tracer.apply(turns % 4 < 2 ? Op::add : Op::subtract, {sum, term}) : term;
  }
  return complex_object(tracer, sums[0], sums[1]);
}

Object bilinear(const Call& call) {
  return expand(call, {call[0], call[1]}, [](Call real, std::span<const Object> parts) {
    std::ranges::copy(parts, real.arguments.begin());
    return real.function.define(real);
  });
}

Object vecdot(const Call& call) {
  Call conjugated = call;
  if (is_complex(call[0])) conjugated.arguments[0] = conj(call);
  return bilinear(conjugated);
}

Object einsum(const Call& call) {
  const std::span<const Object> factors = call.items(1);
  return expand(call, {factors.begin(), factors.end()},
                [](Call real, std::span<const Object> parts) {
                  return define_with(real, 1, real.tracer.sequence(Kind::tuple, parts));
                });
}

// No reduction or scan carries a pair, so these go by doubling, on axes of fixed length.

Complex narrow(Complex z, std::size_t axis, std::int64_t start, std::int64_t count) {
  return {lang::narrow(z.re, axis, start, count), lang::narrow(z.im, axis, start, count)};
}

/// `z` with its elements from `start` on replaced by `rest`.
Complex continued(Complex z, std::size_t axis, std::int64_t start, Complex rest) {
  const Complex head = narrow(z, axis, 0, start);
  return {define::joined({head.re, rest.re}, axis), define::joined({head.im, rest.im}, axis)};
}

/// Of y[i] = a[i] * y[i - 1] + b[i], or without `b` the running product of `a`. Each step doubles
/// the stretch that an element sums up.
Complex scanned(const Call& call, Complex a, std::optional<Complex> b, std::size_t axis) {
  const std::int64_t length = call.fixed_length(a.re, axis);
  for (std::int64_t reach = 1; reach < length; reach *= 2) {
    const auto early = [&](Complex z) { return narrow(z, axis, 0, length - reach); };
    const auto late = [&](Complex z) { return narrow(z, axis, reach, length - reach); };
    if (b) b = continued(*b, axis, reach, (late(a) * early(*b)) + late(*b));
    a = continued(a, axis, reach, late(a) * early(a));
  }
  return b.value_or(a);
}

Object cumprod(const Call& call) {
  const Complex z = operand(call);
  if (call[1].is_given())
    return result(call, scanned(call, z, {}, call.axis(call[1], z.re.rank())));
  return result(call, scanned(call, {define::flattened(z.re), define::flattened(z.im)}, {}, 0));
}

Object linear_scan(const Call& call) {
  if (!is_complex(call[0])) return on_each_part(call, 0b10);
  const auto [a, b] = operands<2>(call);
  const Shape shape = broadcast_shape(std::array{a.re, b.re});
  const auto whole = [&](Complex z) {
    return Complex{broadcast(z.re, shape), broadcast(z.im, shape)};
  };
  return result(call, scanned(call, whole(a), whole(b), call.axis_or(2, -1, shape.size())));
}

Object prod(const Call& call) {
  Complex z = operand(call);
  const AxisSet axes = call.axes(1, z.re.rank());
  if (is_empty(z.re.shape()))
    return complex_object(call.tracer, define_with(call, 0, z.re), Number());
  for (std::size_t axis = 0; axis < z.re.rank(); ++axis) {
    if (!contains(axes, axis)) continue;
    std::vector<Complex> left_over;
    for (std::int64_t length = call.fixed_length(z.re, axis); length > 1; length /= 2) {
      if (length % 2 != 0) left_over.push_back(narrow(z, axis, length - 1, 1));
      z = narrow(z, axis, 0, length / 2) * narrow(z, axis, length / 2, length / 2);
    }
    for (const Complex factor : left_over) z = z * factor;
  }
  return result(call, call.flag(2) ? z : Complex{drop_axes(z.re, axes), drop_axes(z.im, axes)});
}

/// The gradient by the real part, plus i times that by the imaginary part: where `y` grows most.
Object grad(const Call& call) {
  if (is_complex(call[0])) call.refuse_argument(0, "a real tensor, such as abs or .real gives,");
  if (!is_complex(call[1])) return call.function.define(call);
  const auto [re, im] = parts_of(call.tracer, call[1]);
  const Object by_re = define_with(call, 1, re);
  return complex_object(call.tracer, by_re, define_with(call, 1, im));
}

// clang-format off
struct Row {
  Object (*define)(const Call& call);
  std::string_view names;  ///< With a space before and after each.
};
constexpr auto kRows = std::to_array<Row>({
    {linear<0b1>,     " negative positive round rint nan_to_num stop_gradient transpose reshape flip"
                      " broadcast_to concatenate stack take take_along_axis squeeze expand_dims swapaxes"
                      " moveaxis ravel repeat tile roll diagonal tril triu sliding_window_view cumsum "},
    {linear<0b11>,    " add subtract "},
    {linear<0b101>,   " scatter scatter_add "},
    {linear<0b1001>,  " pad "},
    {linear<0b11001>, " diff "},
    {getitem,         " getitem "},
    {where,           " where "},
    {total,           " sum mean nansum nanmean "},
    {variance,        " var nanvar "},
    {deviation,       " std nanstd "},
    {of_truth,        " any all count_nonzero "},
    {astype,          " astype "},
    {view,            " view "},
    {created<0>,      " zeros ones eye zeros_like ones_like "},
    {created<0b10>,   " full full_like "},
    {created<0b11>,   " linspace "},
    {real,            " real "},
    {imag,            " imag "},
    {abs,             " abs absolute "},
    {conj,            " conj conjugate "},
    {angle,           " angle "},
    {elementary,      " sign sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin"
                      " arccos arctan arcsinh arccosh arctanh "},
    {square,          " square "},
    {reciprocal,      " reciprocal "},
    {multiply,        " multiply "},
    {divide,          " divide "},
    {power,           " power "},
    {test,            " equal not_equal isnan isinf isfinite "},
    {isclose,         " isclose "},
    {bilinear,        " matmul dot outer tensordot "},
    {vecdot,          " vecdot "},
    {einsum,          " einsum "},
    {prod,            " prod "},
    {cumprod,         " cumprod "},
    {linear_scan,     " linear_scan "},
    {grad,            " grad "},
});
// clang-format on

}  // namespace

Object call_with_complex(const Call& call) {
  const std::string word = fmt::format(" {} ", call.function.name);
  for (const Row& row : kRows) {
    if (row.names.find(word) != std::string_view::npos) return row.define(call);
  }
  refuse(Error::Kind::type, "{} does not take complex numbers; use .real, .imag or abs",
         call.function.name);
}

}  // namespace kiln::ir::lang
