#include "backends/x86/fragments.hpp"

#include <algorithm>
#include <bit>

namespace kiln::x86 {
namespace {

using ir::Type;

constexpr int kRoundToNearest = 0;

bool is_power_of_two(int number) { return std::has_single_bit(static_cast<unsigned>(number)); }
int power_within(int number) { return static_cast<int>(std::bit_floor<unsigned>(number)); }
int register_for(int size) {
  return std::max(kBlock, static_cast<int>(std::bit_ceil<unsigned>(size)));
}

/// Whether two moves that overlap, and a shuffle, beat one move for each bit of the size.
bool takes_many_fragments(int size) { return std::popcount(static_cast<unsigned>(size)) > 2; }

/// The largest unit that AVX-512 can move `size` bytes in, and the mask for that many.
std::pair<Mnemonic, Value> masked_move_of(CodeBuilder& code, int size) {
  const int unit = std::min(size & -size, 4);
  return {masked_move(unit), code.mask_bits((std::uint64_t{1} << (size / unit)) - 1)};
}

Value extend(CodeBuilder& code, Packing packing, const Source& packed, int width) {
  if (packing.element == Type::f16) return code.vector(kIdVcvtph2ps, width, {packed});
  const auto to_lanes = [&](Mnemonic bw, Mnemonic bd, Mnemonic bq, Mnemonic wd, Mnemonic wq,
                            Mnemonic dq) {
    if (packing.size() == 1) return by_size(packing.lane, kIdNone, bw, bd, bq);
    return packing.size() == 4 ? dq : packing.lane == 4 ? wd : wq;
  };
  const Mnemonic mnemonic = is_signed(packing.element)
                                ? to_lanes(kIdVpmovsxbw, kIdVpmovsxbd, kIdVpmovsxbq, kIdVpmovsxwd,
                                           kIdVpmovsxwq, kIdVpmovsxdq)
                                : to_lanes(kIdVpmovzxbw, kIdVpmovzxbd, kIdVpmovzxbq, kIdVpmovzxwd,
                                           kIdVpmovzxwq, kIdVpmovzxdq);
  const Value lanes = code.vector(mnemonic, width, {packed});
  if (packing.element != Type::bf16) return lanes;
  return code.vector(kIdVpslld, width, {lanes}).with(16).unfolded();
}

/// The nearest bf16, in the low half of each lane. A NaN becomes all ones, which is still NaN.
Value round_to_bf16(CodeBuilder& code, Value x) {
  const Value upper = code.vector(kIdVpsrld, {x}).with(16).unfolded();
  const Value odd = code.vector(code.avx512() ? kIdVpandd : kIdVpand, {upper, code.splat(1, 4)});
  const Value biased = code.vector(kIdVpaddd, {x, code.splat(0x7FFF, 4)});
  constexpr int kUnordered = 3;
  Value sum = code.vector(kIdVpaddd, {biased, odd});
  if (code.avx512()) {
    const Value nan = code.mask(kIdVcmpps, {x, x}).with(kUnordered);
    sum = code.vector(kIdVpblendmd, {sum, code.splat(-1, 4)}).masked(nan);
  } else {
    sum = code.vector(kIdVpor, {sum, code.vector(kIdVcmpps, {x, x}).with(kUnordered)});
  }
  return code.vector(kIdVpsrld, {sum}).with(16).unfolded();
}

/// Moves the low bytes of each lane to the front of its block, on AVX2.
Value to_fronts(CodeBuilder& code, Value lanes, Packing packing) {
  return shuffle_bytes(code, lanes, [&](int byte) {
    return (byte / packing.size() * packing.lane + byte % packing.size()) % kBlock;
  });
}

/// Packing works within blocks, and so leaves each with a share of every one of `sources`.
Value sort_shares(CodeBuilder& code, Value packed, int sources) {
  if (sources == 2 && !code.avx512())
    return code.vector(kIdVpermq, {packed}).with(picks(0, 2, 1, 3));
  Elements map;
  for (int source = 0; source < sources; ++source) {
    for (int block = 0; block < code.width() / kBlock; ++block)
      map.push_back(block * sources + source);
  }
  return code.vector(sources == 2 ? kIdVpermq : kIdVpermd,
                     {code.elements(map, kBlock / sources), packed});
}

Value pack_several(CodeBuilder& code, Packing packing, std::span<const Value> vectors) {
  if (packing.element == Type::bf16) {
    const std::array rounded = {round_to_bf16(code, vectors[0]), round_to_bf16(code, vectors[1])};
    return pack(code, rounded, 4, Excess::saturates_unsigned);
  }
  if (std::ssize(vectors) * packing.size() == packing.lane)
    return pack(code, vectors, packing.lane, Excess::wraps);
  const Value first = to_fronts(code, vectors[0], packing);
  return sort_shares(code,
                     code.vector(kIdVpunpckldq, {first, to_fronts(code, vectors[1], packing)}), 4);
}

}  // namespace

Mnemonic masked_move(int element_size) {
  return by_size(element_size, kIdVmovdqu8, kIdVmovdqu16, kIdVmovups, kIdVmovupd);
}

Mnemonic broadcast_move(int element_size) {
  return by_size(element_size, kIdVpbroadcastb, kIdVpbroadcastw, kIdVbroadcastss, kIdVbroadcastsd);
}

Value part(CodeBuilder& code, Value value, int offset, int size) {
  // Memory that has not changed is cheaper to read again than to shuffle.
  if (Node load = code[value];
      load.form == Form::load && load.mnemonic == kIdVmovups && load.rereadable &&
      code.is_fresh(value) && offset + size <= load.width &&
      std::in_range<std::int32_t>(std::int64_t{load.displacement} + offset)) {
    load.displacement += offset;
    load.width = load.widths[0] = static_cast<std::uint8_t>(size);
    return code.repeat(load);
  }
  if (offset == 0) return value;
  const Mnemonic extract = !code.avx512()   ? kIdVextractf128
                           : size == kBlock ? kIdVextractf32x4
                                            : kIdVextractf64x4;
  return code.vector(extract, size, {{value, code.width()}}).with(offset / size).unfolded();
}

Value insert(CodeBuilder& code, Value into, const Source& fragment, int offset, int width) {
  const Mnemonic mnemonic = !code.avx512()             ? kIdVinsertf128
                            : fragment.width == kBlock ? kIdVinsertf32x4
                                                       : kIdVinsertf64x4;
  return code.vector(mnemonic, width, {into, fragment}).with(offset / fragment.width);
}

Value join(CodeBuilder& code, Value low, Value high) {
  const int half = code.width() / 2;
  return insert(code, low, {high, half}, half, code.width());
}

Value permute(CodeBuilder& code, std::span<const Value> sources, const Elements& map, int size) {
  if (sources.size() == 1) {
    return code.vector(size == 4 ? kIdVpermps : kIdVpermpd, {code.elements(map, size), sources[0]});
  }
  // Each step takes what one more source has, and keeps the rest where it is.
  const auto count = std::ssize(map);
  Value result = sources[0];
  for (std::int64_t step = 1; step < std::ssize(sources); ++step) {
    Elements indices;
    for (std::int64_t at = 0; at < count; ++at) {
      const std::int64_t kept = step == 1 ? map[at] % count : at;
      indices.push_back(map[at] / count == step ? count + map[at] % count : kept);
    }
    result = code.vector(size == 4 ? kIdVpermt2ps : kIdVpermt2pd,
                         {result, code.elements(indices, size), sources[step]})
                 .as(Form::tied);
  }
  return result;
}

Value load_element(CodeBuilder& code, Value block, const Address& address, int size, int at) {
  const Source memory{address, size};
  if (block == kNone) {
    if (size >= 4) return code.vector(size == 4 ? kIdVmovss : kIdVmovsd, kBlock, {memory});
    block = code.splat(0, 4);
  }
  if (size == 8) return code.vector(kIdVmovhps, kBlock, {block, memory});
  if (size == 4) return code.vector(kIdVinsertps, kBlock, {block, memory}).with(at << 4);
  return code.vector(size == 2 ? kIdVpinsrw : kIdVpinsrb, kBlock, {block, memory}).with(at);
}

Value load_bytes(CodeBuilder& code, const Address& address, int size) {
  if (size == register_for(size)) {
    return code.vector(kIdVmovups, size, {{address, size}}).as(Form::load);
  }
  if (code.avx512() && size != 4 && size != 8) {
    const auto [move, mask] = masked_move_of(code, size);
    return code.vector(move, register_for(size), {{address, register_for(size)}}).zero_masked(mask);
  }
  const int first = power_within(size);
  if (takes_many_fragments(size)) {
    // A second load ends with the last byte, and a shuffle drops what the two share.
    const Address last = code.offset(address, size - first);
    const Value low = load_bytes(code, address, first);
    const Value both = first == kBlock ? insert(code, low, {last, kBlock}, kBlock, code.width())
                                       : load_element(code, low, last, first, 1);
    Elements picked(register_for(size), -1);
    for (int byte = 0; byte < size; ++byte)
      picked[byte] = (byte < first ? byte : byte + 2 * first - size) % kBlock;
    return code.vector(kIdVpshufb, register_for(size), {both, code.elements(picked, 1)});
  }
  if (size > kBlock) {
    const Value low = load_bytes(code, address, kBlock);
    const Value high = load_bytes(code, code.offset(address, kBlock), size - kBlock);
    return join(code, low, high);
  }
  Value block = kNone;
  for (int done = 0; done < size;) {
    const int fragment = power_within(size - done);
    block = load_element(code, block, code.offset(address, done), fragment, done / fragment);
    done += fragment;
  }
  return block;
}

void Slicer::store(const Address& address, int from, int size) {
  if (from == 0 && size >= kBlock && is_power_of_two(size)) {
    code_->store(kIdVmovups, {{address, size}, {blocks_[0], size}});
  } else if (from == 0 && code_->avx512() && !is_power_of_two(size)) {
    const auto [move, mask] = masked_move_of(*code_, size);
    const int width = register_for(size);
    code_->store(move, {{address, width}, {blocks_[0], width}}).masked(mask);
  } else if (from == 0 && takes_many_fragments(size)) {
    const int first = power_within(size);
    store(address, 0, first);
    const Source high{first == kBlock ? part(*code_, blocks_[0], kBlock, kBlock) : blocks_[0],
                      kBlock};
    const Value last = code_->vector(kIdVpalignr, kBlock, {high, blocks_[0]}).with(size - first);
    Slicer(*code_, last).store(code_->offset(address, size - first), 0, first);
  } else {
    for (int done = 0; done < size;) {
      const int aligned = (from + done) | kBlock;
      const int fragment = std::min(power_within(size - done), aligned & -aligned);
      store_fragment(code_->offset(address, done), from + done, fragment);
      done += fragment;
    }
  }
}

void Slicer::store_fragment(const Address& address, int from, int size) {
  CodeBuilder& code = *code_;
  const Source memory{address, size};
  if (size == kBlock && from != 0) {
    code.store(code.avx512() ? kIdVextractf32x4 : kIdVextractf128, {memory, blocks_[0]})
        .with(from / kBlock);
    return;
  }
  Value& block = blocks_[from / kBlock];
  if (block == kNone) block = part(code, blocks_[0], from / kBlock * kBlock, kBlock);
  const Source source{block, kBlock};
  const int at = from % kBlock / size;
  if (size == kBlock) {
    code.store(kIdVmovups, {memory, source});
  } else if (size == 8) {
    code.store(at == 0 ? kIdVmovlps : kIdVmovhps, {memory, source});
  } else if (size == 4 && at == 0) {
    code.store(kIdVmovss, {memory, source});
  } else {
    const Mnemonic extract = size == 4 ? kIdVextractps : size == 2 ? kIdVpextrw : kIdVpextrb;
    code.store(extract, {memory, source}).with(at);
  }
}

Value widen(CodeBuilder& code, Packing packing, Value packed, int width) {
  if (!packing.widens()) return packed;
  return extend(code, packing, {packed, width / packing.lane * packing.size()}, width);
}

Value load_widened(CodeBuilder& code, Packing packing, const Address& address, int count,
                   int width) {
  const int size = count * packing.size();
  if (packing.element == Type::bf16 && !code.avx512() && size == kBlock) {
    // Broadcasting is free in a load, so one shuffle replaces an extension and a shift.
    Elements upper_halves;
    for (std::int64_t lane = 0; lane < count; ++lane)
      upper_halves.push_back(0x0100FFFF + lane * 0x02020000);
    return code.vector(kIdVpshufb, {code.vector(kIdVbroadcastf128, {{address, size}}),
                                    code.elements(upper_halves, 4)});
  }
  if (packing.widens() && count == width / packing.lane) {
    return extend(code, packing, {address, size}, width);
  }
  const Value packed = load_bytes(code, address, size);
  // An integer may be an index that gets checked, and must then not change before it is used.
  if (is_float(packing.element) && code[packed].form == Form::load) code.allow_rereading(packed);
  return widen(code, packing, packed, width);
}

Value pack(CodeBuilder& code, std::span<const Value> vectors, int lane, Excess excess) {
  const auto count = static_cast<int>(vectors.size());
  const auto source = [&](int at) -> Value {
    if (excess != Excess::wraps) return vectors[at];
    const Value low_bits = code.splat((1 << 8 * lane / count) - 1, lane);
    return code.vector(code.avx512() ? kIdVpandd : kIdVpand, {vectors[at], low_bits}).commuting();
  };
  const auto pair = [&](Mnemonic mnemonic, int at) -> Value {
    const Value first = source(at);
    return code.vector(mnemonic, {first, source(at + 1)});
  };
  const bool is_signed = excess == Excess::saturates;
  const Mnemonic to_bytes = is_signed ? kIdVpacksswb : kIdVpackuswb;
  const Mnemonic to_words = is_signed ? kIdVpackssdw : kIdVpackusdw;
  if (count == 2) return sort_shares(code, pair(lane == 2 ? to_bytes : to_words, 0), 2);
  const Value low = pair(kIdVpackssdw, 0);
  return sort_shares(code, code.vector(to_bytes, {low, pair(kIdVpackssdw, 2)}), 4);
}

Value narrow(CodeBuilder& code, Packing packing, std::span<const Value> vectors) {
  if (!packing.widens()) return vectors[0];
  if (vectors.size() > 1) return pack_several(code, packing, vectors);
  const int packed = code.width() / packing.lane * packing.size();
  if (packing.element == Type::f16) {
    return code.vector(kIdVcvtps2ph, packed, {{vectors[0], code.width()}})
        .with(kRoundToNearest)
        .unfolded();
  }
  const Value lanes = packing.element == Type::bf16 ? round_to_bf16(code, vectors[0]) : vectors[0];
  if (code.avx512()) {
    const Mnemonic move = packing.lane == 2     ? kIdVpmovwb
                          : packing.size() == 2 ? kIdVpmovdw
                                                : kIdVpmovdb;
    return code.vector(move, packed, {{lanes, code.width()}}).unfolded();
  }
  const Value fronts = to_fronts(code, lanes, packing);
  return code.vector(packed == kBlock ? kIdVpunpcklqdq : kIdVpunpckldq, kBlock,
                     {fronts, part(code, fronts, kBlock, kBlock)});
}

}  // namespace kiln::x86
