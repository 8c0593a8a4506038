#include <algorithm>
#include <optional>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// The gradient of `sum(y * dy)` with respect to `y`.
Tensor seed(const Call& call, Tensor y) {
  const Object given = call.value_or(2, Number::of_integer(1));
  Tensor dy = given.is_weak() ? call.tracer.tensor(given, y.type()) : call.float_tensor(2);
  dy = broadcast(gradient_as(dy, y.type()), broadcast_shape(std::array{y, dy}));
  const Shape shape = y.shape();
  const std::size_t added = dy.rank() - shape.size();
  AxisSet stretched = all_axes(added);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) stretched |= AxisSet{1} << (added + axis);
  }
  return drop_axes(sum(dy, stretched), all_axes(added));
}

/// One sweep back along the tape, over the records from `x` to `y`.
class Sweep {
 public:
  Sweep(Tracer& tracer, Tensor x, Tensor y)
      : tracer_(tracer), tape_(tracer.tape()), first_(x.position), last_(y.position) {
    const auto count = static_cast<std::size_t>(last_ - first_) + 1;
    tape_.spend(count / 32);
    states_.resize(count);
    state(first_).varies = true;
    const auto varies = [&](std::int32_t position) { return this->varies(position); };
    for (std::int32_t at = first_ + 1; at <= last_; ++at) {
      state(at).varies = tape_[at].op != Op::stop_gradient &&
                         std::ranges::any_of(tape_[at].operands, varies) &&
                         is_float(Tensor{&tape_, at}.type());
    }
  }

  std::optional<Tensor> run(Tensor seed) {
    state(last_).gradient = seed.position;
    for (std::int32_t at = last_; at > first_; --at) {
      if (state(at).varies && state(at).gradient >= 0) pass_on(at);
    }
    if (state(first_).gradient < 0) return std::nullopt;
    return Tensor{&tape_, state(first_).gradient};
  }

 private:
  struct State {
    std::int32_t gradient = -1;
    bool varies = false;  ///< With `x`.
  };

  State& state(std::int32_t position) {
    return states_[static_cast<std::size_t>(position - first_)];
  }
  bool varies(std::int32_t position) { return position >= first_ && state(position).varies; }

  void pass_on(std::int32_t position) {
    const auto operands = tape_[position].operands;
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      if (!varies(operands[operand])) continue;
      const std::optional<Tensor> share =
          pull_back(tracer_, {&tape_, position}, operand, {&tape_, state(position).gradient});
      if (!share) continue;
      std::int32_t& total = state(operands[operand]).gradient;
      total = total < 0 ? share->position : (Tensor{&tape_, total} + *share).position;
    }
  }

  Tracer& tracer_;
  Tape& tape_;
  std::int32_t first_;
  std::int32_t last_;
  std::vector<State> states_;
};

}  // namespace

Object grad(const Call& call) {
  if (call[1].kind != Object::Kind::tensor || !is_float(call.tensor(1).type())) {
    call.refuse_argument(1, "a float tensor (of rank 0, for a single number)");
  }
  const Tensor x = call.tensor(1);
  const Tensor y = call.tensor(0);
  if (!is_float(y.type())) call.refuse_argument(0, "a float tensor");
  const Tensor start = seed(call, y);
  const std::optional<Tensor> gradient =
      y.position < x.position ? std::nullopt : Sweep(call.tracer, x, y).run(start);
  const Tensor result = gradient ? *gradient : zeros(x, x.shape());
  // Even a gradient that is made of numbers alone has the type of `x`.
  return x.tape->is_untyped(result) ? x.tape->convert(Op::cast, result, x.type()) : result;
}

}  // namespace kiln::ir::lang::define
