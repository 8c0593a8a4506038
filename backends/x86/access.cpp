#include "backends/x86/access.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <optional>
#include <utility>

#include "backends/x86/channels.hpp"

namespace kiln::x86 {
namespace {

using ir::Type;

constexpr int kWord = 8;  ///< The bytes of a general register.
constexpr int kBufferBytes = -kLaneBuffer;
constexpr Address kBuffer{.base = kScratch, .displacement = kLaneBuffer};

/// The addresses of successive lanes at a run-time stride, with one addition for every two.
class Strider {
 public:
  Strider(CodeBuilder& code, const Span& span)
      : code_(code), pointer_(code.pointer(span.address)), stride_(span.stride.value) {}

  Address operator()(int lane) {
    if (lane % 2 != 0) return {.base = pointer_, .index = stride_};
    if (lane > 0) pointer_ = code_.pointer({.base = pointer_, .index = stride_, .scale = 2});
    return {.base = pointer_};
  }

 private:
  CodeBuilder& code_;
  Value pointer_;
  Value stride_;
};

/// Puts element `map[e]` of one vector at `e`. The elements have 32 or 64 bits.
Value rearrange(CodeBuilder& code, Value value, const Elements& map, int size) {
  if (std::ranges::is_sorted(map)) return value;
  if (code.avx512() || size == 4) return permute(code, {&value, 1}, map, size);
  const auto at = [&](int lane) { return static_cast<int>(map[lane]); };
  return code.vector(kIdVpermpd, {value}).with(picks(at(0), at(1), at(2), at(3)));
}

/// Narrow lanes are reversed within each word first.
Value reverse(CodeBuilder& code, Value value, int lane) {
  const int unit = std::max(lane, 4);
  if (lane < unit) {
    value = shuffle_bytes(code, value, [&](int byte) { return byte % kBlock ^ (unit - lane); });
  }
  Elements map;
  for (int at = code.width() / unit; at-- > 0;) map.push_back(at);
  return rearrange(code, value, map, unit);
}

}  // namespace

Value Access::value_of(const Amount& amount) {
  return amount.is_known() ? code_.integer(amount.number) : amount.value;
}

Value Access::load(const Span& span) {
  if (span.stride.is(0)) return broadcast(span.packing, span.address);
  if (!span.count.is_known()) return load_counted(span);
  const auto count = static_cast<int>(span.count.number);
  if (span.stride.is_known())
    return load_strided(span.packing, span.address, span.stride.number, count);
  Strider strider(code_, span);
  return load_one_by_one(span.packing, count, std::ref(strider));
}

Value Access::broadcast(Packing packing, const Address& address) {
  const int size = packing.size();
  Draft value = code_.vector(broadcast_move(size), packed_width(packing), {{address, size}});
  if (size < 4 || packing.widens()) return widen(code_, packing, value, code_.width());
  if (is_float(packing.element)) code_.allow_rereading(value);
  return value.as(Form::load);
}

Value Access::load_table(Packing packing, const Address& address, int count) {
  if (packing.lane > 1) return load_widened(code_, packing, address, count, code_.width());
  if (count == kBlock) {
    return code_.vector(code_.avx512() ? kIdVbroadcastf32x4 : kIdVbroadcastf128,
                        {{address, kBlock}});
  }
  const Value block = load_bytes(code_, address, count);
  if (!code_.avx512()) return join(code_, block, block);
  return code_.vector(kIdVshuff32x4, {block, block}).with(0);
}

Value Access::load_strided(Packing packing, const Address& address, std::int64_t stride,
                           int count) {
  const int size = packing.size();
  if (stride == size || count == 1)
    return load_widened(code_, packing, address, count, code_.width());
  if (count == lanes_of(packing)) {
    const std::int64_t step = std::abs(stride) / size;
    const bool blends_collide = !code_.avx512() && size == 8 && step == 3;
    if (size >= 4 && !packing.widens() && stride % size == 0 && step <= 4 && !blends_collide) {
      return load_shuffled(size, address, stride);
    }
    if (const Tile tile{packing, address, stride}; can_load_channels(code_, tile, 1)) {
      Value column = kNone;
      load_channels(code_, tile, {&column, 1});
      return column;
    }
  }
  const int per_block = kBlock / size;
  const int width = count * size > 2 * kBlock ? 4 * kBlock : 2 * kBlock;
  Value packed = kNone;
  for (int first = 0; first < count; first += per_block) {
    const Value block = load_block(size, code_.offset(address, first * stride), stride,
                                   std::min(per_block, count - first));
    packed = first == 0 ? block : insert(code_, packed, {block, kBlock}, first * size, width);
  }
  return widen(code_, packing, packed, code_.width());
}

/// A whole register of 32- or 64-bit elements that are up to four apart, from that many loads.
Value Access::load_shuffled(int size, const Address& address, std::int64_t stride) {
  const int lanes = code_.width() / size;
  const auto step = static_cast<int>(std::abs(stride) / size);
  const Address lowest = code_.offset(address, stride < 0 ? (lanes - 1) * stride : 0);
  // Loads that are one element short of a register apart end exactly at the last element. They also
  // hold the wanted elements in different lanes, so that blends can collect them.
  const int pitch = lanes - 1;
  ir::InlineVector<Value, 4> loads;
  for (int at = 0; at < step; ++at) {
    loads.push_back(load_bytes(code_, code_.offset(lowest, at * pitch * size), code_.width()));
  }
  Elements map;
  std::array<int, 4> blends{};
  for (int lane = 0; lane < lanes; ++lane) {
    const int element = (stride < 0 ? pitch - lane : lane) * step;
    const int load = std::min(element / pitch, step - 1);
    const int position = element - load * pitch;
    map.push_back(code_.avx512() ? load * lanes + position : position);
    blends[load] |= 1 << position;
  }
  if (code_.avx512()) return permute(code_, loads, map, size);
  Value blended = loads[0];
  for (int at = 1; at < step; ++at) {
    blended =
        code_.vector(size == 4 ? kIdVblendps : kIdVblendpd, {blended, loads[at]}).with(blends[at]);
  }
  return rearrange(code_, blended, map, size);
}

/// Packs up to a block of elements: a window of bytes at a time if they are dense, else singly.
Value Access::load_block(int size, const Address& address, std::int64_t stride, int count) {
  constexpr int kFewestWorthAWindow = 3;
  const std::int64_t distance = std::abs(stride);
  const auto per_window = static_cast<int>((kBlock - size) / distance + 1);
  Value block = kNone;
  if (std::min(per_window, count) < kFewestWorthAWindow) {
    for (int at = 0; at < count; ++at) {
      block = load_element(code_, block, code_.offset(address, at * stride), size, at);
    }
    return block;
  }
  const std::int64_t lowest = std::min<std::int64_t>(0, (count - 1) * stride);
  const std::int64_t extent = (count - 1) * distance + size;
  const auto window = static_cast<int>(std::min<std::int64_t>(kBlock, extent));
  for (int first = 0; first < count; first += per_window) {
    const int last = std::min(first + per_window, count) - 1;
    const std::int64_t start = std::min({first * stride, last * stride, lowest + extent - window});
    Elements picked(kBlock, -1);
    for (int byte = first * size; byte < (last + 1) * size; ++byte) {
      picked[byte] = byte / size * stride + byte % size - start;
    }
    const Value bytes = load_bytes(code_, code_.offset(address, start), window);
    const Value placed = code_.vector(kIdVpshufb, kBlock, {bytes, code_.elements(picked, 1)});
    block = first == 0 ? placed : code_.vector(kIdVorps, kBlock, {block, placed});
  }
  return block;
}

template <class AddressOf>
Value Access::load_one_by_one(Packing packing, int count, const AddressOf& address_of) {
  const int size = packing.size();
  Value packed = kNone;
  Value block = kNone;
  for (int lane = 0; lane < count; ++lane) {
    const int byte = lane * size;
    block = load_element(code_, block, address_of(lane), size, byte % kBlock / size);
    if ((byte + size) % kBlock != 0 && lane + 1 < count) continue;
    packed = packed == kNone
                 ? block
                 : insert(code_, packed, {block, kBlock}, byte & -kBlock, packed_width(packing));
    block = kNone;
  }
  return widen(code_, packing, packed, code_.width());
}

bool Access::has_masked_move(const Span& span) const {
  return span.stride.is(span.packing.size()) && (code_.avx512() || span.packing.size() >= 4);
}

Value Access::first_lanes(Value count, int size) {
  if (!tails_.empty() && !code_.is_local(tails_[0].mask)) tails_.clear();
  for (const Tail& tail : tails_) {
    if (tail.count == count && (tail.size == size || code_.avx512())) return tail.mask;
  }
  Value mask = kNone;
  if (code_.avx512()) {
    mask = code_.mask(kIdKmovq, {code_.general(kIdBzhi, {code_.integer(-1), count})});
  } else {
    const Value moved = code_.vector(kIdVmovd, kBlock, {{count, 4}}).unfolded();
    const Value counts = code_.vector(kIdVpbroadcastd, {{moved, kBlock}}).unfolded();
    Elements lanes;
    for (int byte = 0; byte < code_.width(); byte += 4) lanes.push_back(byte / size);
    mask = code_.vector(kIdVpcmpgtd, {counts, code_.elements(lanes, 4)});
  }
  tails_.push_back({count, size, mask});
  return mask;
}

/// Moves the elements between their places and a buffer, where they are packed: a word at a time
/// while they are contiguous, and else singly.
void Access::copy_lanes(const Span& span, bool into_buffer) {
  const int size = span.packing.size();
  const auto move = [&](const Address& place, Value lane, int bytes) {
    const Address packed{kBuffer.base, lane, size, kBuffer.displacement};
    const Value bits = code_.general(bytes < 4 ? kIdMovzx : kIdMov,
                                     {{into_buffer ? place : packed, bytes}}, std::max(bytes, 4));
    code_.store(kIdMov, {{into_buffer ? packed : place, bytes}, {bits, bytes}});
  };
  std::array carried = {code_.integer(0), code_.pointer(span.address)};
  if (span.stride.is(size) && lanes_of(span.packing) * size > kWord) {
    const Value whole =
        code_.general(kIdAnd, {span.count.value}).with(-kWord / size).as(Form::tied);
    const Value counter = code_.open_loop({carried.data(), 1}, whole) - 1;
    move({carried[1], counter, size}, counter, kWord);
    std::array next = {counter};
    code_.close(counter + 1, next, kWord / size);
    carried = {whole, code_.pointer({carried[1], whole, size})};
  }
  const Value loop = code_.open_loop(carried, span.count.value);
  move({.base = loop - 1}, loop - 2, size);
  carried = {loop - 2, code_.add(loop - 1, value_of(span.stride))};
  code_.close(loop, carried, 1);
}

Value Access::load_counted(const Span& span) {
  const int size = span.packing.size();
  const int width = packed_width(span.packing);
  if (!has_masked_move(span)) {
    // What an earlier copy left there could be taken for an index.
    code_.store(kIdVmovups, {{kBuffer, width}, {code_.splat(0, 4), width}});
    copy_lanes(span, true);
    return load_widened(code_, span.packing, kBuffer, lanes_of(span.packing), code_.width());
  }
  const Value mask = first_lanes(span.count.value, size);
  const Source memory{span.address, width};
  const Value packed = code_.avx512()
                           ? code_.vector(masked_move(size), width, {memory}).zero_masked(mask)
                           : code_.vector(kIdVmaskmovps, width, {mask, memory});
  return widen(code_, span.packing, packed, code_.width());
}

void Access::store_counted(const Span& span, Value value) {
  if (!has_masked_move(span)) {
    store_run(span.packing, kBuffer, {&value, 1}, false);
    copy_lanes(span, false);
    return;
  }
  const Value mask = first_lanes(span.count.value, span.packing.size());
  const Source memory{span.address, packed_width(span.packing)};
  const Source packed{narrow(code_, span.packing, value), memory.width};
  if (code_.avx512()) {
    code_.store(masked_move(span.packing.size()), {memory, packed}).masked(mask);
  } else {
    code_.store(kIdVmaskmovps, {memory, mask, packed});
  }
}

void Access::store(const Span& span, Value value) {
  if (!span.count.is_known()) return store_counted(span, value);
  const int size = span.packing.size();
  const auto count = static_cast<int>(span.count.number);
  if (span.stride.is_known())
    return store_strided(span.packing, span.address, span.stride.number, count, value);
  Strider strider(code_, span);
  Slicer slicer(code_, narrow(code_, span.packing, value));
  for (int at = 0; at < count; ++at) slicer.store(strider(at), at * size, size);
}

void Access::store_strided(Packing packing, const Address& address, std::int64_t stride, int count,
                           Value value) {
  const int size = packing.size();
  const bool reversed = stride == -size && count == lanes_of(packing);
  Slicer slicer(code_,
                narrow(code_, packing, reversed ? reverse(code_, value, packing.lane) : value));
  if (reversed || stride == size) {
    slicer.store(code_.offset(address, reversed ? (count - 1) * stride : 0), 0, count * size);
    return;
  }
  for (int at = 0; at < count; ++at) {
    slicer.store(code_.offset(address, at * stride), at * size, size);
  }
}

void Access::store_run(Packing packing, const Address& address, std::span<const Value> values,
                       bool streaming) {
  const int size = packing.size();
  const std::size_t filling =
      code_.avx512() || packing.element == Type::f16 ? 1 : packing.lane / size;
  ir::InlineVector<Chunk, kLongestRun> chunks;
  while (!values.empty()) {
    const std::size_t count = std::min(filling, std::bit_floor(values.size()));
    chunks.push_back({narrow(code_, packing, values.first(count)),
                      static_cast<int>(count) * lanes_of(packing) * size});
    values = values.subspan(count);
  }
  if (streaming && chunks.back().size >= kBlock) return stream(address, chunks);
  int offset = 0;
  for (const Chunk& chunk : chunks) {
    Slicer(code_, chunk.value).store(code_.offset(address, offset), 0, chunk.size);
    offset += chunk.size;
  }
}

/// A store that bypasses the cache must be aligned, and allocators align arrays to just a block. So
/// it goes block by block, and an address that is not even so aligned takes plain stores.
void Access::stream(const Address& address, std::span<const Chunk> chunks) {
  const Address start{.base = code_.pointer(address)};
  for (const bool aligned : {true, false}) {
    code_.effect(kIdTest, {{start.base, 1}}).with(kBlock - 1);
    const Value branch = code_.open(aligned ? Form::branch : Form::rare_branch, kIdJnz);
    int offset = 0;
    for (const Chunk& chunk : chunks) {
      const int fragment = aligned ? kBlock : chunk.size;
      for (int from = 0; from < chunk.size; from += fragment, offset += fragment) {
        code_.store(aligned ? kIdVmovntps : kIdVmovups,
                    {{code_.offset(start, offset), fragment},
                     {part(code_, chunk.value, from, fragment), fragment}});
      }
    }
    code_.close(branch);
  }
}

/// Skips the store if the buffer has the vector already, as when rows that run side by side look up
/// the same columns. A load that closely follows the store of a whole vector is slow.
void Access::keep_in_buffer(Value vector, int place) {
  if (!code_.is_fresh(after_buffering_)) buffered_.fill(kNone);
  const int width = code_.width();
  if (std::exchange(buffered_[place / width], vector) == vector) return;
  // Intel's cores stall a small load from the upper half of a 64-byte store that is under way.
  const Address lower = code_.offset(kBuffer, place);
  if (code_.avx512())
    code_.store(kIdVextractf64x4, {{code_.offset(lower, 32), 32}, vector}).with(1);
  after_buffering_ = code_.store(kIdVmovups, {{lower, 32}, {vector, 32}}) + 1;
}

Value Access::gather(Packing packing, const Address& address, std::span<const Value> offsets,
                     int offset_size, int scale) {
  const int size = packing.size();
  const int width = code_.width();
  if (size >= 4 && !slow_gathers_)
    return gather_at_once(size, address, offsets, offset_size, scale);
  const int lanes =
      std::min(lanes_of(packing), static_cast<int>(offsets.size()) * width / offset_size);
  const auto address_of = [&](int lane) {
    const int byte = lane * offset_size;
    const int place = byte % kBufferBytes;
    if (byte % width == 0) keep_in_buffer(offsets[byte / width], place);
    const Source offset{code_.offset(kBuffer, place), offset_size};
    const Value index = code_.general(offset_size == 8 ? kIdMov : kIdMovsxd, {offset});
    return Address{address.base, index, scale, address.displacement};
  };
  if (size >= 4 || lanes * size < kWord) return load_one_by_one(packing, lanes, address_of);

  // A core runs twice as many scalar steps at once as it does inserts into a vector.
  const auto word_at = [&](int byte) {
    Value word = kNone;
    for (int at = 0; at < kWord; at += size) {
      Value bits = code_.general(kIdMovzx, {{address_of((byte + at) / size), size}});
      if (at > 0) bits = code_.general(kIdShl, {bits}).with(8 * at).as(Form::tied);
      word = at == 0 ? bits : code_.general(kIdOr, {word, bits}).as(Form::tied);
    }
    return Source{word, kWord};
  };
  Value packed = kNone;
  for (int byte = 0; byte < lanes * size; byte += kBlock) {
    Value block = code_.vector(kIdVmovq, kBlock, {word_at(byte)}).unfolded();
    if (byte + kWord < lanes * size)
      block = code_.vector(kIdVpinsrq, kBlock, {block, word_at(byte + kWord)}).with(1).unfolded();
    packed =
        byte == 0 ? block : insert(code_, packed, {block, kBlock}, byte, packed_width(packing));
  }
  return widen(code_, packing, packed, width);
}

/// Each lane's words come with one load, and are then sorted into columns block by block.
void Access::gather_rows(const Address& address, Value offsets, int scale,
                         std::span<Value> columns) {
  const int bytes = 4 * static_cast<int>(columns.size());
  keep_in_buffer(offsets, 0);
  const auto row = [&](int lane) {
    const Value index =
        code_.general(kIdMovsxd, {{code_.offset(kBuffer, std::int64_t{4} * lane), 4}});
    return Address{address.base, index, scale, address.displacement};
  };
  const auto shuffle = [&](Value a, Value b, int pattern) -> Value {
    return code_.vector(kIdVshufps, {a, b}).with(pattern);
  };
  // Two neighbouring words of the first two lanes of each block, and those of its other two.
  std::array<std::array<Value, 2>, 2> pairs{};
  for (int half = 0; half < 2; ++half) {
    const auto even_row = [&](int block) { return row(4 * block + 2 * half); };
    const auto odd_row = [&](int block) { return row(4 * block + 2 * half + 1); };
    if (bytes == 8) {
      pairs[0][half] = join_blocks(code_, [&](int block) -> Value {
        const Value low = load_bytes(code_, even_row(block), bytes);
        return code_.vector(kIdVmovhps, kBlock, {low, {odd_row(block), bytes}});
      });
      continue;
    }
    const Value even =
        join_blocks(code_, [&](int block) { return load_bytes(code_, even_row(block), bytes); });
    const Value odd =
        join_blocks(code_, [&](int block) { return load_bytes(code_, odd_row(block), bytes); });
    pairs[0][half] = shuffle(even, odd, picks(0, 1, 0, 1));
    pairs[1][half] = shuffle(even, odd, picks(2, 3, 2, 3));
  }
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const auto [low, high] = pairs[at / 2];
    columns[at] = shuffle(low, high, at % 2 == 0 ? picks(0, 2, 0, 2) : picks(1, 3, 1, 3));
  }
}

Value Access::gather_at_once(int size, const Address& address, std::span<const Value> offsets,
                             int offset_size, int scale) {
  const int width = code_.width();
  const bool wide_offsets = offset_size == 8;
  const Mnemonic mnemonic = size == 8 ? (wide_offsets ? kIdVgatherqpd : kIdVgatherdpd)
                                      : (wide_offsets ? kIdVgatherqps : kIdVgatherdps);
  const int each = width / std::max(size, offset_size);
  const auto gather = [&](Value index) {
    Draft node = code_.vector(mnemonic, each * size,
                              {{{address.base, index, scale, address.displacement}, size}});
    node->widths[1] = static_cast<std::uint8_t>(each * offset_size);
    return Value{node.as(Form::gather)};
  };
  const Value first = gather(offsets[0]);
  return offsets.size() == 1 ? first : join(code_, first, gather(offsets[1]));
}

}  // namespace kiln::x86
