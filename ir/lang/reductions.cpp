#include <bit>
#include <limits>
#include <optional>

#include "ir/lang/definitions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// A call's tensor and the axes that it works along.
struct Rows {
  Tracer& tracer;
  Tensor x;
  AxisSet axes;
  std::optional<Tensor> gaps = {};  ///< Where an element is NaN, if such are left out.

  [[nodiscard]] Rows of(Tensor other) const { return {tracer, other, axes, gaps}; }
  [[nodiscard]] Rows as_floats() const { return of(promote(x, float_type(x.type()))); }
  /// Whether they are integers that `as_floats` would round.
  [[nodiscard]] bool are_wide_integers() const {
    return is_integer(x.type()) && size_of(x.type()) >= 4 && !x.tape->is_untyped(x) &&
           !is_empty(x.shape());
  }

  /// With `neutral` in the gaps.
  [[nodiscard]] Tensor kept(Tensor terms, double neutral = 0) const {
    return gaps ? lang::where(*gaps, neutral, terms) : terms;
  }

  /// The number of elements in a row, less its gaps.
  [[nodiscard]] Object length() const {
    if (!gaps) return tracer.element_count(x.shape(), axes);
    return sum(kept(tracer.tensor(Number::of_real(1), x.type())), axes);
  }
  [[nodiscard]] Tensor mean(Tensor terms) const {
    const Tensor total = sum(terms, axes);
    return total / tracer.tensor(length(), terms.type());
  }
  /// What is subtracted from a row cancels in the result, so it has no gradient.
  [[nodiscard]] Tensor peak() const {
    return map(Op::stop_gradient, tracer.tape().reduce(Reduction::max, x, axes));
  }
  /// The elements less their row's maximum, as floats. Wide integers are subtracted first.
  [[nodiscard]] Tensor below_peak() const {
    if (!are_wide_integers()) {
      const Rows floats = as_floats();
      return floats.x - floats.peak();
    }
    const Type distances = integer_type(Family::unsigned_integer, size_of(x.type()));
    return 0.0 - promote(cast(peak() - x, distances), float_type(x.type()));
  }
};

/// Rows about their means. A mean is rounded, which matters where it is large beside the spread, so
/// the pass that sums the squares also finds what it was off by. Both passes scale by powers of
/// two, which a fused multiply-add does for nothing, so that no constant row overflows.
struct Moments {
  explicit Moments(const Rows& given) {
    const Rows rows = given.are_wide_integers() ? given.of(given.below_peak()) : given.as_floats();
    const Limits limits = rows.x.type() == Type::f64 ? kDouble : kSingle;
    const Tensor rough_mean = map(Op::stop_gradient, finite_mean(rows, limits));
    const Tensor is_huge = less(limits.huge, map(Op::abs, rough_mean));
    const Tensor one = rows.tracer.tensor(Number::of_real(1), rows.x.type());
    const Tensor down = lang::where(is_huge, 1 / limits.huge, one);
    const Tensor up = lang::where(is_huge, limits.huge, one);

    const Tensor offsets = rows.kept((rows.x * down) - (rough_mean * down));
    const Tensor residue = rows.mean(offsets);
    const Tensor rough = sum(offsets * offsets, rows.axes);
    const Tensor corrected = rough - (sum(offsets, rows.axes) * residue);
    // Of equal offsets, only their rounding is left.
    const Tensor is_constant = less(corrected, rough * limits.noise);
    const Tensor overflows = map(Op::isinf, rough) * map(Op::isfinite, residue);
    const Tensor scaled = lang::where(overflows, rough, lang::where(is_constant, 0.0, corrected));

    const Tensor mean = rough_mean + (residue * up);
    distances = rows.x - mean;
    excess = lang::where(is_constant, 0.0, (residue * up) - (mean - rough_mean));
    squares = rows.x.tape->with_rule(scaled * up * up, Tape::Rule::squares,
                                     {rows.kept(rows.x), rows.kept(distances - excess)});
  }

  Tensor distances;  ///< From the float nearest to the mean.
  Tensor excess;     ///< The mean of those, by which that float is off.
  Tensor squares;    ///< The sum of the squared distances from the true mean.

 private:
  struct Limits {
    double largest;
    double huge;   ///< Past this, the squares of a few units in the last place might overflow.
    double noise;  ///< The relative error of a difference of two sums.
  };
  static constexpr Limits kSingle{std::numeric_limits<float>::max(), 0x1p60, 0x1p-19};
  static constexpr Limits kDouble{std::numeric_limits<double>::max(), 0x1p500, 0x1p-48};

  static Tensor finite_mean(const Rows& rows, const Limits& limits) {
    const Tensor mean = rows.mean(rows.kept(rows.x) * 0x1p-32) * 0x1p32;
    return map(Op::minimum, map(Op::maximum, mean, -limits.largest), limits.largest);
  }
};

Rows reduced_rows(const Call& call, Tensor x) {
  Rows rows{call.tracer, x, call.axes(1, x.rank())};
  if (call.function.op == Op::isnan && is_float(x.type())) rows.gaps = map(Op::isnan, x);
  return rows;
}

/// For the functions whose axis is the last unless they are told otherwise.
Rows normalised_rows(const Call& call) {
  Rows rows = reduced_rows(call, call.tensor(0));
  if (call[1].kind == Object::Kind::absent) rows.axes = std::bit_floor(rows.axes);
  return rows;
}

Tensor finish(const Call& call, const Rows& rows, Tensor result) {
  return call.flag(2) ? result : drop_axes(result, rows.axes);
}

Object reduce(const Call& call, const Rows& rows) {
  return finish(call, rows, call.tracer.tape().reduce(call.function.reduction, rows.x, rows.axes));
}

Tensor variance_of(const Call& call, const Rows& rows) {
  const Object ddof = call.value_or(3, Number());
  if (!ddof.is_weak()) call.refuse_argument(3, "a plain number");
  Object divisor = rows.length();
  if (call[3].is_given()) {
    divisor = call.tracer.apply(Op::subtract, {divisor, ddof});
    divisor = call.tracer.apply(Op::maximum, {divisor, Number()});
  }
  const Tensor squares = Moments(rows).squares;
  const Tensor freedom = call.tracer.tensor(divisor, squares.type());
  // NumPy's `var` gives inf without a degree of freedom, but its `nanvar` NaN.
  return squares / (rows.gaps ? lang::where(less(0.0, freedom), freedom, kNan) : freedom);
}

/// `eps` takes the type of the rows, whatever its own.
Tensor epsilon(const Call& call, Type type) {
  const Object eps = call.value_or(2, Number::of_real(1e-5));
  if (eps.is_weak()) return call.tracer.tensor(eps, type);
  const Tensor given = call.tensor(2);
  if (given.rank() != 0) call.refuse_argument(2, "a number or a tensor of rank 0");
  return promote(cast(given, compute_type(type)), type);
}

/// One division a row, and then a product for each element.
Tensor inverse_root(const Rows& rows, Tensor squares, Tensor eps) {
  return 1 / map(Op::sqrt, (squares / rows.tracer.tensor(rows.length(), squares.type())) + eps);
}

}  // namespace

Object total(const Call& call) {
  const Tensor x = call.tensor(0);
  const Rows rows = reduced_rows(call, promote(x, sum_type(x.type())));
  return reduce(call, rows.of(rows.kept(rows.x)));
}

Object count_nonzero(const Call& call) {
  const Tensor truth = cast(call.tensor(0), Type::boolean);
  return reduce(call, reduced_rows(call, promote(truth, Type::i64)));
}

Object extreme(const Call& call) {
  const bool wants_position = finds_position(call.function.reduction);
  if (wants_position && call[1].is_sequence()) call.refuse_argument(1, "one axis or None");
  if (!wants_position && call[1].is_value() && !call[1].is_integer_literal()) {
    refuse(Error::Kind::type,
           "{0} reduces over an axis, which cannot be {1}; to compare two values use {2}imum",
           call.function.name, call.tracer.describe(call[1]), info(call.function.reduction).name);
  }
  const Rows rows = reduced_rows(call, call.tensor(0));
  const Shape shape = rows.x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(rows.axes, axis) && shape[axis] == 0) {
      refuse(Error::Kind::value, "{} of no elements has no value: axis {} of {} is empty",
             call.function.name, axis, describe(rows.x));
    }
  }
  if (!rows.gaps) return reduce(call, rows);
  Tape& tape = call.tracer.tape();
  const Reduction reduction = call.function.reduction;
  const Tensor terms = rows.kept(rows.x, reduction == Reduction::max ? -kInfinity : kInfinity);
  const Tensor best = tape.reduce(reduction, terms, rows.axes);
  return finish(call, rows,
                lang::where(tape.reduce(Reduction::min, *rows.gaps, rows.axes), kNan, best));
}

Object quantifier(const Call& call) {
  const Tensor truth = cast(call.tensor(0), Type::boolean);
  return reduce(call, reduced_rows(call, truth));
}

Object mean(const Call& call) {
  const Rows rows = reduced_rows(call, call.tensor(0));
  const Tensor terms = rows.are_wide_integers() ? promote(rows.x, Type::f64) : rows.as_floats().x;
  return finish(call, rows, promote(rows.mean(rows.kept(terms)), float_type(rows.x.type())));
}

Object variance(const Call& call) {
  const Rows rows = reduced_rows(call, call.tensor(0));
  return finish(call, rows, variance_of(call, rows));
}

Object deviation(const Call& call) {
  const Rows rows = reduced_rows(call, call.tensor(0));
  const Tensor variance = variance_of(call, rows);
  // The root's slope at 0 would make the gradient of a constant row NaN.
  const Tensor is_flat = equal(variance, 0.0);
  const Tensor root = map(Op::sqrt, lang::where(is_flat, 1, variance));
  return finish(call, rows, lang::where(is_flat, 0.0, root));
}

Object logsumexp(const Call& call) {
  const Rows rows = reduced_rows(call, call.tensor(0));
  const Tensor peak = rows.are_wide_integers() ? promote(rows.peak(), float_type(rows.x.type()))
                                               : rows.as_floats().peak();
  const Tensor result = map(Op::log, sum(map(Op::exp, rows.below_peak()), rows.axes)) + peak;
  return finish(call, rows, lang::where(map(Op::isfinite, peak), result, peak));
}

Object softmax(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor weights = map(Op::exp, rows.below_peak());
  return weights * (1 / sum(weights, rows.axes));
}

Object log_softmax(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor shifted = rows.below_peak();
  return shifted - map(Op::log, sum(map(Op::exp, shifted), rows.axes));
}

Object layer_norm(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor eps = epsilon(call, float_type(rows.x.type()));
  const Moments moments(rows);
  const Tensor scale = inverse_root(rows, moments.squares, eps);
  return call.tracer.tape().with_rule((moments.distances * scale) - (moments.excess * scale),
                                      Tape::Rule::layer_norm, {rows.x, eps, scale}, rows.axes);
}

Object rms_norm(const Call& call) {
  const Rows rows = normalised_rows(call).as_floats();
  const Tensor eps = epsilon(call, rows.x.type());
  return rows.x * inverse_root(rows, sum(rows.x * rows.x, rows.axes), eps);
}

}  // namespace kiln::ir::lang::define
