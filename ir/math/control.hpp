#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "ir/math/arithmetic.hpp"

// Rare branches and short loops inside a function.
namespace kiln::ir::math {

/// A truth that all lanes and copies share. Testing it costs less than testing a mask.
struct Condition {
  explicit Condition(const Value& mask);
  ValueId scalar;
};

/// The one mask that has a lane set if any copy has.
Value any_copy(const Value& mask);

/// A block of the program, which may assign to the values that it carries.
class Block {
 public:
  using Carried = std::initializer_list<Value*>;

  /// Runs if any lane of any copy of `mask` is set. `copies` is how many the values may grow to.
  Block(const Value& mask, Carried carried, std::size_t copies);
  Block(Condition condition, Carried carried, std::size_t copies);
  /// Runs `times` times.
  Block(std::int64_t times, Carried carried, std::size_t copies);
  void close();

 private:
  static constexpr std::size_t kMostCarried = 4;
  using Ids = InlineVector<ValueId, kMostCarried * kMaxCopies>;

  void take(Carried carried, std::size_t copies);
  [[nodiscard]] Ids gather() const;
  void scatter(const Ids& ids) const;

  InlineVector<Value*, kMostCarried> carried_;
  std::size_t copies_ = 1;
};

/// Runs `body` if any lane of `mask` is set. It must leave the other lanes' results as they are.
template <class Body>
void if_any(const Value& mask, Block::Carried carried, Body body) {
  Block block(mask, carried, mask.copies.size());
  body();
  block.close();
}

/// `condition ? chosen() : otherwise`, by a branch that is not taken for rare. `chosen()` has no
/// more copies than `otherwise`.
template <class Chosen>
Value choose(Condition condition, Value otherwise, Chosen chosen) {
  Block block(condition, {&otherwise}, 1);
  otherwise = chosen();
  block.close();
  return otherwise;
}

/// Runs `body` in a loop. The carried values have no more copies than `model` or they themselves.
template <class Body>
void repeat(std::int64_t times, const Value& model, Block::Carried carried, Body body) {
  Block block(times, carried, model.copies.size());
  body();
  block.close();
}

/// `select(mask, rare(), usual)`, at the cost of a branch while no lane is set.
template <class Rare>
Value rarely(const Value& mask, Value usual, Rare rare) {
  if_any(mask, {&usual}, [&] { usual = select(mask, rare(), usual); });
  return usual;
}

/// Finds the lanes of a float that lie outside [low, high], NaN included. The float is not
/// negative, or `low` is positive. Comparing the bits keeps the work off the multipliers, and
/// `any` compares just once for all the copies.
class Outside {
 public:
  Outside(const Value& x, double low, double high);
  [[nodiscard]] Value any() const;
  [[nodiscard]] Value lanes() const;

 private:
  [[nodiscard]] Value key() const;

  Value bits_;
  std::int64_t offset_;
  std::int64_t limit_;
};

inline Outside exceeds(const Value& x, double limit) { return {abs(x), 0, limit}; }

inline Outside not_positive_normal(const Value& x) {
  return {x, format_of(x).smallest_normal, format_of(x).largest};
}

template <class Rare>
Value rarely(const Outside& outside, Value usual, Rare rare) {
  if_any(outside.any(), {&usual}, [&] {
    const Value replacement = rare();
    usual = select(outside.lanes(), replacement, usual);
  });
  return usual;
}

/// Calls `f(x)` for one copy of `x` after another in a loop, so that a long rare path is in the
/// program once. `f` assigns single copies to `first` and `second`, which end with all of them.
template <class Function>
void copy_by_copy(const Value& x, Value& first, Value& second, Function f) {
  if (x.copies.size() == 1) return f(x);
  const auto shift_in = [](Value& queue, ValueId last) {
    queue.copies.erase(queue.copies.begin());
    queue.copies.push_back(last);
  };
  Value waiting = x;
  Value firsts = first;
  Value seconds = second;
  repeat(static_cast<std::int64_t>(x.copies.size()), x, {&waiting, &firsts, &seconds}, [&] {
    f(Value{x.builder, {waiting[0]}});
    shift_in(waiting, waiting[x.copies.size() - 1]);
    shift_in(firsts, first[0]);
    shift_in(seconds, second[0]);
  });
  first = firsts;
  second = seconds;
}

}  // namespace kiln::ir::math
