#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "ir/math/math.hpp"
#include "ir/plan/plan.hpp"

namespace kiln::ir {

/// The scratch, after `Stage::scratch_bytes`, through which the stage passes values to subroutines.
/// It is 0 for a stage with so few long functions that each is written out where it is used.
std::int64_t bytes_for_calls(const Stage& stage);

/// Shares the code of the long functions in a stage that has many. A call spills every vector
/// register, which costs less than fetching and compiling so much code.
class Subroutines {
 public:
  Subroutines(ProgramBuilder& builder, const Plan& plan, const Stage& stage)
      : builder_(builder), plan_(plan), stage_(stage), shares_(bytes_for_calls(stage) > 0) {}

  /// As `math::apply`.
  Value apply(const math::Call& call, std::span<const Value> operands);

 private:
  /// What shapes the code. Ranges and constants do not, or few calls would be alike.
  struct Signature {
    Op op;
    Type type;
    std::size_t operands;
    std::size_t first_copies;
    std::size_t last_copies;
    bool last_is_number;

    friend auto operator<=>(const Signature&, const Signature&) = default;
  };

  [[nodiscard]] Program write(const Signature& signature, Accuracy accuracy) const;

  ProgramBuilder& builder_;
  const Plan& plan_;
  const Stage& stage_;
  bool shares_;
  std::map<Signature, int> numbers_;
};

}  // namespace kiln::ir
