#include "backends/x86/lanewise.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

namespace kiln::x86 {
namespace {

using ir::Kind;
using ir::Opcode;

/// An operation that is one instruction, which AVX-512 can mask.
struct Simple {
  Opcode opcode;
  std::array<Mnemonic, 6> by_kind;  ///< For i32, i64, f32, f64, i8 and i16.
};

constexpr std::array<Simple, 22> kSimple = {{
    {Opcode::add, {kIdVpaddd, kIdVpaddq, kIdVaddps, kIdVaddpd, kIdVpaddb, kIdVpaddw}},
    {Opcode::sub, {kIdVpsubd, kIdVpsubq, kIdVsubps, kIdVsubpd, kIdVpsubb, kIdVpsubw}},
    {Opcode::mul, {kIdVpmulld, kIdVpmullq, kIdVmulps, kIdVmulpd, kIdNone, kIdVpmullw}},
    {Opcode::div, {kIdNone, kIdNone, kIdVdivps, kIdVdivpd}},
    {Opcode::min, {kIdVpminsd, kIdVpminsq, kIdVminps, kIdVminpd, kIdVpminsb, kIdVpminsw}},
    {Opcode::max, {kIdVpmaxsd, kIdVpmaxsq, kIdVmaxps, kIdVmaxpd, kIdVpmaxsb, kIdVpmaxsw}},
    {Opcode::umin, {kIdVpminud, kIdVpminuq, kIdNone, kIdNone, kIdVpminub, kIdVpminuw}},
    {Opcode::umax, {kIdVpmaxud, kIdVpmaxuq, kIdNone, kIdNone, kIdVpmaxub, kIdVpmaxuw}},
    {Opcode::mul_wide, {kIdNone, kIdVpmuludq, kIdNone, kIdNone}},
    {Opcode::shl, {kIdVpsllvd, kIdVpsllvq, kIdNone, kIdNone}},
    {Opcode::shr, {kIdVpsrlvd, kIdVpsrlvq, kIdNone, kIdNone}},
    {Opcode::sar, {kIdVpsravd, kIdVpsravq, kIdNone, kIdNone}},
    {Opcode::scale, {kIdNone, kIdNone, kIdVscalefps, kIdVscalefpd}},
    {Opcode::fma, {kIdNone, kIdNone, kIdVfmadd213ps, kIdVfmadd213pd}},
    {Opcode::fms, {kIdNone, kIdNone, kIdVfmsub213ps, kIdVfmsub213pd}},
    {Opcode::fnma, {kIdNone, kIdNone, kIdVfnmadd213ps, kIdVfnmadd213pd}},
    {Opcode::umul_high, {kIdNone, kIdNone, kIdNone, kIdNone, kIdNone, kIdVpmulhuw}},
    {Opcode::add_sat, {kIdNone, kIdNone, kIdNone, kIdNone, kIdVpaddsb, kIdVpaddsw}},
    {Opcode::sub_sat, {kIdNone, kIdNone, kIdNone, kIdNone, kIdVpsubsb, kIdVpsubsw}},
    {Opcode::uadd_sat, {kIdNone, kIdNone, kIdNone, kIdNone, kIdVpaddusb, kIdVpaddusw}},
    {Opcode::usub_sat, {kIdNone, kIdNone, kIdNone, kIdNone, kIdVpsubusb, kIdVpsubusw}},
    {Opcode::average, {kIdNone, kIdNone, kIdNone, kIdNone, kIdVpavgb, kIdVpavgw}},
}};

std::size_t column_of(Kind kind) {
  if (is_float(kind)) return is_wide(kind) ? 3 : 2;
  return by_size<std::size_t>(size_of(kind), 4, 5, 0, 1);
}

Mnemonic simple(Opcode opcode, Kind kind) {
  const auto* row = std::ranges::find(kSimple, opcode, &Simple::opcode);
  ir::ensure(row != kSimple.end() && !is_mask(kind) && row->by_kind[column_of(kind)] != kIdNone,
             "x86 has no such operation");
  return row->by_kind[column_of(kind)];
}

/// The bitwise instructions, for `bit_and`, `bit_or`, `bit_xor` and `and_not` in turn. The last
/// negates its first operand.
using Logic = std::array<Mnemonic, 4>;
constexpr std::array<Logic, 4> kLogic = {{
    {kIdVpandd, kIdVpord, kIdVpxord, kIdVpandnd},
    {kIdVpandq, kIdVporq, kIdVpxorq, kIdVpandnq},
    {kIdVandps, kIdVorps, kIdVxorps, kIdVandnps},
    {kIdVandpd, kIdVorpd, kIdVxorpd, kIdVandnpd},
}};
constexpr Logic kAvx2IntegerLogic = {kIdVpand, kIdVpor, kIdVpxor, kIdVpandn};
constexpr Logic kMask64Logic = {kIdKandq, kIdKorq, kIdKxorq, kIdKandnq};
constexpr Logic kMask32Logic = {kIdKandd, kIdKord, kIdKxord, kIdKandnd};
constexpr Logic kMask16Logic = {kIdKandw, kIdKorw, kIdKxorw, kIdKandnw};
constexpr Logic kMask8Logic = {kIdKandb, kIdKorb, kIdKxorb, kIdKandnb};

std::size_t logic_index(Opcode opcode) {
  return static_cast<std::size_t>(opcode) - static_cast<std::size_t>(Opcode::bit_and);
}

std::optional<std::size_t> logic_index(Mnemonic mnemonic) {
  for (const Logic& logic : kLogic) {
    const auto* found = std::ranges::find(logic, mnemonic);
    if (found != logic.end()) return found - logic.begin();
  }
  return std::nullopt;
}

/// What the instruction at `index` of a `Logic` gives.
int truth_table(std::size_t index, int a, int b) {
  return std::array{a & b, a | b, a ^ b, ~a & b}[index];
}

/// The immediates of a comparison, and of the same with its operands swapped.
struct Predicate {
  Opcode opcode;
  int floats, floats_swapped, integers, integers_swapped;
};

constexpr std::array<Predicate, 7> kPredicates = {{
    {Opcode::eq, 0x00, 0x00, 0, 0},
    {Opcode::lt, 0x11, 0x1E, 1, 6},
    {Opcode::le, 0x12, 0x1D, 2, 5},
    {Opcode::ne, 0x04, 0x04, 4, 4},
    {Opcode::nle, 0x16, 0x19, 6, 1},
    {Opcode::ult, 0, 0, 1, 6},
    {Opcode::unordered, 0x03, 0x03, 0, 0},
}};

/// The bit that turns any predicate into its negation.
constexpr int kInverse = 4;

bool is_comparison(Mnemonic mnemonic) {
  constexpr std::array kComparisons = {kIdVcmpps,  kIdVcmppd, kIdVpcmpd, kIdVpcmpq,  kIdVpcmpud,
                                       kIdVpcmpuq, kIdVpcmpb, kIdVpcmpw, kIdVpcmpub, kIdVpcmpuw};
  return std::ranges::find(kComparisons, mnemonic) != kComparisons.end();
}

/// The immediate of vroundps, which also suppresses the inexact flag.
int rounding_of(Opcode opcode) {
  return opcode == Opcode::round   ? 8
         : opcode == Opcode::floor ? 9
         : opcode == Opcode::ceil  ? 10
                                   : 11;
}

}  // namespace

std::optional<Value> before_rounding(const CodeBuilder& code, Value value) {
  const Node& node = code[value];
  const bool rounds = (node.mnemonic == kIdVroundps || node.mnemonic == kIdVrndscaleps) &&
                      node.immediate == rounding_of(Opcode::round) && code.is_local(value);
  return rounds ? std::optional(node.uses[0]) : std::nullopt;
}

Value Lanewise::value_of(const Input& input) {
  if (!input.is_constant()) return input.value;
  if (in_mask_register()) return code_.mask_bits(input.bits != 0 ? ~std::uint64_t{0} : 0);
  return code_.splat(input.bits, size());
}

Value Lanewise::apply(Opcode opcode, const Input& a, const Input& b, const Input& c) {
  const bool avx512 = code_.avx512();
  switch (opcode) {
    case Opcode::fma:
    case Opcode::fms:
    case Opcode::fnma:
      return code_.vector(simple(opcode, kind_), {value_of(a), value_of(b), value_of(c)})
          .as(Form::fused);
    case Opcode::umul_high:
      return size() == 4 ? multiply_high(a, b) : arithmetic(opcode, a, b);
    case Opcode::count_bits:
      return count_bits(value_of(a));
    case Opcode::tally:
      return code_.vector(kIdVpsadbw, {value_of(a), value_of({})}).commuting();
    case Opcode::dot:
      return code_.vector(kIdVpmaddwd, {value_of(a), value_of(b)}).commuting();
    case Opcode::shuffle_bytes:
      return code_.vector(kIdVpshufb, {value_of(a), value_of(b)});
    case Opcode::count_nibbles:
      return code_.vector(kIdVpshufb, {bits_of_nibbles(), value_of(a)});
    case Opcode::pick:
      if (size() == 1) return code_.vector(kIdVpshufb, {a.value, value_of(b)});
      return code_.vector(kIdVpermps, {value_of(b), a.value});
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::sar:
      return shift(opcode, value_of(a), b);
    case Opcode::bit_and:
    case Opcode::bit_or:
    case Opcode::bit_xor:
    case Opcode::and_not:
      return logic(opcode, a, b);
    case Opcode::select:
      return select(a, b, c);
    case Opcode::sqrt:
      return code_.vector(sized(kIdVsqrtps, kIdVsqrtpd), {value_of(a)});
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::trunc:
    case Opcode::round:
      return code_
          .vector(avx512 ? sized(kIdVrndscaleps, kIdVrndscalepd) : sized(kIdVroundps, kIdVroundpd),
                  {value_of(a)})
          .with(rounding_of(opcode));
    case Opcode::round_to_half:
      return widen(code_, {ir::Type::f16, 4}, narrow(code_, {ir::Type::f16, 4}, value_of(a)),
                   code_.width());
    case Opcode::bitcast:
      if (!in_mask_register()) return value_of(a);
      return code_.vector(sized(kIdVpmovm2b, kIdVpmovm2w, kIdVpmovm2d, kIdVpmovm2q), {value_of(a)})
          .unfolded();
    case Opcode::exponent:
      return code_.vector(sized(kIdVgetexpps, kIdVgetexppd), {value_of(a)});
    case Opcode::mantissa:
      return code_.vector(sized(kIdVgetmantps, kIdVgetmantpd), {value_of(a)}).with(0x0B);
    case Opcode::rsqrt_estimate:
      return code_.vector(avx512 ? kIdVrsqrt14ps : kIdVrsqrtps, {value_of(a)});
    default:
      if (is_comparison(opcode)) return compare(opcode, a, b);
      return arithmetic(opcode, a, b);
  }
}

Value Lanewise::arithmetic(Opcode opcode, const Input& a, const Input& b) {
  const bool is_extremum =
      is_one_of(opcode, {Opcode::min, Opcode::max, Opcode::umin, Opcode::umax});
  if (kind_ == Kind::i64 && !code_.avx512()) {
    if (opcode == Opcode::mul) return multiply_64(a, b);
    if (is_extremum) {
      const bool is_signed = opcode == Opcode::min || opcode == Opcode::max;
      const Input less{compare(is_signed ? Opcode::lt : Opcode::ult, a, b)};
      return opcode == Opcode::min || opcode == Opcode::umin ? select(less, a, b)
                                                             : select(less, b, a);
    }
  }
  if (kind_ == Kind::i32 && opcode == Opcode::add) {
    if (const auto merged = merge_dot(a, b)) return *merged;
    if (const auto merged = merge_dot(b, a)) return *merged;
  }
  if (kind_ == Kind::i8 && opcode == Opcode::mul) return multiply_8(a, b);
  const bool commutes =
      is_one_of(opcode, {Opcode::add, Opcode::mul, Opcode::mul_wide, Opcode::umul_high,
                         Opcode::add_sat, Opcode::uadd_sat, Opcode::average}) ||
      (is_extremum && !is_float(kind_));
  return code_.vector(simple(opcode, kind_), {value_of(a), value_of(b)}).commuting(commutes);
}

/// The low byte of a product of words is that of their low bytes.
Value Lanewise::multiply_8(const Input& a, const Input& b) {
  Lanewise words(code_, Kind::i16);
  const Input x{value_of(a)};
  const Input y{value_of(b)};
  const Input even{words.apply(Opcode::bit_and, {words.apply(Opcode::mul, x, y)}, {.bits = 0xFF})};
  const Input odd_x{words.apply(Opcode::shr, x, {.bits = 8})};
  const Input odd_y = b.is_constant() ? Input{.bits = b.bits * 256}
                                      : Input{words.apply(Opcode::and_not, y, {.bits = 0xFF})};
  return words.apply(Opcode::bit_or, even, {words.apply(Opcode::mul, odd_x, odd_y)});
}

Value Lanewise::bits_of_nibbles() {
  Elements counts;
  for (int byte = 0; byte < code_.width(); ++byte) counts.push_back(std::popcount(byte % 16U));
  return code_.elements(counts, 1);
}

Value Lanewise::dot(Opcode opcode, const Input& a, const Input& b, bool at_once) {
  const Value x = value_of(a);
  const Value y = value_of(b);
  if (opcode == Opcode::dot_halves && !at_once)
    return code_.vector(kIdVpmaddwd, {x, y}).commuting();
  if (!at_once)
    return code_.vector(kIdVpmaddwd, {code_.vector(kIdVpmaddubsw, {x, y}), code_.splat(1, 2)});
  const Mnemonic mnemonic = opcode == Opcode::dot_bytes ? kIdVpdpbusd : kIdVpdpwssd;
  return code_.vector(mnemonic, {value_of({}), x, y}).as(Form::tied);
}

/// A dot product that started from 0 and is only added to `total` can start from that instead.
std::optional<Value> Lanewise::merge_dot(const Input& total, const Input& products) {
  if (products.is_constant() || !products.single_use || !code_.is_local(products.value))
    return std::nullopt;
  const Node made = code_[products.value];
  if (made.mnemonic != kIdVpdpbusd && made.mnemonic != kIdVpdpwssd) return std::nullopt;
  if (!code_[made.uses[0]].is_zero) return std::nullopt;
  return code_.vector(made.mnemonic, {value_of(total), made.uses[1], made.uses[2]}).as(Form::tied);
}

/// Looks up each half of each byte, and adds the bytes of a lane.
Value Lanewise::count_bits(Value a) {
  const Value table = bits_of_nibbles();
  Lanewise bytes(code_, Kind::i8);
  const Value low =
      code_.vector(kIdVpshufb, {table, bytes.apply(Opcode::bit_and, {a}, {.bits = 15})});
  const Value high = code_.vector(kIdVpshufb, {table, bytes.apply(Opcode::shr, {a}, {.bits = 4})});
  Value total = bytes.apply(Opcode::add, {low}, {high});
  if (wide()) return bytes.apply(Opcode::tally, {total});
  if (size() > 1) total = code_.vector(kIdVpmaddubsw, {total, code_.splat(1, 1)});
  return size() > 2 ? code_.vector(kIdVpmaddwd, {total, code_.splat(1, 2)}) : total;
}

Value Lanewise::multiply_64(const Input& a, const Input& b) {
  const Input thirty_two{.bits = 32};
  std::optional<Value> cross;
  for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
    const Input upper = x.is_constant() ? Input{.bits = x.bits >> 32}
                                        : Input{shift(Opcode::shr, x.value, thirty_two)};
    if (upper.is(0)) continue;
    const Value product = arithmetic(Opcode::mul_wide, upper, y);
    cross = cross ? arithmetic(Opcode::add, {*cross}, {product}) : product;
  }
  const Value low = arithmetic(Opcode::mul_wide, a, b);
  return cross ? arithmetic(Opcode::add, {low}, {shift(Opcode::shl, *cross, thirty_two)}) : low;
}

Value Lanewise::multiply_high(const Input& a, const Input& b) {
  const auto odd_lanes = [&](const Input& input) -> Value {
    if (input.is_constant()) return value_of(input);
    return code_.vector(kIdVpshufd, {input.value}).with(picks(1, 1, 3, 3));
  };
  const Value even = code_.vector(kIdVpmuludq, {value_of(a), value_of(b)});
  const Value odd = code_.vector(kIdVpmuludq, {odd_lanes(a), odd_lanes(b)});
  const Value uppers = code_.vector(kIdVshufps, {even, odd}).with(picks(1, 3, 1, 3));
  return code_.vector(kIdVpshufd, {uppers}).with(picks(0, 2, 1, 3));
}

Value Lanewise::shift(Opcode opcode, Value a, const Input& count) {
  if (count.is(0)) return a;
  if (opcode == Opcode::sar && wide() && !code_.avx512()) {
    const Value signs = code_.vector(kIdVpcmpgtq, {value_of({}), a});
    if (count.is(63)) return signs;
    const Value shifted = shift(Opcode::shr, bitwise(Opcode::bit_xor, a, signs), count);
    return bitwise(Opcode::bit_xor, shifted, signs);
  }
  ir::ensure(size() >= 4 || count.is_constant(), "narrow lanes shift only by constants");
  if (size() == 1) return shift_8(opcode, a, count.bits);
  if (!count.is_constant()) return code_.vector(simple(opcode, kind_), {a, count.value});
  Mnemonic mnemonic = sized(kIdNone, kIdVpsraw, kIdVpsrad, kIdVpsraq);
  if (opcode == Opcode::shl) mnemonic = sized(kIdNone, kIdVpsllw, kIdVpslld, kIdVpsllq);
  if (opcode == Opcode::shr) mnemonic = sized(kIdNone, kIdVpsrlw, kIdVpsrld, kIdVpsrlq);
  // Any count from the width up would do, but Bochs gets exactly 64 wrong.
  const int bits = count.bits >= 0 && count.bits < 8 * size() ? static_cast<int>(count.bits) : 255;
  return code_.vector(mnemonic, {a}).with(bits).unfolded();
}

/// Shifts words, and clears the bits that crossed from one byte to the other.
Value Lanewise::shift_8(Opcode opcode, Value a, std::int64_t count) {
  const int bits = count >= 0 && count < 8 ? static_cast<int>(count) : 8;
  if (opcode == Opcode::sar) {
    const Input shifted{shift_8(Opcode::shr, a, std::min(bits, 7))};
    const Input sign{.bits = 0x80 >> std::min(bits, 7)};
    return arithmetic(Opcode::sub, {logic(Opcode::bit_xor, shifted, sign)}, sign);
  }
  if (opcode == Opcode::shl && bits == 1) return arithmetic(Opcode::add, {a}, {a});
  const Value words = Lanewise(code_, Kind::i16).shift(opcode, a, {.bits = bits});
  return logic(Opcode::bit_and, {words},
               {.bits = opcode == Opcode::shl ? 0xFF << bits : 0xFF >> bits});
}

Mnemonic Lanewise::logic_mnemonic(Opcode opcode) const {
  const std::size_t index = logic_index(opcode);
  if (in_mask_register())
    return by_size(size(), kMask64Logic, kMask32Logic, kMask16Logic, kMask8Logic)[index];
  if (is_mask(kind_) && size() >= 4) return kLogic[column_of(Kind::f32)][index];
  if (!is_float(kind_) && !code_.avx512()) return kAvx2IntegerLogic[index];
  return kLogic[size() < 4 ? 0 : column_of(kind_)][index];
}

Value Lanewise::bitwise(Opcode opcode, Value a, Value b) {
  if (opcode == Opcode::and_not) std::swap(a, b);
  if (in_mask_register()) return code_.mask(logic_mnemonic(opcode), {a, b});
  return code_.vector(logic_mnemonic(opcode), {a, b}).commuting(opcode != Opcode::and_not);
}

/// Whether the instruction that made `input` could be done again here, as part of its only user.
bool Lanewise::can_merge(const Input& input) const {
  if (input.is_constant() || !input.single_use || !code_.is_local(input.value)) return false;
  const Node& node = code_[input.value];
  return node.form == Form::plain && node.uses[Node::kMask] == kNone &&
         node.uses[Node::kBase] == kNone;
}

Value Lanewise::logic(Opcode opcode, const Input& a, const Input& b) {
  if (is_mask(kind_)) {
    if (opcode == Opcode::bit_xor && b.is(-1)) return negate(a);
    if (a.is(-1) && (opcode == Opcode::bit_xor || opcode == Opcode::and_not)) return negate(b);
  }
  if (opcode == Opcode::bit_and && (is_mask(kind_) || !code_.avx512())) {
    if (const auto plain = negated(b)) return bitwise(Opcode::and_not, value_of(a), *plain);
    if (const auto plain = negated(a)) return bitwise(Opcode::and_not, value_of(b), *plain);
  }
  if (opcode == Opcode::bit_and && kind_ == Kind::i32 && b.is(0xFF) && can_merge(a)) {
    if (const auto byte = shifted_byte(a.value)) return *byte;
  }
  if (code_.avx512()) {
    if (const auto merged = merge_logic(opcode, a, b)) return *merged;
  }
  const Value first = value_of(a);
  return bitwise(opcode, first, value_of(b));
}

/// The low byte of words that were shifted down by whole bytes, from one shuffle.
std::optional<Value> Lanewise::shifted_byte(Value shifted) {
  const Node shift = code_[shifted];
  if (shift.mnemonic != kIdVpsrld || (shift.immediate != 8 && shift.immediate != 16))
    return std::nullopt;
  return shuffle_bytes(code_, shift.uses[0], [&](int byte) {
    return byte % 4 == 0 ? byte % kBlock + shift.immediate / 8 : -1;
  });
}

/// Makes one instruction of two: a masked comparison, or a vpternlog.
std::optional<Value> Lanewise::merge_logic(Opcode opcode, const Input& a, const Input& b) {
  for (const bool inner_is_b : {true, false}) {
    const Input& input = inner_is_b ? b : a;
    if (!can_merge(input)) continue;
    const Node inner = code_[input.value];
    const bool inverts = opcode == Opcode::and_not && inner_is_b;
    if ((opcode == Opcode::bit_and || inverts) && is_comparison(inner.mnemonic)) {
      const Value mask = value_of(inner_is_b ? a : b);
      return code_.repeat(inner).with(inner.immediate ^ (inverts ? kInverse : 0)).masked(mask);
    }
    const auto inner_index = logic_index(inner.mnemonic);
    if (!inner_index || inner.width != code_.width()) continue;
    // The first operand is overwritten, so it is the newest. Constants go last, to be in memory.
    const Value other = value_of(inner_is_b ? a : b);
    std::array leaves = {inner.uses[0], inner.uses[1], other};
    std::ranges::sort(leaves, std::greater<>(), [&](Value leaf) {
      return std::pair(code_[leaf].form != Form::constant, leaf);
    });
    const auto column = [&](Value leaf) {
      return leaf == leaves[0] ? 0xF0 : leaf == leaves[1] ? 0xCC : 0xAA;
    };
    int first = truth_table(*inner_index, column(inner.uses[0]), column(inner.uses[1]));
    int second = column(other);
    if (inner_is_b != (opcode == Opcode::and_not)) std::swap(first, second);
    return code_.vector(sized(kIdVpternlogd, kIdVpternlogq), {leaves[0], leaves[1], leaves[2]})
        .with(truth_table(logic_index(opcode), first, second) & 0xFF)
        .as(Form::tied);
  }
  return std::nullopt;
}

Value Lanewise::negate(const Input& mask) {
  if (const auto plain = negated(mask)) return *plain;
  if (can_merge(mask) && is_comparison(code_[mask.value].mnemonic)) {
    const Node comparison = code_[mask.value];
    return code_.repeat(comparison).with(comparison.immediate ^ kInverse);
  }
  if (code_.avx512())
    return code_.mask(sized(kIdKnotq, kIdKnotd, kIdKnotw, kIdKnotb), {value_of(mask)});
  return code_.vector(kIdVxorps, {value_of(mask), code_.splat(-1, 4)});
}

/// The mask that `mask` is the negation of, so that its user can do without that step.
std::optional<Value> Lanewise::negated(const Input& mask) const {
  if (mask.is_constant() || !code_.is_local(mask.value)) return std::nullopt;
  const Node node = code_[mask.value];
  const bool is_negation = code_.avx512()
                               ? node.mnemonic == sized(kIdKnotq, kIdKnotd, kIdKnotw, kIdKnotb)
                               : node.mnemonic == kIdVxorps && node.uses[1] == code_.splat(-1, 4);
  return is_negation ? std::optional(node.uses[0]) : std::nullopt;
}

Value Lanewise::compare(Opcode opcode, const Input& a, const Input& b) {
  if (!is_float(kind_) && !code_.avx512()) return compare_on_avx2(opcode, a, b);
  // Only the second operand can be in memory.
  Value x = value_of(a);
  Value y = value_of(b);
  const bool swapped = a.is_constant() || (code_[x].form == Form::load && !b.is_constant());
  if (swapped) std::swap(x, y);
  const Predicate& predicate = *std::ranges::find(kPredicates, opcode, &Predicate::opcode);
  if (is_float(kind_)) {
    const Mnemonic mnemonic = sized(kIdVcmpps, kIdVcmppd);
    return (code_.avx512() ? code_.mask(mnemonic, {x, y}) : code_.vector(mnemonic, {x, y}))
        .with(swapped ? predicate.floats_swapped : predicate.floats)
        .folding(1);
  }
  const Mnemonic mnemonic = opcode == Opcode::ult
                                ? sized(kIdVpcmpub, kIdVpcmpuw, kIdVpcmpud, kIdVpcmpuq)
                                : sized(kIdVpcmpb, kIdVpcmpw, kIdVpcmpd, kIdVpcmpq);
  return code_.mask(mnemonic, {x, y})
      .with(swapped ? predicate.integers_swapped : predicate.integers)
      .folding(1);
}

/// AVX2 compares integers only for equal and for signed greater.
Value Lanewise::compare_on_avx2(Opcode opcode, const Input& a, const Input& b) {
  Value x = opcode == Opcode::ult ? flip_sign(a) : value_of(a);
  Value y = opcode == Opcode::ult ? flip_sign(b) : value_of(b);
  const bool by_equality = opcode == Opcode::eq || opcode == Opcode::ne;
  if (opcode == Opcode::lt || opcode == Opcode::ult) std::swap(x, y);
  const Value mask =
      by_equality ? code_.vector(sized(kIdVpcmpeqb, kIdVpcmpeqw, kIdVpcmpeqd, kIdVpcmpeqq), {x, y})
                        .commuting()
                  : code_.vector(sized(kIdVpcmpgtb, kIdVpcmpgtw, kIdVpcmpgtd, kIdVpcmpgtq), {x, y});
  return opcode == Opcode::ne || opcode == Opcode::le ? negate({mask}) : mask;
}

Value Lanewise::flip_sign(const Input& input) {
  const std::int64_t sign = std::numeric_limits<std::int64_t>::min() >> (64 - 8 * size());
  if (input.is_constant()) return value_of({.bits = input.bits ^ sign});
  return bitwise(Opcode::bit_xor, input.value, value_of({.bits = sign}));
}

Value Lanewise::select(const Input& mask, const Input& a, const Input& b) {
  if (mask.is_constant()) return value_of(mask.bits != 0 ? a : b);
  if (const auto plain = negated(mask); plain && !(code_.avx512() && b.is(0))) {
    return select({*plain}, b, a);
  }
  if (code_.avx512() && !is_mask(kind_)) return select_on_avx512(mask.value, a, b);
  if (a.is(-1) && b.is(0)) return mask.value;
  if (b.is(0)) return bitwise(Opcode::bit_and, mask.value, value_of(a));
  if (a.is(0)) return bitwise(Opcode::and_not, value_of(b), mask.value);
  if (a.is(-1)) return bitwise(Opcode::bit_or, mask.value, value_of(b));
  if (code_.avx512()) {
    const Value chosen = bitwise(Opcode::bit_and, mask.value, value_of(a));
    return bitwise(Opcode::bit_or, chosen, bitwise(Opcode::and_not, value_of(b), mask.value));
  }
  // A blend looks at signs alone, so `x < 0` need not be computed for it.
  Value signs = mask.value;
  if (const Node& test = code_[signs];
      size() != 2 && test.mnemonic == sized(kIdVpcmpgtb, kIdNone, kIdVpcmpgtd, kIdVpcmpgtq) &&
      code_[test.uses[0]].is_zero && code_.is_local(signs)) {
    signs = test.uses[1];
  }
  return code_
      .vector(sized(kIdVpblendvb, kIdVpblendvb, kIdVblendvps, kIdVblendvpd),
              {value_of(b), value_of(a), signs})
      .folding(1);
}

Value Lanewise::select_on_avx512(Value mask, const Input& a, const Input& b) {
  if (can_merge(a)) {
    const Node made = code_[a.value];
    const bool maskable = std::ranges::any_of(
        kSimple, [&](const Simple& row) { return row.by_kind[column_of(kind_)] == made.mnemonic; });
    if (maskable && b.is(0)) return code_.repeat(made).zero_masked(mask);
    if (maskable && !b.is_constant()) {
      return code_.vector(made.mnemonic, {b.value, made.uses[0], made.uses[1]})
          .commuting(made.commutes)
          .masked(mask)
          .as(Form::tied);
    }
  }
  if (b.is(0)) return code_.vector(masked_move(size()), {value_of(a)}).zero_masked(mask);
  const Mnemonic blend = is_float(kind_)
                             ? sized(kIdVblendmps, kIdVblendmpd)
                             : sized(kIdVpblendmb, kIdVpblendmw, kIdVpblendmd, kIdVpblendmq);
  return code_.vector(blend, {value_of(b), value_of(a)}).masked(mask);
}

}  // namespace kiln::x86
