// Searches of a sorted row. Each halving is one look-up, so every lane takes the same steps.

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/look_ups.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

Tensor row_argument(const Call& call, std::size_t at) {
  const Tensor row = call.tensor(at);
  if (row.rank() != 1) call.refuse_argument(at, "a tensor of rank 1");
  return row;
}

/// Each of the first steps of a search chooses among so few elements that selects beat a look-up.
constexpr std::size_t kStepsBySelects = 5;

/// The element that a step looks at, given the outcomes of those before it, each of which moved on
/// by twice as much as the next.
Tensor selected(Tensor row, std::span<const Tensor> outcomes, std::int64_t first,
                std::int64_t step) {
  if (outcomes.empty()) {
    return drop_axes(narrow(row, 0, std::min(first + step, row.shape()[0].length()) - 1, 1), 1);
  }
  const Tensor near = selected(row, outcomes.subspan(1), first, step);
  const Tensor far = selected(row, outcomes.subspan(1), first + (step << outcomes.size()), step);
  return lang::where(outcomes[0], far, near);
}

/// Counts, for each value, the first elements of a row that are `less` than it, or `less_equal`.
/// Each step finds a bit of the count. The last element stands in for those beyond it.
Tensor count_below(Tracer& tracer, Tensor row, Op comparison, const Object& values) {
  const Extent extent = row.shape()[0];
  const auto most = static_cast<std::uint64_t>(extent.is_symbolic() ? INT32_MAX : extent.length());
  const Type type = most <= INT32_MAX ? Type::i32 : Type::i64;
  const Tensor length = tracer.length(extent, type);
  Tensor found = zeros(length, values.is_weak() ? Shape() : tracer.tensor(values).shape());
  std::vector<Tensor> outcomes;
  for (auto step = static_cast<std::int64_t>(std::bit_floor(most)); step > 0; step /= 2) {
    const Tensor stride = tracer.tensor(Number::of_integer(step), type);
    const Tensor element =
        outcomes.size() < kStepsBySelects && !extent.is_symbolic()
            ? selected(row, outcomes, 0, step)
            : look_up(row, map(Op::minimum, found + (stride - 1), length - 1), 0);
    outcomes.push_back(tracer.tensor(tracer.apply(comparison, {element, values})));
    found = found + lang::where(outcomes.back(), stride, 0.0);
  }
  // With a type of its own, it is not searched for again in 64 bits.
  return cast(map(Op::minimum, found, length), type);
}

}  // namespace

Object searchsorted(const Call& call) {
  constexpr auto kSides = std::to_array<std::string_view>({"left", "right"});
  Tracer& tracer = call.tracer;
  const Tensor row = row_argument(call, 0);
  const Object& values = call.value(1);
  const bool is_left = call.choice(2, kSides) == 0;
  Tensor place = count_below(tracer, row, is_left ? Op::less : Op::less_equal, values);
  if (is_float(tracer.type_of(values))) {
    // NaN comes after every number, and is equal to itself.
    const Tensor last = is_left && is_float(row.type())
                            ? count_below(tracer, row, Op::less_equal, Number::highest(row.type()))
                            : tracer.length(row.shape()[0], place.type());
    place = lang::where(tracer.tensor(tracer.apply(Op::isnan, {values})), last, place);
  }
  return promote(place, Type::i64);
}

Object interp(const Call& call) {
  Tracer& tracer = call.tracer;
  const Type type = float_type(tracer.common_type(std::span(call.arguments).first(3)));
  const Tensor x = tracer.tensor(call[0], type);
  const Tensor xp = promote(row_argument(call, 1), type);
  const Tensor fp = promote(row_argument(call, 2), type);
  if (xp.shape() != fp.shape() || is_empty(xp.shape())) {
    refuse(Error::Kind::value,
           "interp needs points of one length, which is not 0, and not {} and {}", describe(xp),
           describe(fp));
  }
  const Tensor passed = count_below(tracer, xp, Op::less_equal, x);
  const Tensor length = tracer.length(xp.shape()[0], passed.type());
  const Tensor below = map(Op::maximum, passed, 1) - 1;
  const Tensor above = map(Op::minimum, passed, length - 1);
  const Tensor x0 = look_up(xp, below, 0);
  const Tensor x1 = look_up(xp, above, 0);
  const Tensor f0 = look_up(fp, below, 0);
  const Tensor f1 = look_up(fp, above, 0);

  // Beyond the ends, both points are the same one. Its slope must not be NaN, nor its gradient.
  const Tensor is_outside = equal(below, above);
  const Tensor slope = (f1 - f0) / lang::where(is_outside, 1, x1 - x0);
  const Tensor forwards = (slope * lang::where(is_outside, 0.0, x - x0)) + f0;
  // Beside an infinite point NumPy tries the other end, and then a flat line.
  const Tensor backwards = (slope * lang::where(is_outside, 0.0, x - x1)) + f1;
  const Tensor is_level = is_outside + equal(x, x0) + equal(f0, f1);
  Tensor y = lang::where(map(Op::isnan, forwards), lang::where(is_level, f0, backwards), forwards);
  if (call[3].is_given()) y = lang::where(equal(passed, 0.0), filling(tracer, call[3], type), y);
  if (call[4].is_given())
    y = lang::where(is_outside * less(x1, x), filling(tracer, call[4], type), y);
  return lang::where(map(Op::isnan, x), x, y);
}

}  // namespace kiln::ir::lang::define
