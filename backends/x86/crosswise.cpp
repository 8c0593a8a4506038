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

constexpr std::array<Conversion, 10> kConversions = {{
    {Kind::i32, Kind::f32, kIdVcvtdq2ps, kIdVcvtudq2ps},
    {Kind::f32, Kind::i32, kIdVcvttps2dq, kIdVcvttps2udq},
    {Kind::i64, Kind::f64, kIdVcvtqq2pd, kIdVcvtuqq2pd},
    {Kind::f64, Kind::i64, kIdVcvttpd2qq, kIdVcvttpd2uqq},
    {Kind::i32, Kind::f64, kIdVcvtdq2pd, kIdVcvtudq2pd},
    {Kind::f32, Kind::f64, kIdVcvtps2pd, kIdVcvtps2pd},
    {Kind::f32, Kind::i64, kIdVcvttps2qq, kIdVcvttps2uqq},
    {Kind::f64, Kind::f32, kIdVcvtpd2ps, kIdVcvtpd2ps},
    {Kind::f64, Kind::i32, kIdVcvttpd2dq, kIdVcvttpd2udq},
    {Kind::i64, Kind::f32, kIdVcvtqq2ps, kIdVcvtuqq2ps},
}};

/// The low 32 bits of every 64-bit lane.
Value low_words(CodeBuilder& code, std::span<const Value> value) {
  if (code.avx512()) {
    Elements map;
    for (int lane = 0; lane < code.width() / 4; ++lane) map.push_back(std::int64_t{2} * lane);
    return permute(code, value, map, 4);
  }
  const Value pairs = code.vector(kIdVshufps, {value[0], value[1]}).with(picks(0, 2, 0, 2));
  return code.vector(kIdVpermpd, {pairs}).with(picks(0, 2, 1, 3));
}

/// Swaps neighbouring groups of `distance` bytes.
Value exchange(CodeBuilder& code, Value value, int distance) {
  if (distance < 4)
    return shuffle_bytes(code, value, [&](int at) { return at % kBlock ^ distance; });
  const bool outer = distance == 2 * kBlock || distance == kBlock / 2;
  const int pattern = outer ? picks(2, 3, 0, 1) : picks(1, 0, 3, 2);
  if (distance < kBlock) return code.vector(kIdVshufps, {value, value}).with(pattern);
  if (code.avx512()) return code.vector(kIdVshuff32x4, {value, value}).with(pattern);
  return code.vector(kIdVperm2f128, {value, value}).with(1);
}

Value spread_first(CodeBuilder& code, Kind kind, Value value) {
  return code.vector(broadcast_move(size_of(kind)), {{value, kBlock}}).unfolded();
}

/// One mask register of two or four.
Value join_masks(CodeBuilder& code, int size, std::span<const Value> masks) {
  if (masks.size() == 1) return masks[0];
  const std::size_t half = masks.size() / 2;
  const Value low = join_masks(code, size, masks.first(half));
  const Value high = join_masks(code, size, masks.last(half));
  const int joined = size / static_cast<int>(masks.size());
  return code.mask(by_size(joined, kIdKunpckdq, kIdKunpckwd, kIdKunpckbw, kIdNone), {high, low});
}

/// Between two integers, or two masks.
Value resize(CodeBuilder& code, Opcode opcode, Kind from, Kind to, std::span<const Value> values) {
  // The upper bits of a mask register are ignored.
  if (is_mask(from) && code.avx512()) return join_masks(code, size_of(from), values);
  if (size_of(to) > size_of(from)) {
    const auto family =
        opcode == Opcode::uconvert ? ir::Family::unsigned_integer : ir::Family::signed_integer;
    return widen(code, {ir::integer_type(family, size_of(from)), size_of(to)}, values[0],
                 code.width());
  }
  if (is_wide(from)) return low_words(code, values);
  const Excess excess = opcode == Opcode::usaturate                   ? Excess::saturates_unsigned
                        : opcode == Opcode::saturate || is_mask(from) ? Excess::saturates
                                                                      : Excess::wraps;
  return pack(code, values, size_of(from), excess);
}

}  // namespace

Value convert(CodeBuilder& code, Opcode opcode, Kind from, Kind to, std::span<const Value> values) {
  if (!is_float(from) && !is_float(to)) return resize(code, opcode, from, to, values);
  const bool is_unsigned = opcode == Opcode::uconvert;
  if (from == Kind::f32 && to == Kind::i32 && !is_unsigned) {
    // Kernels run with rounding to nearest.
    if (const auto unrounded = before_rounding(code, values[0]))
      return code.vector(kIdVcvtps2dq, {*unrounded});
  }
  const auto* row = std::ranges::find_if(
      kConversions, [&](const Conversion& known) { return known.from == from && known.to == to; });
  ir::ensure(row != kConversions.end(), "x86 has no such conversion");
  const Mnemonic mnemonic = is_unsigned ? row->if_unsigned : row->if_signed;
  const int whole = code.width();
  const int half = whole / 2;
  if (is_wide(from) == is_wide(to)) return code.vector(mnemonic, {values[0]});
  if (is_wide(to)) return code.vector(mnemonic, {{part(code, values[0], 0, half), half}});
  const Value low = code.vector(mnemonic, half, {{values[0], whole}});
  return join(code, low,
              values[1] == values[0] ? low : code.vector(mnemonic, half, {{values[1], whole}}));
}

Value upper(CodeBuilder& code, Kind kind, Value value, int first) {
  if (is_mask(kind) && code.avx512()) return code.mask(kIdKshiftrq, {value}).with(first);
  const int offset = first * size_of(kind);
  if (offset >= kBlock) return part(code, value, offset, offset);
  return code.vector(kIdVpsrldq, kBlock, {value}).with(offset).unfolded();
}

Value fold(CodeBuilder& code, Opcode combiner, Kind kind, Value value, int lanes) {
  const int size = size_of(kind);
  const bool via_integers = is_mask(kind) && code.avx512();
  if (via_integers) value = Lanewise(code, kind).apply(Opcode::bitcast, {value});
  Lanewise lanewise(code, via_integers ? integer_for(kind) : kind);
  for (int distance = lanes * size / 2; distance >= size; distance /= 2) {
    value = lanewise.apply(combiner, {value}, {exchange(code, value, distance)});
  }
  if (via_integers)
    return code.mask(by_size(size, kIdVpmovb2m, kIdVpmovw2m, kIdVpmovd2m, kIdVpmovq2m), {value});
  // Partners meet in opposite orders, which matters to the minimum of NaN or of two zeros.
  const bool lanes_may_differ =
      is_float(kind) && (combiner == Opcode::min || combiner == Opcode::max);
  return lanes_may_differ ? spread_first(code, kind, value) : value;
}

Value splat_scalar(CodeBuilder& code, Kind kind, Value scalar) {
  const Source source{scalar, is_wide(kind) ? 8 : 4};
  if (code.avx512()) {
    const Mnemonic spread =
        by_size(size_of(kind), kIdVpbroadcastb, kIdVpbroadcastw, kIdVpbroadcastd, kIdVpbroadcastq);
    return code.vector(spread, {source}).unfolded();
  }
  return spread_first(
      code, kind, code.vector(is_wide(kind) ? kIdVmovq : kIdVmovd, kBlock, {source}).unfolded());
}

Value first_lane(CodeBuilder& code, Kind kind, Value vector) {
  if (is_wide(kind)) return code.general(kIdVmovq, {{vector, kBlock}});
  return code.general(kIdMovsxd, {{code.general(kIdVmovd, {{vector, kBlock}}, 4), 4}});
}

Value lane_data(CodeBuilder& code, Kind kind, std::span<const std::int64_t> lanes) {
  if (is_mask(kind) && code.avx512()) {
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < lanes.size(); ++at) bits |= std::uint64_t{lanes[at] != 0} << at;
    return code.mask_bits(bits);
  }
  Elements numbers(code.width() / size_of(kind));
  std::ranges::copy(lanes, numbers.begin());
  return code.elements(numbers, size_of(kind));
}

void test_any(CodeBuilder& code, Kind kind, Value mask) {
  const int size = size_of(kind);
  if (!code.avx512()) {
    code.effect(size < 4 ? kIdVptest : kIdVtestps, {mask, mask});
    return;
  }
  const Node made = code[mask];
  const bool is_union =
      made.mnemonic == by_size(size, kIdKorq, kIdKord, kIdKorw, kIdKorb) && code.is_local(mask);
  code.effect(by_size(size, kIdKortestq, kIdKortestd, kIdKortestw, kIdKortestb),
              {is_union ? made.uses[0] : mask, is_union ? made.uses[1] : mask});
}

}  // namespace kiln::x86
