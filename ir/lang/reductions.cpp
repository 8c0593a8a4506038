#include <bit>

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

  [[nodiscard]] Term length() const { return tracer.element_count(x.shape(), axes); }
  [[nodiscard]] Tensor mean(Tensor terms) const {
    const Tensor total = sum(terms, axes);
    return total / tracer.tensor(length(), terms.type());
  }
  /// Subtracting it keeps `exp` in range and cancels in the result, so it has no gradient.
  [[nodiscard]] Tensor peak() const {
    return map(Op::stop_gradient, tracer.tape().reduce(Reduction::max, x, axes));
  }
};

Rows reduced_rows(const Call& call, Tensor x) { return {call.tracer, x, call.axes(1, x.rank())}; }

/// For the functions whose axis is the last unless they are told otherwise.
Rows normalised_rows(const Call& call) {
  Rows rows = reduced_rows(call, call.float_tensor(0));
  if (call[1].kind == Term::Kind::absent) rows.axes = std::bit_floor(rows.axes);
  return rows;
}

Tensor finish(const Call& call, const Rows& rows, Tensor result) {
  return call.flag(2) ? result : drop_axes(result, rows.axes);
}

Term reduce(const Call& call, const Rows& rows) {
  return finish(call, rows, call.tracer.tape().reduce(call.function.reduction, rows.x, rows.axes));
}

Tensor variance_of(const Call& call, const Rows& rows) {
  const Term ddof = call.value_or(3, Number());
  if (!ddof.is_weak()) call.refuse_argument(3, "a plain number");
  Term divisor = rows.length();
  if (call[3].is_given()) {
    divisor = call.tracer.apply(Op::subtract, {divisor, ddof});
    divisor = call.tracer.apply(Op::maximum, {divisor, Number()});
  }
  const Tensor centred = rows.x - rows.mean(rows.x);
  const Tensor squares = sum(centred * centred, rows.axes);
  return squares / call.tracer.tensor(divisor, rows.x.type());
}

/// `eps` takes the type of the rows, whatever its own.
Tensor epsilon(const Call& call, Type type) {
  const Term eps = call.value_or(2, Number::of_real(1e-5));
  if (eps.is_weak()) return call.tracer.tensor(eps, type);
  const Tensor given = call.tensor(2);
  if (given.rank() != 0) call.refuse_argument(2, "a number or a tensor of rank 0");
  return promote(call.tracer.tape().convert(Op::cast, given, compute_type(type)), type);
}

/// One division a row, and then a product for each element.
Tensor inverse_rms(const Rows& rows, Tensor values, Tensor eps) {
  return 1 / map(Op::sqrt, rows.mean(values * values) + eps);
}

}  // namespace

Term total(const Call& call) {
  Tensor x = call.tensor(0);
  if (!is_float(x.type())) x = promote(x, is_unsigned(x.type()) ? Type::u64 : Type::i64);
  return reduce(call, reduced_rows(call, x));
}

Term extreme(const Call& call) {
  const Reduction reduction = call.function.reduction;
  const bool finds_position = reduction == Reduction::argmax || reduction == Reduction::argmin;
  if (finds_position && call[1].is_sequence()) call.refuse_argument(1, "one axis or None");
  if (!finds_position && call[1].is_value() && !call[1].is_integer_literal()) {
    refuse(Error::Kind::type,
           "{0} reduces over an axis, which cannot be {1}; to compare two values use {0}imum",
           call.function.name, call.tracer.describe(call[1]));
  }
  const Rows rows = reduced_rows(call, call.tensor(0));
  const Shape shape = rows.x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(rows.axes, axis) && shape[axis] == 0) {
      refuse(Error::Kind::value, "{} of no elements has no value: axis {} of {} is empty",
             call.function.name, axis, describe(rows.x));
    }
  }
  return reduce(call, rows);
}

Term quantifier(const Call& call) {
  const Tensor truth = call.tracer.tape().convert(Op::cast, call.tensor(0), Type::boolean);
  return reduce(call, reduced_rows(call, truth));
}

Term mean(const Call& call) {
  const Rows rows = reduced_rows(call, call.float_tensor(0));
  return finish(call, rows, rows.mean(rows.x));
}

Term variance(const Call& call) {
  const Rows rows = reduced_rows(call, call.float_tensor(0));
  return finish(call, rows, variance_of(call, rows));
}

Term deviation(const Call& call) {
  const Rows rows = reduced_rows(call, call.float_tensor(0));
  return finish(call, rows, map(Op::sqrt, variance_of(call, rows)));
}

Term logsumexp(const Call& call) {
  const Rows rows = reduced_rows(call, call.float_tensor(0));
  const Tensor peak = rows.peak();
  const Tensor result = map(Op::log, sum(map(Op::exp, rows.x - peak), rows.axes)) + peak;
  return finish(call, rows, lang::where(map(Op::isfinite, peak), result, peak));
}

Term softmax(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor weights = map(Op::exp, rows.x - rows.peak());
  return weights * (1 / sum(weights, rows.axes));
}

Term log_softmax(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor shifted = rows.x - rows.peak();
  return shifted - map(Op::log, sum(map(Op::exp, shifted), rows.axes));
}

Term layer_norm(const Call& call) {
  const Rows rows = normalised_rows(call);
  const Tensor eps = epsilon(call, rows.x.type());
  const Tensor centred = rows.x - rows.mean(rows.x);
  const Tensor scale = inverse_rms(rows, centred, eps);
  return call.tracer.tape().with_rule(centred * scale, Tape::Rule::layer_norm, {rows.x, eps, scale},
                                      rows.axes);
}

Term rms_norm(const Call& call) {
  const Rows rows = normalised_rows(call);
  return rows.x * inverse_rms(rows, rows.x, epsilon(call, rows.x.type()));
}

}  // namespace kiln::ir::lang::define
