#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <string_view>
#include <vector>

// What each approximated function should give, by the C library in a wider type. The sweep and the
// tests share it; the compiler has no part in it.
namespace kiln::reference {

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T gated(T x, T share) {
  return std::isinf(x) && x < 0 ? 0 : x * share;
}

template <class T>
T logaddexp(T x, T y) {
  return std::max(x, y) + std::log1p(x == y ? 1 : std::exp(-std::abs(x - y)));
}

/// glibc's `powl` is wrong for some infinite bases.
template <class T>
T power(T x, T y) {
  return std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y);
}

/// Newton's steps from below, where the tangent of `erf` never overshoots.
template <class T>
T erfinv(T x) {
  const T size = std::abs(x);
  if (!(size < 1)) return x * (size == 1 ? std::numeric_limits<T>::infinity() : std::nan(""));
  T y = 0;
  for (T last = -1; y > last;) {
    last = y;
    const T lack = size < T(0.5) ? size - std::erf(y) : std::erfc(y) - (1 - size);
    y += lack * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<T>);
  }
  return std::copysign(y, x);
}

struct Function {
  std::string_view name;
  int operands;
  int ulps;  ///< The bound at `precise`.
  double (*for_f32)(double, double);
  long double (*for_f64)(long double, long double);

  [[nodiscard]] double operator()(float x, float y) const { return for_f32(x, y); }
  [[nodiscard]] long double operator()(double x, double y) const { return for_f64(x, y); }
};

template <class Formula>
constexpr Function function(std::string_view name, int operands, int ulps, Formula formula) {
  return {name, operands, ulps, formula, formula};
}

// clang-format off
#define KILN_ROW(name, operands, ulps, formula) \
  function(#name, operands, ulps, []<class T>(T x, [[maybe_unused]] T y) -> T { return formula; })
inline constexpr std::array kFunctions = {
  KILN_ROW(exp,       1, 2, std::exp(x)),
  KILN_ROW(exp2,      1, 2, std::exp2(x)),
  KILN_ROW(expm1,     1, 2, std::expm1(x)),
  KILN_ROW(log,       1, 2, std::log(x)),
  KILN_ROW(log2,      1, 2, std::log2(x)),
  KILN_ROW(log10,     1, 2, std::log10(x)),
  KILN_ROW(log1p,     1, 2, std::log1p(x)),
  KILN_ROW(rsqrt,     1, 2, 1 / std::sqrt(x)),
  KILN_ROW(cbrt,      1, 2, std::cbrt(x)),
  KILN_ROW(sin,       1, 5, std::sin(x)),
  KILN_ROW(cos,       1, 5, std::cos(x)),
  KILN_ROW(tan,       1, 5, std::tan(x)),
  KILN_ROW(arcsin,    1, 5, std::asin(x)),
  KILN_ROW(arccos,    1, 5, std::acos(x)),
  KILN_ROW(arctan,    1, 5, std::atan(x)),
  KILN_ROW(sinh,      1, 5, std::sinh(x)),
  KILN_ROW(cosh,      1, 5, std::cosh(x)),
  KILN_ROW(tanh,      1, 5, std::tanh(x)),
  KILN_ROW(arcsinh,   1, 5, std::asinh(x)),
  KILN_ROW(arccosh,   1, 5, std::acosh(x)),
  KILN_ROW(arctanh,   1, 5, std::atanh(x)),
  KILN_ROW(erf,       1, 5, std::erf(x)),
  KILN_ROW(erfc,      1, 5, std::erfc(x)),
  KILN_ROW(erfinv,    1, 5, erfinv(x)),
  KILN_ROW(lgamma,    1, 5, std::lgamma(x)),
  KILN_ROW(sigmoid,   1, 5, sigmoid(x)),
  KILN_ROW(silu,      1, 5, gated(x, sigmoid(x))),
  KILN_ROW(gelu,      1, 5, gated(x, std::erfc(-x / std::numbers::sqrt2_v<T>) / 2)),
  KILN_ROW(gelu_tanh, 1, 5, gated(x, sigmoid(std::sqrt(8 / std::numbers::pi_v<T>) *
                                             (x + T(0.044715L) * x * x * x)))),
  KILN_ROW(softplus,  1, 5, logaddexp(x, T(0))),
  KILN_ROW(power,     2, 5, power(x, y)),
  KILN_ROW(hypot,     2, 5, std::hypot(x, y)),
  KILN_ROW(logaddexp, 2, 5, logaddexp(x, y)),
  KILN_ROW(arctan2,   2, 5, std::atan2(x, y)),
};
#undef KILN_ROW
// clang-format on

/// Null if there is none.
inline const Function* find(std::string_view name) {
  const auto* const found = std::ranges::find(kFunctions, name, &Function::name);
  return found == kFunctions.end() ? nullptr : found;
}

enum class Tier : std::uint8_t { precise, fast, coarse };

/// What a tier promises of a function of `T`s, and how an error is measured against that.
template <class T>
class Promise {
 public:
  using Limits = std::numeric_limits<T>;

  Promise(const Function& function, Tier tier)
      : function_(&function),
        relaxed_(tier != Tier::precise && sizeof(T) == sizeof(float)),
        coarse_(relaxed_ && tier == Tier::coarse && (is("exp") || is("sigmoid"))) {}

  [[nodiscard]] double bound() const {
    if (coarse_) return 0.04 * 0x1p24;
    return relaxed_ ? 256 : function_->ulps;
  }

  /// The last place of the result `want`. Where a formula cancels, that of a larger number.
  template <class Wide>
  [[nodiscard]] Wide ulp(T x, Wide want) const {
    T floor = Limits::min();
    if (is("gelu") || is("gelu_tanh")) floor = std::clamp(std::abs(x), floor, T{4});
    if (is("silu")) floor *= 1024;
    if (is("logaddexp")) floor = 1;
    if (is("lgamma") && x < 0) floor = 2 + std::lgamma(1 - x);
    const Wide size = std::clamp<Wide>(std::abs(want), floor, Limits::max());
    return std::ldexp(Wide{Limits::epsilon()}, std::ilogb(size));
  }

  /// In ULPs. A wrong NaN or infinity is infinitely wrong.
  [[nodiscard]] double error(T x, T y, T got) const {
    const auto want = (*function_)(x, y);
    if (std::isnan(got) || std::isnan(want)) {
      return std::isnan(got) == std::isnan(want) ? 0 : std::numeric_limits<double>::infinity();
    }
    if (std::isinf(got) && got == static_cast<T>(want)) return 0;
    if (relaxed_ && std::abs(got) < 1e-35 && std::abs(want) < 1e-35) return 0;
    if (coarse_ && got > Limits::max() / 1.1 && want > Limits::max() / 1.1) return 0;
    return static_cast<double>(std::abs(got - want) / ulp(x, want));
  }

 private:
  [[nodiscard]] bool is(std::string_view name) const { return function_->name == name; }

  const Function* function_;
  bool relaxed_;
  bool coarse_;
};

/// Seeded inputs: any bits, and the ranges where functions bend, overflow, underflow and cancel.
template <class T>
std::vector<T> samples(std::size_t count, unsigned seed) {
  using Bits = std::conditional_t<sizeof(T) == sizeof(float), std::uint32_t, std::uint64_t>;
  const double underflow = sizeof(T) == sizeof(float) ? 110 : 750;
  std::mt19937_64 random(seed);
  std::vector<T> values(count);
  for (T& value : values) {
    const double u = 0x1p-63 * static_cast<double>(static_cast<std::int64_t>(random()));
    const double right_angles = std::round(u * (random() % 2 == 0 ? 600 : 1e5));
    const std::array<double, 7> choices = {std::bit_cast<T>(static_cast<Bits>(random())),
                                           u,
                                           4 * u,
                                           30 * u,
                                           underflow * u,
                                           1 + 0.03 * u,
                                           right_angles * std::numbers::pi / 2};
    value = static_cast<T>(choices[random() % choices.size()]);
  }
  return values;
}

}  // namespace kiln::reference
