#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "ir/math/math.hpp"

namespace kiln::ir::math {
namespace {

bool finite(const Range& r) { return std::isfinite(r.low) && std::isfinite(r.high); }
bool has_zero(const Range& r) { return r.low <= 0 && r.high >= 0; }
Range negated(const Range& r) { return {-r.high, -r.low, r.nan}; }
/// Of integers that are moved towards 0, by any amount.
Range towards_zero(const Range& r) { return {std::min(r.low, 0.0), std::max(r.high, 0.0), false}; }

/// Whether doubles hold these integers exactly. Beyond them, a bound could be rounded inwards.
bool is_countable(const Range& r) { return contains({-0x1p52, 0x1p52}, r); }

/// A bound that is NaN, as inf - inf is, says nothing.
Range between(double low, double high, bool nan) {
  return {std::isnan(low) ? -kInfinity : low, std::isnan(high) ? kInfinity : high, nan};
}

Range sum(const Range& a, const Range& b) {
  return between(a.low + b.low, a.high + b.high, a.nan || b.nan || (!finite(a) && !finite(b)));
}

Range product(const Range& a, const Range& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high, a.nan || b.nan || (has_zero(a) && !finite(b)) || (has_zero(b) && !finite(a))};
}

/// Of floats, for which it is enough to know the sign.
Range quotient(const Range& a, const Range& b) {
  if (has_zero(b)) return {};
  const Range signs = product(a, b.low > 0 ? Range{1, 1, false} : Range{-1, -1, false});
  return {signs.low < 0 ? -kInfinity : 0, signs.high > 0 ? kInfinity : 0};
}

/// Of integers, by a positive divisor between `least` and `most`.
Range floor_quotient(const Range& a, double least, double most) {
  if (!is_countable(a) || !is_countable({least, most})) return towards_zero(a);
  return {std::floor(a.low / (a.low < 0 ? least : most)),
          std::floor(a.high / (a.high < 0 ? most : least)), false};
}

/// What holds for integers and floats alike, before the result is wrapped or rounded.
Range of_numbers(const Call& call) {
  const Range& a = call.ranges.front();
  const Range& b = call.ranges.back();
  const bool nan = a.nan || b.nan;
  switch (call.op) {
    case Op::add:
      return sum(a, b);
    case Op::subtract:
      return sum(a, negated(b));
    case Op::multiply:
      return product(a, b);
    case Op::negative:
      return negated(a);
    case Op::abs:
      return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high), nan};
    case Op::sign:
      return {-1, 1, nan};
    case Op::minimum:
      return {std::min(a.low, b.low), std::min(a.high, b.high), nan};
    case Op::maximum:
      return {std::max(a.low, b.low), std::max(a.high, b.high), nan};
    case Op::where: {
      const Range& chosen = call.ranges[1];
      return {std::min(chosen.low, b.low), std::max(chosen.high, b.high), chosen.nan || b.nan};
    }
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
      return {std::floor(a.low), std::ceil(a.high), nan};
    case Op::promote:
    case Op::cast:
    case Op::stop_gradient:
      return a;
    default:
      return {};
  }
}

Range of_integers(const Call& call) {
  const Range& a = call.ranges.front();
  const Range& b = call.ranges.back();
  if (is_float(call.operand) && call.op == Op::cast) {
    const Range all = range_of(call.result);
    const Range source = a.nan ? towards_zero(a) : a;  // NaN becomes 0.
    return {std::clamp(std::trunc(source.low), all.low, all.high),
            std::clamp(std::trunc(source.high), all.low, all.high), false};
  }
  const bool is_short_count = b.low >= 0 && b.high < 8 * size_of(call.operand);
  switch (call.op) {
    case Op::floor_divide:
      if (b.low >= 1) return floor_quotient(a, b.low, b.high);
      return b.low >= 0 ? towards_zero(a) : Range{};
    case Op::right_shift:
      return is_short_count ? floor_quotient(a, std::exp2(b.low), std::exp2(b.high))
                            : towards_zero(a);
    case Op::left_shift:
      return is_short_count ? product(a, {std::exp2(b.low), std::exp2(b.high), false}) : Range{};
    case Op::fma: {
      const Range whole = product(a, call.ranges[1]);
      return is_countable(whole) ? sum(whole, b) : Range{};
    }
    case Op::bitwise_or:
    case Op::bitwise_xor:
      if (a.low < 0 || b.low < 0) return {};
      return {0, std::ldexp(2.0, std::ilogb(std::max({a.high, b.high, 1.0}))) - 1, false};
    case Op::bitwise_count:
      return {0, 8.0 * size_of(call.operand), false};
    case Op::remainder:
      return {std::min(b.low + 1, 0.0), std::max(b.high - 1, 0.0), false};
    case Op::bitwise_and:
      return {0, std::min(a.low >= 0 ? a.high : kInfinity, b.low >= 0 ? b.high : kInfinity), false};
    default:
      return of_numbers(call);
  }
}

/// Rounding keeps order, so the bounds are rounded as the value is, or else outwards.
Range rounded(const Range& r, Type type) {
  if (type == Type::f64) return r;
  const auto outwards = [&](double bound, double direction) {
    if (type == Type::f32 && std::abs(bound) <= std::numeric_limits<float>::max()) {
      const auto near = static_cast<float>(bound);
      const bool inside = direction < 0 ? near > bound : near < bound;
      return double{inside ? std::nextafter(near, static_cast<float>(direction)) : near};
    }
    constexpr double kExactInAll = 256;
    if (std::abs(bound) <= kExactInAll) return direction < 0 ? std::floor(bound) : std::ceil(bound);
    return (bound < 0) == (direction < 0) ? direction : std::copysign(kExactInAll, bound);
  };
  return {outwards(r.low, -kInfinity), outwards(r.high, kInfinity), r.nan};
}

Range of_floats(const Call& call) {
  const Range& a = call.ranges.front();
  switch (call.op) {
    case Op::divide:
      return quotient(a, call.ranges.back());
    case Op::sqrt:
      return {0, kInfinity, a.nan || a.low < 0};
    case Op::exp:
    case Op::exp2:
    case Op::softplus:
    case Op::cosh:
      return {0, kInfinity, a.nan};
    case Op::hypot:
      return {0, kInfinity};
    case Op::sigmoid:
      return {0, 1, a.nan};
    case Op::tanh:
    case Op::erf:
      return {-1, 1, a.nan};
    case Op::sin:
    case Op::cos:
      return {-1, 1, a.nan || !finite(a)};
    default:
      return rounded(of_numbers(call),
                     call.op == Op::cast ? call.result : compute_type(call.result));
  }
}

bool fits(const Range& range, Type type) {
  return contains(range_of(type), range) && is_countable(range);
}

}  // namespace

bool cannot_wrap(const Call& call) { return fits(of_integers(call), call.result); }

Range range_of(Type type) {
  if (is_float(type)) return {};
  if (type == Type::boolean) return {0, 1, false};
  const double count = std::ldexp(1.0, 8 * size_of(type));
  return is_signed(type) ? Range{-count / 2, count / 2 - 1, false} : Range{0, count - 1, false};
}

Range range_of(const Call& call) {
  if (is_float(call.result)) return of_floats(call);
  if (call.result != Type::boolean) {
    const Range range = of_integers(call);
    if (fits(range, call.result)) return {range.low, range.high, false};
  }
  return range_of(call.result);
}

}  // namespace kiln::ir::math
