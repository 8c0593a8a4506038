#include <cmath>
#include <cstdint>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"

namespace kiln::fallback::handlers {
namespace {

using ir::Kind;
using ir::Opcode;

// clang-format off
/// What floats and signed integers have in common.
template <class T>
Handler ordering(Opcode opcode) {
  switch (opcode) {
    case Opcode::min: return kLanewise<lane::min<T>>;
    case Opcode::max: return kLanewise<lane::max<T>>;
    case Opcode::eq:  return kLanewise<lane::compare<T, lane::eq>>;
    case Opcode::lt:  return kLanewise<lane::compare<T, lane::lt>>;
    case Opcode::le:  return kLanewise<lane::compare<T, lane::le>>;
    case Opcode::ne:  return kLanewise<lane::compare<T, lane::ne>>;
    case Opcode::nle: return kLanewise<lane::compare<T, lane::nle>>;
    default:          return nullptr;
  }
}

template <class T>
Handler bitwise(Opcode opcode) {
  switch (opcode) {
    case Opcode::bit_and: return kLanewise<lane::bit_and<T>>;
    case Opcode::bit_or:  return kLanewise<lane::bit_or<T>>;
    case Opcode::bit_xor: return kLanewise<lane::bit_xor<T>>;
    case Opcode::and_not: return kLanewise<lane::and_not<T>>;
    case Opcode::select:  return kLanewise<lane::select<T>>;
    default:              return nullptr;
  }
}

template <class T>
Handler on_integers(Opcode opcode) {
  switch (opcode) {
    case Opcode::add:       return kLanewise<lane::add<T>>;
    case Opcode::sub:       return kLanewise<lane::sub<T>>;
    case Opcode::mul:       return kLanewise<lane::mul<T>>;
    case Opcode::umin:      return kLanewise<lane::min<T>>;
    case Opcode::umax:      return kLanewise<lane::max<T>>;
    case Opcode::ult:       return kLanewise<lane::compare<T, lane::lt>>;
    case Opcode::shl:       return kLanewise<lane::shl<T>>;
    case Opcode::shr:       return kLanewise<lane::shr<T>>;
    case Opcode::sar:       return kLanewise<lane::sar<T>>;
    case Opcode::mul_wide:  return kLanewise<lane::mul_wide>;
    case Opcode::umul_high: return kLanewise<lane::umul_high>;
    default:                return ordering<lane::Signed<T>>(opcode);
  }
}
// clang-format on

/// For functions that call the C library, which a vectorised loop would only make longer.
template <class T, class Function>
const Step* call_for_lanes(const Step& step, Frame frame, Function function) {
  std::byte* const out = frame.at(step.out);
  Cursor<T> a(frame, step.in[0]);
  Cursor<T> b(frame, step.in[1]);
  for (std::size_t block = 0; block < step.blocks; ++block, a.advance(), b.advance()) {
    for (std::size_t at = 0; at < kBlock; ++at) write(out, block * kBlock + at, function(a, b, at));
  }
  return step.next();
}

template <class T, T (*kFunction)(T)>
const Step* call(const Step& step, Frame frame) {
  return call_for_lanes<T>(step, frame,
                           [](Cursor<T> a, Cursor<T>, std::size_t at) { return kFunction(a[at]); });
}

template <class T, T (*kFunction)(T, T)>
const Step* call2(const Step& step, Frame frame) {
  return call_for_lanes<T>(step, frame, [](Cursor<T> a, Cursor<T> b, std::size_t at) {
    return kFunction(a[at], b[at]);
  });
}

// clang-format off
template <class T>
Handler on_floats(Opcode opcode) {
  switch (opcode) {
    case Opcode::add:                 return kLanewise<lane::add<T>>;
    case Opcode::sub:                 return kLanewise<lane::sub<T>>;
    case Opcode::mul:                 return kLanewise<lane::mul<T>>;
    case Opcode::div:                 return kLanewise<lane::div<T>>;
    case Opcode::sqrt:                return kLanewise<lane::sqrt<T>>;
    case Opcode::floor:               return kLanewise<lane::floor<T>>;
    case Opcode::ceil:                return kLanewise<lane::ceil<T>>;
    case Opcode::trunc:               return kLanewise<lane::trunc<T>>;
    case Opcode::round:               return kLanewise<lane::round<T>>;
    case Opcode::fma:                 return kLanewise<lane::fma<T>>;
    case Opcode::fms:                 return kLanewise<lane::fms<T>>;
    case Opcode::fnma:                return kLanewise<lane::fnma<T>>;
    case Opcode::unordered:           return kLanewise<lane::compare<T, lane::unordered>>;
    case Opcode::rsqrt_estimate:      return kLanewise<lane::rsqrt<T>>;
    case Opcode::scale:               return call2<T, lane::scale<T>>;
    case Opcode::exponent:            return call<T, lane::exponent<T>>;
    case Opcode::mantissa:            return call<T, lane::mantissa<T>>;
    default:                          return ordering<T>(opcode);
  }
}

template <class T>
Handler library_of(ir::Op op) {
  switch (op) {
    case ir::Op::exp:       return call<T, std::exp>;
    case ir::Op::exp2:      return call<T, std::exp2>;
    case ir::Op::expm1:     return call<T, std::expm1>;
    case ir::Op::log:       return call<T, std::log>;
    case ir::Op::log2:      return call<T, std::log2>;
    case ir::Op::log10:     return call<T, std::log10>;
    case ir::Op::log1p:     return call<T, std::log1p>;
    case ir::Op::sin:       return call<T, std::sin>;
    case ir::Op::cos:       return call<T, std::cos>;
    case ir::Op::tan:       return call<T, std::tan>;
    case ir::Op::arcsin:    return call<T, std::asin>;
    case ir::Op::arccos:    return call<T, std::acos>;
    case ir::Op::arctan:    return call<T, std::atan>;
    case ir::Op::sinh:      return call<T, std::sinh>;
    case ir::Op::cosh:      return call<T, std::cosh>;
    case ir::Op::tanh:      return call<T, std::tanh>;
    case ir::Op::erf:       return call<T, std::erf>;
    case ir::Op::erfc:      return call<T, std::erfc>;
    case ir::Op::power:     return call2<T, std::pow>;
    case ir::Op::hypot:     return call2<T, std::hypot>;
    case ir::Op::arctan2:   return call2<T, std::atan2>;
    case ir::Op::remainder: return call2<T, std::fmod>;
    default:                return nullptr;
  }
}
// clang-format on

/// SSE2 shifts a vector only by one count for all its lanes.
template <class T, T (*kShift)(T, T)>
const Step* shift(const Step& step, Frame frame) {
  const T count = read<T>(frame.at(step.in[1]));
  return map_lanes(
      step, frame, [count](T a) { return kShift(a, count); }, Cursor<T>(frame, step.in[0]));
}

template <class T>
Handler uniform_shift_of(Opcode opcode) {
  if (opcode == Opcode::shl) return shift<T, lane::shl<T>>;
  return opcode == Opcode::shr ? shift<T, lane::shr<T>> : shift<T, lane::sar<T>>;
}

template <class Float>
Handler arithmetic_of(Opcode opcode, bool floats) {
  if (const Handler handler = bitwise<lane::Bits<Float>>(opcode)) return handler;
  return floats ? on_floats<Float>(opcode) : on_integers<lane::Bits<Float>>(opcode);
}

}  // namespace

Handler arithmetic(Opcode opcode, Kind operands) {
  return is_wide(operands) ? arithmetic_of<double>(opcode, is_float(operands))
                           : arithmetic_of<float>(opcode, is_float(operands));
}

Handler uniform_shift(Opcode opcode, Kind kind) {
  return is_wide(kind) ? uniform_shift_of<std::uint64_t>(opcode)
                       : uniform_shift_of<std::uint32_t>(opcode);
}

Handler library(ir::Op op, Kind kind) {
  return is_wide(kind) ? library_of<double>(op) : library_of<float>(op);
}

}  // namespace kiln::fallback::handlers
