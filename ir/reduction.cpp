#include "ir/reduction.hpp"

#include "ir/graph/number.hpp"

namespace kiln::ir {

std::int64_t identity(Reduction reduction, Type type) {
  using enum ReductionInfo::Identity;
  const ReductionInfo::Identity start = info(reduction).identity;
  if (start == lowest) return Number::lowest(type).to_immediate(type);
  if (start == highest) return Number::highest(type).to_immediate(type);
  return Number::of_integer(start == one ? 1 : 0).to_immediate(type);
}

}  // namespace kiln::ir
