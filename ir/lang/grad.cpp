#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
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
    return gradient_at(first_);
  }

 private:
  struct State {
    std::int32_t gradient = -1;
    bool varies = false;  ///< With `x`.
  };

  State& state(std::int32_t position) {
    return states_[static_cast<std::size_t>(position - first_)];
  }
  Tensor gradient_at(std::int32_t position) { return {&tape_, state(position).gradient}; }
  bool varies(std::int32_t position) { return position >= first_ && state(position).varies; }

  void pass_on(std::int32_t position) {
    if (tape_[position].kind == NodeKind::view && pass_through_windows(position)) return;
    if (tape_[position].kind == NodeKind::gather && pass_through_repeats(position)) return;
    const auto operands = tape_[position].operands;
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      if (!varies(operands[operand])) continue;
      const std::optional<Tensor> share =
          pull_back(tracer_, {&tape_, position}, operand, gradient_at(position));
      if (share) receive(operands[operand], *share);
    }
  }

  /// A slice of windows goes straight to the array beneath them. Step by step, it would first be
  /// spread over all the windows that it left out.
  bool pass_through_windows(std::int32_t position) {
    constexpr int kMostViews = 2 * kMaxRank;
    const Shape shape = Tensor{&tape_, position}.shape();
    ViewMap sources = tape_.sources(tape_[position]);
    std::int32_t base = tape_[position].operands[0];
    std::optional<std::pair<ViewMap, std::int32_t>> deepest;
    for (int views = 0; views < kMostViews && base > first_ && tape_[base].kind == NodeKind::view;
         ++views) {
      const ViewMap inner = tape_.sources(tape_[base]);
      const std::optional<ViewMap> both = composed(inner, sources, shape);
      if (!both || has_diagonal(*both)) break;
      sources = *both;
      base = tape_[base].operands[0];
      if (has_window(inner)) deepest = {sources, base};
    }
    if (!deepest || is_empty(shape)) return false;
    receive(deepest->second,
            pull_back_view({&tape_, deepest->second}, deepest->first, gradient_at(position)));
    return true;
  }

  /// A look-up sees its table repeated for each index. Its gradient goes straight to the one table.
  bool pass_through_repeats(std::int32_t position) {
    const Tape::Record gather = tape_[position];
    const Tape::Record table = tape_[gather.operands[0]];
    const Tensor y{&tape_, position};
    if (gather.operands[0] == first_ || table.kind != NodeKind::view || is_empty(y.shape()))
      return false;
    const ViewMap sources = tape_.sources(table);
    AxisSet repeats = all_axes(y.rank()) & ~(AxisSet{1} << gather.immediate);
    for (const AxisSource& source : sources) {
      for (const AxisSource::Term term : source.terms()) repeats &= ~(AxisSet{1} << term.axis);
    }
    const Tensor share = pull_back_gather(tracer_, y, repeats, gradient_at(position));
    receive(table.operands[0], pull_back_view({&tape_, table.operands[0]}, sources, share));
    return true;
  }

  void receive(std::int32_t position, Tensor share) {
    std::int32_t& total = state(position).gradient;
    total = total < 0 ? share.position : (Tensor{&tape_, total} + share).position;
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
  return x.tape->is_untyped(result) ? cast(result, x.type()) : result;
}

}  // namespace kiln::ir::lang::define
