#include "backends/cuda/ptx/lanewise.hpp"

#include <fmt/core.h>

#include "backends/cuda/ptx/integers.hpp"
#include "ir/error.hpp"
#include "ir/inline_vector.hpp"

namespace kiln::cuda {
namespace {

using ir::Kind;
using ir::Opcode;

/// Writes one lane's instructions on operands of one kind.
class Lane {
 public:
  Lane(Writer& out, Kind kind, Kind from, std::span<const Operand> operands)
      : out_(out), kind_(kind), from_(from), in_(operands.begin(), operands.end()) {
    for (Operand& operand : in_) operand.is_float = is_float(from) && operand.bits != Bits::pred;
  }

  Operand compute(Opcode opcode) {
    if (opcode == Opcode::select) return select(out_, in_[0], in_[1], in_[2]);
    if (opcode == Opcode::bitcast) return bitcast();
    if (opcode == Opcode::convert || opcode == Opcode::uconvert)
      return convert(opcode == Opcode::convert ? 's' : 'u');
    if (is_mask(from_)) return on_masks(opcode);
    using enum Opcode;
    if (is_one_of(opcode, {bit_and, bit_or, bit_xor, and_not})) return on_bits(opcode);
    return is_float(from_) ? on_floats(opcode) : on_integers(opcode);
  }

 private:
  /// `stem` is the opcode, less the width of its type.
  Operand typed(const char* stem, Writer::Operands operands) {
    return out_.compute(fmt::format("{}{}", stem, width_of(bits_for(from_))), bits_for(kind_),
                        operands);
  }
  Operand unary(const char* stem) { return typed(stem, {in_[0]}); }
  Operand binary(const char* stem) { return typed(stem, {in_[0], in_[1]}); }

  Operand on_masks(Opcode opcode) {
    switch (opcode) {  // clang-format off
      case Opcode::bit_and: return both(out_, in_[0], in_[1]);
      case Opcode::bit_or:  return either(out_, in_[0], in_[1]);
      case Opcode::and_not: return both(out_, in_[0], negation(out_, in_[1]));
      case Opcode::bit_xor: return just_one(out_, in_[0], in_[1]);
      default: ir::internal_error("the cuda target lacks an opcode for masks");
    }  // clang-format on
  }

  Operand on_bits(Opcode opcode) {
    for (Operand& operand : in_) operand.is_float = false;
    if (opcode == Opcode::and_not) {
      in_[1] = in_[1].is_constant() ? constant(in_[1].bits, ~in_[1].low) : typed("not.b", {in_[1]});
    }
    if (opcode == Opcode::bit_or) return binary("or.b");
    return binary(opcode == Opcode::bit_xor ? "xor.b" : "and.b");
  }

  /// Each is marked `.rn`, without which ptxas would fuse products into sums.
  Operand on_floats(Opcode opcode) {
    const Operand& a = in_[0];
    const Operand& b = in_[1];
    const Operand& c = in_[2];
    switch (opcode) {  // clang-format off
      case Opcode::add:       return binary("add.rn.f");
      case Opcode::sub:       return binary("sub.rn.f");
      case Opcode::mul:       return binary("mul.rn.f");
      case Opcode::div:       return binary("div.rn.f");
      case Opcode::sqrt:      return unary("sqrt.rn.f");
      case Opcode::min:       return select(out_, compare("lt"), a, b);
      case Opcode::max:       return select(out_, compare("gt"), a, b);
      case Opcode::fma:       return typed("fma.rn.f", {a, b, c});
      case Opcode::fms:       return typed("fma.rn.f", {a, b, negative(c)});
      case Opcode::fnma:      return typed("fma.rn.f", {negative(a), b, c});
      case Opcode::floor:     return whole("rmi");
      case Opcode::ceil:      return whole("rpi");
      case Opcode::trunc:     return whole("rzi");
      case Opcode::round:     return whole("rni");
      case Opcode::eq:        return compare("eq");
      case Opcode::lt:        return compare("lt");
      case Opcode::le:        return compare("le");
      case Opcode::ne:        return compare("neu");
      case Opcode::nle:       return compare("gtu");
      case Opcode::unordered: return compare("nan");
      case Opcode::rsqrt_estimate: return unary("rsqrt.approx.ftz.f");
      case Opcode::round_to_half:
        return out_.compute("cvt.f32.f16", Bits::b32, {out_.compute("cvt.rn.f16.f32", Bits::b16, {a})});
      default: ir::internal_error("the cuda target lacks an opcode for floats");
    }  // clang-format on
  }

  Operand on_integers(Opcode opcode) {
    const Operand& a = in_[0];
    const Operand& b = in_[1];
    switch (opcode) {  // clang-format off
      case Opcode::add: case Opcode::sub: case Opcode::mul: case Opcode::min: case Opcode::max:
        return wrapping(opcode);
      case Opcode::umin:      return binary("min.u");
      case Opcode::umax:      return binary("max.u");
      case Opcode::umul_high: return binary("mul.hi.u");
      case Opcode::mul_wide:  return out_.compute("mul.wide.u32", Bits::b64, {narrow(a), narrow(b)});
      case Opcode::shl:       return typed("shl.b", {a, shift_count()});
      case Opcode::shr:       return typed("shr.u", {a, shift_count()});
      case Opcode::sar:       return typed("shr.s", {a, shift_count()});
      case Opcode::eq:        return binary("setp.eq.s");
      case Opcode::ne:        return binary("setp.ne.s");
      case Opcode::lt:        return less(out_, a, b);
      case Opcode::le:        return negation(out_, less(out_, b, a));
      case Opcode::nle:       return less(out_, b, a);
      case Opcode::ult:       return binary("setp.lt.u");
      default: ir::internal_error("the cuda target lacks an opcode for integers");
    }  // clang-format on
  }

  /// Small values, such as the numbers of lanes, keep their bounds.
  Operand wrapping(Opcode opcode) {
    constexpr std::int64_t kSmall = std::int64_t{1} << 20;
    const auto is_small = [](const Operand& x) { return x.low > -kSmall && x.high < kSmall; };
    if (is_small(in_[0]) && is_small(in_[1]))
      return resize(out_, calculate(out_, opcode, in_[0], in_[1]), bits_for(kind_));
    return binary(stem_of(opcode));
  }

  Operand compare(const char* relation) {
    return out_.compute(fmt::format("setp.{}.f{}", relation, width_of(bits_for(from_))), Bits::pred,
                        {in_[0], in_[1]});
  }

  Operand negative(Operand x) {
    if (!x.is_constant()) return typed("neg.f", {x});
    x.low = x.high = x.low ^ (x.bits == Bits::b64 ? INT64_MIN : INT32_MIN);
    return x;
  }

  Operand whole(const char* direction) {
    return out_.compute(fmt::format("cvt.{0}.f{1}.f{1}", direction, width_of(bits_for(kind_))),
                        bits_for(kind_), {in_[0]});
  }

  Operand narrow(const Operand& x) { return resize(out_, x, Bits::b32); }

  /// PTX takes 32 bits, and shifts all out if they are the width or more.
  Operand shift_count() {
    const Operand& count = in_[1];
    if (count.bits == Bits::b32 || (count.low >= 0 && count.high <= 64)) return narrow(count);
    return narrow(typed("min.u", {count, number(64)}));
  }

  Operand bitcast() {
    if (!is_mask(from_)) return in_[0];
    return select(out_, in_[0], constant(bits_for(kind_), -1), constant(bits_for(kind_), 0));
  }

  Operand convert(char sign) {
    if (is_mask(kind_)) return in_[0];
    if (!is_float(kind_) && !is_float(from_) && sign == 's')
      return resize(out_, in_[0], bits_for(kind_));
    const auto type = [&](Kind kind) {
      return fmt::format("{}{}", is_float(kind) ? 'f' : sign, width_of(bits_for(kind)));
    };
    const bool is_exact =
        kind_ == Kind::f64 ? from_ == Kind::f32 : !is_float(kind_) && !is_float(from_);
    const char* rounding = is_float(kind_) ? ".rn" : ".rzi";
    return out_.compute(
        fmt::format("cvt{}.{}.{}", is_exact ? "" : rounding, type(kind_), type(from_)),
        bits_for(kind_), {in_[0]});
  }

  Writer& out_;
  Kind kind_;
  Kind from_;
  ir::InlineVector<Operand, 3> in_;
};

}  // namespace

Bits bits_for(Kind kind) {
  if (is_mask(kind)) return Bits::pred;
  return is_wide(kind) ? Bits::b64 : Bits::b32;
}

Operand constant_of(Kind kind, std::int64_t bits) {
  if (kind == Kind::scalar) return number(bits);
  return is_mask(kind) ? truth(bits != 0) : constant(bits_for(kind), bits);
}

Operand compute_lane(Writer& out, Opcode opcode, Kind kind, Kind from,
                     std::span<const Operand> operands) {
  Operand result = Lane(out, kind, from, operands).compute(opcode);
  result.is_float = false;
  return result;
}

}  // namespace kiln::cuda
