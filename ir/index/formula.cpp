#include "ir/index/formula.hpp"

#include <algorithm>

namespace kiln::ir {

std::optional<std::int64_t> calculate(Formula::Kind kind, std::int64_t a, std::int64_t b) noexcept {
  std::int64_t result = 0;
  switch (kind) {
    case Formula::Kind::sum:
      if (__builtin_add_overflow(a, b, &result)) return std::nullopt;
      return result;
    case Formula::Kind::product:
      if (__builtin_mul_overflow(a, b, &result)) return std::nullopt;
      return result;
    case Formula::Kind::quotient:
      return a / b + (a % b > 0 ? 1 : 0);
    case Formula::Kind::maximum:
      return std::max(a, b);
    case Formula::Kind::minimum:
      return std::min(a, b);
    case Formula::Kind::equal:
      return a == b ? 1 : 0;
    case Formula::Kind::ring:
      return 0;
    default:
      return std::nullopt;
  }
}

}  // namespace kiln::ir
