#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <kiln/types.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace kiln {

class Arg;

namespace detail {
class Session;
}

/// A tensor or a weak number, inside the function that `kiln::jit` traces. It is a small handle,
/// valid on the tracing thread until that function returns; any other use throws `Error`.
class KILN_API Expr {
 public:
  /// Holds nothing yet.
  Expr() = default;

  /// A weak literal: it takes the type of the tensor that it meets.
  template <class T>
    requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
  Expr(T number) {  // NOLINT(*-explicit-*)
    if constexpr (std::same_as<T, bool>) {
      state_ = number;
    } else if constexpr (std::floating_point<T>) {
      state_ = static_cast<double>(number);
    } else if constexpr (std::is_signed_v<T>) {
      state_ = static_cast<std::int64_t>(number);
    } else {
      state_ = static_cast<std::uint64_t>(number);
    }
  }

  /// As `complex(re, im)` of two literals, so only inside a traced function.
  template <ComplexNumber T>
  Expr(T number);  // NOLINT(*-explicit-*)

  /// For a weak number, the type that it would take by itself.
  [[nodiscard]] DType dtype() const;
  /// Weak integers: literals, but for the extents of dynamic axes.
  [[nodiscard]] std::vector<Expr> shape() const;
  [[nodiscard]] Expr shape(std::int64_t axis) const;
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  /// The value of an integer literal, such as an extent that is not dynamic.
  [[nodiscard]] std::optional<std::int64_t> as_integer() const;

  [[nodiscard]] Expr astype(DType type) const;
  /// The same bytes as another type. The last axis grows or shrinks with the width.
  [[nodiscard]] Expr view(DType type) const;
  /// `x[3]`, `x[indices]`, `x[{Slice{1, -1}, Slice{.step = 2}, none, ellipsis}]`.
  Expr operator[](const Arg& index) const;

 private:
  friend class detail::Session;

  struct Handle {
    std::uint64_t trace;
    std::int32_t position;
  };

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, Handle> state_;
};

/// Python's `None` and `...`.
struct None {};
struct Ellipsis {};
inline constexpr None none{};
inline constexpr Ellipsis ellipsis{};

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::optional<std::int64_t> step = std::nullopt;
};

/// Anything that a function of the language takes. Braces make a tuple: `sum(x, {0, 2})`.
class Arg {
 public:
  using Value = std::variant<None, Ellipsis, Slice, DType, Expr, std::vector<Arg>, std::string>;

  // NOLINTBEGIN(*-explicit-*)
  Arg(None none) : value_(none) {}
  Arg(Ellipsis ellipsis) : value_(ellipsis) {}
  Arg(const Slice& slice) : value_(slice) {}
  Arg(DType type) : value_(type) {}
  Arg(const Expr& expr) : value_(expr) {}
  template <class T>
    requires std::is_arithmetic_v<T> || ComplexNumber<T>
  Arg(T number) : value_(Expr(number)) {}
  /// A word, such as the mode of `pad`.
  Arg(std::string_view word) : value_(std::string(word)) {}
  Arg(const char* word) : Arg(std::string_view(word)) {}
  Arg(std::initializer_list<Arg> items) : value_(std::vector<Arg>(items)) {}
  template <class T>
  Arg(const std::vector<T>& items) : value_(std::vector<Arg>(items.begin(), items.end())) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] const Value& value() const { return value_; }

 private:
  Value value_;
};

struct Keyword {
  std::string_view name;
  Arg value;
};

/// Calls a function of the language by the name that kernel text has for it. Operators go by the
/// names of NumPy's ufuncs (`add`, `floor_divide`, `greater`, `invert`), `x.astype(t)` by `astype`
/// and `x[i]` by `getitem`. Everything below is a shorthand for this.
KILN_API Expr call(std::string_view function, std::span<const Arg> arguments,
                   std::span<const Keyword> keywords = {});

inline Expr call(std::string_view function, std::initializer_list<Arg> arguments) {
  return call(function, std::span(arguments.begin(), arguments.size()));
}

/// Every name that `call` knows.
KILN_API std::span<const std::string_view> function_names() noexcept;

template <ComplexNumber T>
Expr::Expr(T number) : Expr(call("complex", {number.real(), number.imag()})) {}
inline Expr Expr::astype(DType type) const { return call("astype", {*this, type}); }
inline Expr Expr::view(DType type) const { return call("view", {*this, type}); }
inline Expr Expr::operator[](const Arg& index) const { return call("getitem", {*this, index}); }

// clang-format off
#define KILN_UNARY(name) \
  inline Expr name(const Expr& x) { return call(#name, {x}); }
#define KILN_BINARY(name) \
  inline Expr name(const Expr& a, const Expr& b) { return call(#name, {a, b}); }
#define KILN_OPERATOR(symbol, name) \
  inline Expr operator symbol(const Expr& a, const Expr& b) { return call(#name, {a, b}); }
#define KILN_ASSIGNING(symbol, name) \
  KILN_OPERATOR(symbol, name)        \
  inline Expr& operator symbol##=(Expr& a, const Expr& b) { return a = a symbol b; }
#define KILN_REDUCTION(name)                                                       \
  inline Expr name(const Expr& x, const Arg& axis = none, bool keepdims = false) { \
    return call(#name, {x, axis, keepdims});                                       \
  }

// As in Python, `/` always gives a float and `%` rounds down.
KILN_ASSIGNING(+, add)           KILN_ASSIGNING(-, subtract)     KILN_ASSIGNING(*, multiply)
KILN_ASSIGNING(/, divide)        KILN_ASSIGNING(%, remainder)    KILN_ASSIGNING(&, bitwise_and)
KILN_ASSIGNING(|, bitwise_or)    KILN_ASSIGNING(^, bitwise_xor)  KILN_ASSIGNING(<<, left_shift)
KILN_ASSIGNING(>>, right_shift)
KILN_OPERATOR(<, less)           KILN_OPERATOR(<=, less_equal)   KILN_OPERATOR(==, equal)
KILN_OPERATOR(>, greater)        KILN_OPERATOR(>=, greater_equal) KILN_OPERATOR(!=, not_equal)

KILN_UNARY(abs)     KILN_UNARY(sign)    KILN_UNARY(square)  KILN_UNARY(relu)    KILN_UNARY(floor)
KILN_UNARY(ceil)    KILN_UNARY(trunc)   KILN_UNARY(round)   KILN_UNARY(sqrt)    KILN_UNARY(isnan)
KILN_UNARY(isinf)   KILN_UNARY(isfinite) KILN_UNARY(exp)    KILN_UNARY(exp2)    KILN_UNARY(expm1)
KILN_UNARY(log)     KILN_UNARY(log2)    KILN_UNARY(log10)   KILN_UNARY(log1p)   KILN_UNARY(rsqrt)
KILN_UNARY(sin)     KILN_UNARY(cos)     KILN_UNARY(tan)     KILN_UNARY(arcsin)  KILN_UNARY(arccos)
KILN_UNARY(arctan)  KILN_UNARY(sinh)    KILN_UNARY(cosh)    KILN_UNARY(tanh)    KILN_UNARY(erf)
KILN_UNARY(erfc)    KILN_UNARY(sigmoid) KILN_UNARY(silu)    KILN_UNARY(gelu)    KILN_UNARY(gelu_tanh)
KILN_UNARY(softplus) KILN_UNARY(stop_gradient) KILN_UNARY(ravel) KILN_UNARY(bitwise_count)
KILN_UNARY(arcsinh) KILN_UNARY(arccosh) KILN_UNARY(arctanh) KILN_UNARY(cbrt)    KILN_UNARY(lgamma)
KILN_UNARY(erfinv)  KILN_UNARY(signbit) KILN_UNARY(deg2rad) KILN_UNARY(rad2deg) KILN_UNARY(reciprocal)
KILN_UNARY(real)    KILN_UNARY(imag)    KILN_UNARY(conj)    KILN_UNARY(angle)

KILN_BINARY(floor_divide)  KILN_BINARY(power)  KILN_BINARY(minimum)    KILN_BINARY(maximum)
KILN_BINARY(copysign)      KILN_BINARY(hypot)  KILN_BINARY(logaddexp)  KILN_BINARY(arctan2)
KILN_BINARY(matmul)        KILN_BINARY(dot)    KILN_BINARY(outer)      KILN_BINARY(nextafter)
KILN_BINARY(fmod)          KILN_BINARY(fmin)   KILN_BINARY(fmax)       KILN_BINARY(complex)

KILN_REDUCTION(sum)     KILN_REDUCTION(prod)  KILN_REDUCTION(max)  KILN_REDUCTION(min)
KILN_REDUCTION(mean)    KILN_REDUCTION(any)   KILN_REDUCTION(all)  KILN_REDUCTION(argmax)
KILN_REDUCTION(argmin)  KILN_REDUCTION(logsumexp)
KILN_REDUCTION(nansum)  KILN_REDUCTION(nanmean) KILN_REDUCTION(nanmin) KILN_REDUCTION(nanmax)
KILN_REDUCTION(count_nonzero)

#undef KILN_UNARY
#undef KILN_BINARY
#undef KILN_OPERATOR
#undef KILN_ASSIGNING
#undef KILN_REDUCTION

inline Expr operator-(const Expr& x) { return call("negative", {x}); }
inline Expr operator~(const Expr& x) { return call("invert", {x}); }
// clang-format on

inline Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  return call("where", {condition, a, b});
}
inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return call("fma", {a, b, c}); }
/// Either bound may be `none`.
inline Expr clip(const Expr& x, const Arg& low, const Arg& high) {
  return call("clip", {x, low, high});
}
inline Expr leaky_relu(const Expr& x, const Expr& slope = 0.01) {
  return call("leaky_relu", {x, slope});
}
inline Expr elu(const Expr& x, const Expr& alpha = 1) { return call("elu", {x, alpha}); }
inline Expr isclose(const Expr& a, const Expr& b, const Expr& rtol = 1e-5, const Expr& atol = 1e-8,
                    bool equal_nan = false) {
  return call("isclose", {a, b, rtol, atol, equal_nan});
}
/// Without NumPy's argument `copy`.
inline Expr nan_to_num(const Expr& x, const Expr& nan = 0, const Arg& posinf = none,
                       const Arg& neginf = none) {
  return call("nan_to_num", {x, true, nan, posinf, neginf});
}
inline Expr bitcast(const Expr& x, DType type) { return call("bitcast", {x, type}); }

inline Expr var(const Expr& x, const Arg& axis = none, bool keepdims = false,
                const Expr& ddof = 0) {
  return call("var", {x, axis, keepdims, ddof});
}
/// The language's `std`. A function of that name would clash with the namespace.
inline Expr stddev(const Expr& x, const Arg& axis = none, bool keepdims = false,
                   const Expr& ddof = 0) {
  return call("std", {x, axis, keepdims, ddof});
}
inline Expr nanvar(const Expr& x, const Arg& axis = none, bool keepdims = false,
                   const Expr& ddof = 0) {
  return call("nanvar", {x, axis, keepdims, ddof});
}
inline Expr nanstd(const Expr& x, const Arg& axis = none, bool keepdims = false,
                   const Expr& ddof = 0) {
  return call("nanstd", {x, axis, keepdims, ddof});
}
inline Expr softmax(const Expr& x, const Arg& axis = -1) { return call("softmax", {x, axis}); }
inline Expr log_softmax(const Expr& x, const Arg& axis = -1) {
  return call("log_softmax", {x, axis});
}
inline Expr layer_norm(const Expr& x, const Arg& axis = -1, const Expr& eps = 1e-5) {
  return call("layer_norm", {x, axis, eps});
}
inline Expr rms_norm(const Expr& x, const Arg& axis = -1, const Expr& eps = 1e-5) {
  return call("rms_norm", {x, axis, eps});
}

inline Expr cumsum(const Expr& x, const Arg& axis = none) { return call("cumsum", {x, axis}); }
inline Expr cumprod(const Expr& x, const Arg& axis = none) { return call("cumprod", {x, axis}); }
inline Expr cummax(const Expr& x, const Arg& axis = none) { return call("cummax", {x, axis}); }
inline Expr cummin(const Expr& x, const Arg& axis = none) { return call("cummin", {x, axis}); }
inline Expr linear_scan(const Expr& a, const Expr& b, const Arg& axis = -1) {
  return call("linear_scan", {a, b, axis});
}
inline Expr scatter(const Expr& x, const Expr& indices, const Expr& updates, const Arg& axis = 0) {
  return call("scatter", {x, indices, updates, axis});
}
inline Expr scatter_add(const Expr& x, const Expr& indices, const Expr& updates,
                        const Arg& axis = 0) {
  return call("scatter_add", {x, indices, updates, axis});
}
/// `weights` may be `none`.
inline Expr bincount(const Expr& x, const Arg& weights, const Expr& length) {
  return call("bincount", {x, weights, length});
}
inline Expr sort(const Expr& x, const Arg& axis = -1) { return call("sort", {x, axis}); }
inline Expr argsort(const Expr& x, const Arg& axis = -1) { return call("argsort", {x, axis}); }
inline Expr topk(const Expr& x, const Expr& k, const Arg& axis = -1) {
  return call("topk", {x, k, axis});
}
inline Expr argtopk(const Expr& x, const Expr& k, const Arg& axis = -1) {
  return call("argtopk", {x, k, axis});
}
inline Expr median(const Expr& x, const Arg& axis = none, bool keepdims = false) {
  return call("median", {x, axis, keepdims});
}

inline Expr transpose(const Expr& x, const Arg& axes = none) {
  return call("transpose", {x, axes});
}
inline Expr reshape(const Expr& x, const Arg& shape) { return call("reshape", {x, shape}); }
inline Expr flip(const Expr& x, const Arg& axis = none) { return call("flip", {x, axis}); }
inline Expr broadcast_to(const Expr& x, const Arg& shape) {
  return call("broadcast_to", {x, shape});
}

inline Expr arange(const Expr& count) { return call("arange", {count}); }
inline Expr arange(const Expr& start, const Expr& stop, const Expr& step = 1) {
  return call("arange", {start, stop, step});
}
inline Expr concatenate(const std::vector<Expr>& parts, const Arg& axis = 0) {
  return call("concatenate", {parts, axis});
}
inline Expr stack(const std::vector<Expr>& parts, const Arg& axis = 0) {
  return call("stack", {parts, axis});
}
inline Expr take(const Expr& x, const Expr& indices, const Arg& axis = none,
                 std::string_view mode = "raise") {
  return call("take", {x, indices, axis, mode});
}
inline Expr take_along_axis(const Expr& x, const Expr& indices, const Arg& axis = -1) {
  return call("take_along_axis", {x, indices, axis});
}
inline Expr searchsorted(const Expr& a, const Expr& v, std::string_view side = "left") {
  return call("searchsorted", {a, v, side});
}
inline Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const Arg& left = none,
                   const Arg& right = none) {
  return call("interp", {x, xp, fp, left, right});
}

inline Expr squeeze(const Expr& x, const Arg& axis = none) { return call("squeeze", {x, axis}); }
inline Expr expand_dims(const Expr& x, const Arg& axis) { return call("expand_dims", {x, axis}); }
inline Expr swapaxes(const Expr& x, const Arg& axis1, const Arg& axis2) {
  return call("swapaxes", {x, axis1, axis2});
}
inline Expr moveaxis(const Expr& x, const Arg& source, const Arg& destination) {
  return call("moveaxis", {x, source, destination});
}
inline Expr repeat(const Expr& x, const Expr& repeats, const Arg& axis = none) {
  return call("repeat", {x, repeats, axis});
}
inline Expr tile(const Expr& x, const Arg& reps) { return call("tile", {x, reps}); }
inline Expr roll(const Expr& x, const Arg& shift, const Arg& axis = none) {
  return call("roll", {x, shift, axis});
}
inline Expr diagonal(const Expr& x, const Expr& offset = 0, const Arg& axis1 = 0,
                     const Arg& axis2 = 1) {
  return call("diagonal", {x, offset, axis1, axis2});
}
inline Expr diff(const Expr& x, const Expr& n = 1, const Arg& axis = -1, const Arg& prepend = none,
                 const Arg& append = none) {
  return call("diff", {x, n, axis, prepend, append});
}
inline Expr tril(const Expr& x, const Expr& k = 0) { return call("tril", {x, k}); }
inline Expr triu(const Expr& x, const Expr& k = 0) { return call("triu", {x, k}); }

inline Expr pad(const Expr& x, const Arg& pad_width, std::string_view mode = "constant",
                const Arg& constant_values = none) {
  return call("pad", {x, pad_width, mode, constant_values});
}
inline Expr sliding_window_view(const Expr& x, const Arg& window_shape, const Arg& axis = none) {
  return call("sliding_window_view", {x, window_shape, axis});
}

inline Expr vecdot(const Expr& a, const Expr& b, const Arg& axis = -1) {
  return call("vecdot", {a, b, axis});
}
inline Expr tensordot(const Expr& a, const Expr& b, const Arg& axes = 2) {
  return call("tensordot", {a, b, axes});
}
inline Expr einsum(std::string_view subscripts, const std::vector<Expr>& operands) {
  return call("einsum", {subscripts, operands});
}

inline Expr zeros(const Arg& shape, const Arg& dtype = none) {
  return call("zeros", {shape, dtype});
}
inline Expr ones(const Arg& shape, const Arg& dtype = none) { return call("ones", {shape, dtype}); }
inline Expr full(const Arg& shape, const Expr& fill_value, const Arg& dtype = none) {
  return call("full", {shape, fill_value, dtype});
}
inline Expr zeros_like(const Expr& x, const Arg& dtype = none) {
  return call("zeros_like", {x, dtype});
}
inline Expr ones_like(const Expr& x, const Arg& dtype = none) {
  return call("ones_like", {x, dtype});
}
inline Expr full_like(const Expr& x, const Expr& fill_value, const Arg& dtype = none) {
  return call("full_like", {x, fill_value, dtype});
}
inline Expr eye(const Expr& rows, const Arg& columns = none, const Expr& k = 0,
                const Arg& dtype = none) {
  return call("eye", {rows, columns, k, dtype});
}
inline Expr linspace(const Expr& start, const Expr& stop, const Expr& num = 50,
                     bool endpoint = true, const Arg& dtype = none) {
  return call("linspace", {start, stop, num, endpoint, dtype});
}

inline Expr random_bits(const Expr& seed, const Arg& shape, const Arg& dtype = none) {
  return call("random_bits", {seed, shape, dtype});
}
inline Expr random_uniform(const Expr& seed, const Arg& shape, const Arg& dtype = none) {
  return call("random_uniform", {seed, shape, dtype});
}
inline Expr random_normal(const Expr& seed, const Arg& shape, const Arg& dtype = none) {
  return call("random_normal", {seed, shape, dtype});
}

/// The gradient of `sum(y * dy)` with respect to `x`, with `dy` held constant.
inline Expr grad(const Expr& y, const Expr& x, const Expr& dy = 1) {
  return call("grad", {y, x, dy});
}

}  // namespace kiln
