#include "ir/lower/scanner.hpp"

#include <array>
#include <limits>

#include "ir/math/arithmetic.hpp"
#include "ir/math/math.hpp"

namespace kiln::ir {

using namespace math;  // NOLINT(google-build-using-namespace): for the operators on values

ValueId Scanner::step(const Step& step, Copy copy, std::span<const ValueId> operands) {
  const Term& scan = stage_.terms[step.term];
  const Keep& keep = stage_.keeps[step.state];
  std::vector<ValueId>& states = states_[step.state];
  states.resize(position_.copies());

  const std::size_t place = position_.slot(copy, {scan.along});
  const ValueId before = place == 0 ? state_of_last_turn(keep, copy, operands[0])
                                    : states[position_.previous(copy, scan.along)];
  states[copy] = advance(scan, before, operands);
  if (place + 1 == position_.slots({scan.along})) pending_.push_back({&keep, copy, states[copy]});
  if (!position_.overlaps()) flush();
  return (scan.immediate & Scanning::kExclusive) != 0 ? before : states[copy];
}

void Scanner::flush() {
  for (const Pending& pending : pending_)
    accessor_.write(*pending.keep, pending.copy, pending.state);
  pending_.clear();
}

ValueId Scanner::state_of_last_turn(const Keep& keep, Copy copy, ValueId initial) {
  const ValueId counter = position_.counter(keep.along);
  if (const auto known = builder_.known(counter))
    return *known == 0 ? initial : accessor_.read(keep, copy);
  const ValueId turns = position_.scalar(Opcode::min, counter, builder_.scalar(1));
  const Kind kind = integer_for(builder_.kind(initial));
  const Value is_first = Value{&builder_, {builder_.emit(Opcode::splat, kind, {turns})}} == 0;
  return select(is_first, Value{&builder_, {initial}},
                Value{&builder_, {accessor_.read(keep, copy)}})[0];
}

ValueId Scanner::advance(const Term& scan, ValueId state, std::span<const ValueId> operands) {
  const std::array<Range, 2> ranges = {range_of(scan.type), range_of(scan.type)};
  const auto combine = [&](Op op, const Value& a, const Value& b) {
    return apply({op, scan.type, scan.type, Accuracy::precise, ranges}, std::array{a, b});
  };
  const Value held{&builder_, {state}};
  const Value element{&builder_, {operands[1]}};
  // In a chained scan, a state of 0 or infinity takes only the sign of its factor.
  const auto as_factor = [&](const Value& factor) {
    if ((scan.immediate & Scanning::kChained) == 0) return factor;
    const Value is_fixed = (held == 0) | (abs(held) == std::numeric_limits<double>::infinity());
    return select(is_fixed & (factor == factor), sign_bit(factor) | 1.0, factor);
  };
  if (operands.size() == 2) {
    const bool multiplies = scan.reduction == Reduction::prod;
    return combine(info(scan.reduction).combine, held,
                   multiplies ? as_factor(element) : element)[0];
  }
  const Value factor = as_factor({&builder_, {operands[2]}});
  return (is_float(scan.type) ? mul_add(held, factor, element)
                              : combine(Op::add, combine(Op::multiply, held, factor), element))[0];
}

}  // namespace kiln::ir
