// A loop of one operation is bound by its stores, so two in one loop cost little more than one.

#include <array>
#include <utility>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"

namespace kiln::fallback::handlers {
namespace {

using ir::Opcode;

template <class T>
using Binary = T (*)(T, T);

template <class T, Binary<T> kOperation>
T reversed(T a, T b) {
  return kOperation(b, a);
}

template <class T, Binary<T> kOuter, Binary<T> kInner>
T nested(T a, T b, T c) {
  return kOuter(kInner(a, b), c);
}

template <class T, Binary<T> kOuter>
Handler around_arithmetic(Opcode inner) {
  if (inner == Opcode::add) return kLanewise<nested<T, kOuter, lane::add<T>>>;
  if (inner == Opcode::sub) return kLanewise<nested<T, kOuter, lane::sub<T>>>;
  return inner == Opcode::mul ? kLanewise<nested<T, kOuter, lane::mul<T>>> : nullptr;
}

/// The second half of a clamp.
template <class T, Binary<T> kOuter, Binary<T> kInner>
Handler around_bound(std::size_t position) {
  return position == 0 ? kLanewise<nested<T, kOuter, kInner>>
                       : kLanewise<nested<T, reversed<T, kOuter>, kInner>>;
}

template <class T>
Handler pair_of(Opcode outer, std::size_t position, Opcode inner) {
  switch (outer) {
    case Opcode::add:
      return around_arithmetic<T, lane::add<T>>(inner);
    case Opcode::mul:
      return around_arithmetic<T, lane::mul<T>>(inner);
    case Opcode::sub:
      return position == 0 ? around_arithmetic<T, lane::sub<T>>(inner)
                           : around_arithmetic<T, reversed<T, lane::sub<T>>>(inner);
    case Opcode::div:
      return position == 0 ? around_arithmetic<T, lane::div<T>>(inner)
                           : around_arithmetic<T, reversed<T, lane::div<T>>>(inner);
    case Opcode::min:
      return inner == Opcode::max ? around_bound<T, lane::min<T>, lane::max<T>>(position) : nullptr;
    case Opcode::max:
      return inner == Opcode::min ? around_bound<T, lane::max<T>, lane::min<T>>(position) : nullptr;
    default:
      return nullptr;
  }
}

template <class T, bool (*kHolds)(T, T)>
T choose(T a, T b, T c, T d) {
  return kHolds(a, b) ? c : d;
}

// clang-format off
template <class T>
Handler compare_and_select_of(Opcode comparison) {
  switch (comparison) {
    case Opcode::eq:        return kLanewise<choose<T, lane::eq<T>>>;
    case Opcode::lt:        return kLanewise<choose<T, lane::lt<T>>>;
    case Opcode::le:        return kLanewise<choose<T, lane::le<T>>>;
    case Opcode::ne:        return kLanewise<choose<T, lane::ne<T>>>;
    case Opcode::nle:       return kLanewise<choose<T, lane::nle<T>>>;
    case Opcode::unordered: return kLanewise<choose<T, lane::unordered<T>>>;
    default:                return nullptr;
  }
}
// clang-format on

template <class T, std::size_t... kTerm>
const Step* horner(const Step& step, Frame frame, std::index_sequence<kTerm...> /*terms*/) {
  const std::byte* const coefficients = frame.at(step.in[2]);
  const auto evaluate = [... coefficient = read<T>(coefficients, kTerm)](T p, T x) {
    ((p = p * x + coefficient), ...);
    return p;
  };
  return map_lanes(step, frame, evaluate, Cursor<T>(frame, step.in[0]),
                   Cursor<T>(frame, step.in[1]));
}

template <class T, std::size_t... kIndex>
Handler polynomial_of(std::size_t degree, std::index_sequence<kIndex...> /*degrees*/) {
  static constexpr std::array<Handler, sizeof...(kIndex)> kByDegree = {
      [](const Step& step, Frame frame) {
        return horner<T>(step, frame, std::make_index_sequence<kIndex + 1>());
      }...};
  return kByDegree[degree - 1];
}

}  // namespace

Handler pair(Opcode outer, std::size_t position, Opcode inner, ir::Kind kind) {
  return is_wide(kind) ? pair_of<double>(outer, position, inner)
                       : pair_of<float>(outer, position, inner);
}

Handler compare_and_select(Opcode comparison, ir::Kind kind) {
  return is_wide(kind) ? compare_and_select_of<double>(comparison)
                       : compare_and_select_of<float>(comparison);
}

Handler polynomial(std::size_t degree, ir::Kind kind) {
  constexpr auto kDegrees = std::make_index_sequence<kMaxDegree>();
  return is_wide(kind) ? polynomial_of<double>(degree, kDegrees)
                       : polynomial_of<float>(degree, kDegrees);
}

}  // namespace kiln::fallback::handlers
