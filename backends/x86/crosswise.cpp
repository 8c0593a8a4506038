#include "backends/x86/crosswise.hpp"

#include <algorithm>

#include "backends/x86/fragments.hpp"
#include "backends/x86/lanewise.hpp"

namespace kiln::x86 {
namespace {

using ir::Kind;
using ir::Opcode;

struct Conversion {
  Kind from, to;
  Mnemonic if_signed, if_unsigned;
};

constexpr std::array<Conversion, 12> kConversions = {{
    {Kind::i32, Kind::f32, kIdVcvtdq2ps, kIdVcvtudq2ps},
    {Kind::f32, Kind::i32, kIdVcvttps2dq, kIdVcvttps2udq},
    {Kind::i64, Kind::f64, kIdVcvtqq2pd, kIdVcvtuqq2pd},
    {Kind::f64, Kind::i64, kIdVcvttpd2qq, kIdVcvttpd2uqq},
    {Kind::i32, Kind::i64, kIdVpmovsxdq, kIdVpmovzxdq},
    {Kind::m32, Kind::m64, kIdVpmovsxdq, kIdVpmovsxdq},
    {Kind::i32, Kind::f64, kIdVcvtdq2pd, kIdVcvtudq2pd},
    {Kind::f32, Kind::f64, kIdVcvtps2pd, kIdVcvtps2pd},
    {Kind::f32, Kind::i64, kIdVcvttps2qq, kIdVcvttps2uqq},
    {Kind::f64, Kind::f32, kIdVcvtpd2ps, kIdVcvtpd2ps},
    {Kind::f64, Kind::i32, kIdVcvttpd2dq, kIdVcvttpd2udq},
    {Kind::i64, Kind::f32, kIdVcvtqq2ps, kIdVcvtuqq2ps},
}};

/// The low 32 bits of every 64-bit lane.
Value low_words(CodeBuilder& code, const Halves& value) {
  if (code.avx512()) {
    Elements map;
    for (int lane = 0; lane < code.lanes(); ++lane) map.push_back(std::int64_t{2} * lane);
    return permute(code, value, map, 4);
  }
  const Value pairs = code.vector(kIdVshufps, {value[0], value[1]}).with(picks(0, 2, 0, 2));
  return code.vector(kIdVpermpd, {pairs}).with(picks(0, 2, 1, 3));
}

/// Swaps neighbouring groups of `distance` bytes.
Value exchange(CodeBuilder& code, Value value, int distance) {
  const bool outer = distance == 2 * kBlock || distance == kBlock / 2;
  const int pattern = outer ? picks(2, 3, 0, 1) : picks(1, 0, 3, 2);
  if (distance < kBlock) return code.vector(kIdVshufps, {value, value}).with(pattern);
  if (code.avx512()) return code.vector(kIdVshuff32x4, {value, value}).with(pattern);
  return code.vector(kIdVperm2f128, {value, value}).with(1);
}

Value spread_first(CodeBuilder& code, Kind kind, Value value) {
  return code.vector(is_wide(kind) ? kIdVbroadcastsd : kIdVbroadcastss, {{value, kBlock}})
      .unfolded();
}

}  // namespace

Halves convert(CodeBuilder& code, Kind from, Kind to, bool is_unsigned, const Halves& value,
               bool uniform) {
  if (is_mask(from) && code.avx512()) {
    // The upper bits of the mask for half a vector are ignored.
    if (to == Kind::m32) return {code.mask(kIdKunpckbw, {value[1], value[0]}), kNone};
    return {value[0], uniform ? value[0] : code.mask(kIdKshiftrw, {value[0]}).with(8)};
  }
  if (to == Kind::m32 || (from == Kind::i64 && to == Kind::i32)) {
    return {low_words(code, value), kNone};
  }
  const auto* row = std::ranges::find_if(
      kConversions, [&](const Conversion& known) { return known.from == from && known.to == to; });
  ir::ensure(row != kConversions.end(), "x86 has no such conversion");
  const Mnemonic mnemonic = is_unsigned ? row->if_unsigned : row->if_signed;
  const int whole = code.width();
  const int half = whole / 2;
  const auto one = [&](int which) -> Value {
    if (is_wide(from) == is_wide(to)) return code.vector(mnemonic, {value[which]});
    if (is_wide(from)) return code.vector(mnemonic, half, {{value[which], whole}});
    return code.vector(mnemonic, {{part(code, value[0], which * half, half), half}});
  };
  const Value low = one(0);
  const Value high = uniform || (!is_wide(from) && !is_wide(to)) ? low : one(1);
  return is_wide(from) && !is_wide(to) ? Halves{join(code, low, high), kNone} : Halves{low, high};
}

Value fold(CodeBuilder& code, Opcode combiner, Kind kind, const Halves& value) {
  Value total =
      is_wide(kind) ? Lanewise(code, kind).apply(combiner, {value[0]}, {value[1]}) : value[0];
  const bool via_integers = is_mask(kind) && code.avx512();
  if (via_integers) total = Lanewise(code, kind).apply(Opcode::bitcast, {total});
  Lanewise lanewise(code, via_integers ? integer_for(kind) : kind);
  for (int distance = code.width() / 2; distance >= (is_wide(kind) ? 8 : 4); distance /= 2) {
    total = lanewise.apply(combiner, {total}, {exchange(code, total, distance)});
  }
  if (via_integers) return code.mask(is_wide(kind) ? kIdVpmovq2m : kIdVpmovd2m, {total});
  // Partners meet in opposite orders, which matters to the minimum of NaN or of two zeros.
  const bool lanes_may_differ =
      is_float(kind) && (combiner == Opcode::min || combiner == Opcode::max);
  return lanes_may_differ ? spread_first(code, kind, total) : total;
}

Value splat_scalar(CodeBuilder& code, Kind kind, Value scalar) {
  const Source source{scalar, is_wide(kind) ? 8 : 4};
  if (code.avx512()) {
    return code.vector(is_wide(kind) ? kIdVpbroadcastq : kIdVpbroadcastd, {source}).unfolded();
  }
  return spread_first(
      code, kind, code.vector(is_wide(kind) ? kIdVmovq : kIdVmovd, kBlock, {source}).unfolded());
}

Value first_lane(CodeBuilder& code, Kind kind, Value vector) {
  if (is_wide(kind)) return code.general(kIdVmovq, {{vector, kBlock}});
  return code.general(kIdMovsxd, {{code.general(kIdVmovd, {{vector, kBlock}}, 4), 4}});
}

Halves lane_data(CodeBuilder& code, Kind kind, std::span<const std::int64_t> lanes) {
  const std::size_t count = is_wide(kind) ? lanes.size() / 2 : lanes.size();
  Halves value{kNone, kNone};
  for (std::size_t first = 0; first < lanes.size(); first += count) {
    const auto numbers = lanes.subspan(first, count);
    std::uint32_t bits = 0;
    for (std::size_t at = 0; at < count; ++at) bits |= (numbers[at] != 0 ? 1U : 0U) << at;
    value[first / count] =
        is_mask(kind) && code.avx512()
            ? code.mask_bits(bits)
            : code.elements(Elements(numbers.begin(), numbers.end()), is_wide(kind) ? 8 : 4);
  }
  return value;
}

void test_any(CodeBuilder& code, Kind kind, const Halves& mask) {
  Value a = mask[0];
  Value b = is_wide(kind) ? mask[1] : a;
  if (code.avx512()) {
    if (a == b && code[a].mnemonic == kIdKorw && code.is_local(a) && !is_wide(kind)) {
      b = code[a].uses[1];
      a = code[a].uses[0];
    }
    code.effect(is_wide(kind) ? kIdKortestb : kIdKortestw, {a, b});
  } else {
    if (a != b) a = code.vector(kIdVorps, {a, b});
    code.effect(kIdVtestps, {a, a});
  }
}

}  // namespace kiln::x86
