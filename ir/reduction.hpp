#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ir/op.hpp"
#include "ir/type.hpp"

namespace kiln::ir {

// Every reduction: X(name, state, identity, combine, finish, cost). The cost is the vector
// instructions that taking in one more vector takes. `any` and `all` are `max` and `min` of bools.
// clang-format off
#define KILN_REDUCTIONS(X)                               \
  X(sum,    total,   zero,    add,      value,    1)     \
  X(prod,   total,   one,     multiply, value,    1)     \
  X(max,    extreme, lowest,  maximum,  value,    2)     \
  X(min,    extreme, highest, minimum,  value,    2)     \
  X(argmax, record,  lowest,  maximum,  position, 5)     \
  X(argmin, record,  highest, minimum,  position, 5)
// clang-format on

enum class Reduction : std::uint8_t {
#define KILN_REDUCTION_NAME(name, ...) name,
  KILN_REDUCTIONS(KILN_REDUCTION_NAME)
#undef KILN_REDUCTION_NAME
};

struct ReductionInfo {
  /// What it carries from one element to the next.
  enum class State : std::uint8_t {
    total,    ///< A value to which each element counts once. For floats, their order matters.
    extreme,  ///< One of the elements.
    record,   ///< One of the elements, and its position.
  };
  /// What the state's value starts as.
  enum class Identity : std::uint8_t { zero, one, lowest, highest };
  /// Which part of the state is the result.
  enum class Finish : std::uint8_t { value, position };

  Reduction reduction;
  std::string_view name;
  State state;
  Identity identity;
  Op combine;  ///< Of the values of two states.
  Finish finish;
  int cost;
};

inline constexpr std::array kReductions = {
#define KILN_REDUCTION_INFO(name, state, identity, combine, finish, cost) \
  ReductionInfo{Reduction::name,                                          \
                #name,                                                    \
                ReductionInfo::State::state,                              \
                ReductionInfo::Identity::identity,                        \
                Op::combine,                                              \
                ReductionInfo::Finish::finish,                            \
                cost},
    KILN_REDUCTIONS(KILN_REDUCTION_INFO)
#undef KILN_REDUCTION_INFO
};

constexpr const ReductionInfo& info(Reduction reduction) {
  return kReductions[static_cast<std::size_t>(reduction)];
}

constexpr std::string_view name_of(Reduction reduction) { return info(reduction).name; }

constexpr bool finds_position(Reduction reduction) {
  return info(reduction).finish == ReductionInfo::Finish::position;
}

/// Whether an element may be taken twice.
constexpr bool is_idempotent(Reduction reduction) {
  return info(reduction).state != ReductionInfo::State::total;
}

/// Whether the order of the elements changes the result's last bits.
constexpr bool depends_on_order(Reduction reduction, Type type) {
  return is_float(type) && !is_idempotent(reduction);
}

/// The reduction that gives the value whose position this one finds; else itself.
constexpr Reduction without_position(Reduction reduction) {
  for (const ReductionInfo& row : kReductions) {
    if (row.combine == info(reduction).combine && !finds_position(row.reduction)) {
      return row.reduction;
    }
  }
  return reduction;
}

/// The reduction of no elements of a type, as a constant of the graph holds it.
std::int64_t identity(Reduction reduction, Type type);

}  // namespace kiln::ir
