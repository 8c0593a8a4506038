#include "backends/x86/access.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <optional>

#include "backends/x86/fragments.hpp"

namespace kiln::x86 {
namespace {

using ir::Type;

constexpr Address kBuffer{.base = kScratch, .displacement = kLaneBuffer};

int registers_of(Type element) { return size_of(element) == 8 ? 2 : 1; }

/// The lanes of an element type that one register holds.
int lanes_of(const CodeBuilder& code, Type element) { return code.lanes() / registers_of(element); }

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

/// Puts element `map[e]` of one vector at `e`.
Value rearrange(CodeBuilder& code, Value value, const Elements& map, int size) {
  if (std::ranges::is_sorted(map)) return value;
  if (code.avx512() || size == 4) return permute(code, {&value, 1}, map, size);
  const auto at = [&](int lane) { return static_cast<int>(map[lane]); };
  return code.vector(kIdVpermpd, {value}).with(picks(at(0), at(1), at(2), at(3)));
}

}  // namespace

Value Access::value_of(const Amount& amount) {
  return amount.is_known() ? code_.integer(amount.number) : amount.value;
}

Halves Access::load(const Span& span) {
  if (span.stride.is(0)) {
    const Value value = broadcast(span.element, span.address);
    return {value, value};
  }
  if (!span.count.is_known()) return load_counted(span);
  const auto count = static_cast<int>(span.count.number);
  if (!span.stride.is_known()) {
    Strider strider(code_, span);
    return load_one_by_one(span.element, count, std::ref(strider));
  }
  const std::int64_t stride = span.stride.number;
  const int lanes = lanes_of(code_, span.element);
  const Value low = load_register(span.element, span.address, stride, std::min(count, lanes));
  if (count <= lanes) return {low, low};
  const Address rest = code_.offset(span.address, lanes * stride);
  return {low, load_register(span.element, rest, stride, count - lanes)};
}

Value Access::broadcast(Type element, const Address& address) {
  const int size = size_of(element);
  if (size < 4) {
    const int width = std::max(kBlock, code_.lanes() * size);
    const Mnemonic spread = size == 2 ? kIdVpbroadcastw : kIdVpbroadcastb;
    return widen(code_, element, code_.vector(spread, width, {{address, size}}), code_.width());
  }
  const Value value =
      code_.vector(size == 4 ? kIdVbroadcastss : kIdVbroadcastsd, {{address, size}}).as(Form::load);
  if (is_float(element)) code_.allow_rereading(value);
  return value;
}

Value Access::load_register(Type element, const Address& address, std::int64_t stride, int count) {
  const int size = size_of(element);
  if (stride == size || count == 1) {
    return load_widened(code_, element, address, count, code_.width());
  }
  const std::int64_t step = std::abs(stride) / size;
  const bool blends_collide = !code_.avx512() && size == 8 && step == 3;
  if (size >= 4 && count == lanes_of(code_, element) && stride % size == 0 && step <= 4 &&
      !blends_collide) {
    return load_shuffled(size, address, stride);
  }
  const int per_block = kBlock / size;
  const int width = count * size > 2 * kBlock ? 4 * kBlock : 2 * kBlock;
  Value packed = kNone;
  for (int first = 0; first < count; first += per_block) {
    const Value block = load_block(size, code_.offset(address, first * stride), stride,
                                   std::min(per_block, count - first));
    packed = first == 0 ? block : insert(code_, packed, {block, kBlock}, first * size, width);
  }
  return widen(code_, element, packed, code_.width());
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
Halves Access::load_one_by_one(Type element, int count, const AddressOf& address_of) {
  const int size = size_of(element);
  const int width = std::min(code_.width(), code_.lanes() * size);
  Halves packed{kNone, kNone};
  Value block = kNone;
  for (int lane = 0; lane < count; ++lane) {
    const int byte = lane * size;
    block = load_element(code_, block, address_of(lane), size, byte % kBlock / size);
    if ((byte + size) % kBlock != 0 && lane + 1 < count) continue;
    Value& into = packed[byte / width];
    into =
        into == kNone ? block : insert(code_, into, {block, kBlock}, byte % width & -kBlock, width);
    block = kNone;
  }
  const Value low = widen(code_, element, packed[0], code_.width());
  return {low, packed[1] == kNone ? low : packed[1]};
}

bool Access::has_masked_move(const Span& span) const {
  return span.stride.is(size_of(span.element)) && (code_.avx512() || size_of(span.element) >= 4);
}

/// The masks of the lanes before `count`.
Halves Access::first_lanes(Value count, bool wide) {
  auto& [made_for, masks] = tails_[wide ? 1 : 0];
  if (made_for == count && code_.is_local(masks[0])) return masks;
  made_for = count;
  if (code_.avx512()) {
    const Value bits = code_.general(kIdBzhi, {code_.integer(-1), count});
    const Value low = code_.mask(kIdKmovw, {{bits, 4}});
    return masks = {low, code_.mask(kIdKshiftrw, {low}).with(8)};
  }
  const Value moved = code_.vector(kIdVmovd, kBlock, {{count, 4}}).unfolded();
  const Value counts = code_.vector(kIdVpbroadcastd, {{moved, kBlock}}).unfolded();
  for (int half = 0; half < (wide ? 2 : 1); ++half) {
    Elements lanes;
    for (int word = 0; word < 8; ++word) lanes.push_back(wide ? 4 * half + word / 2 : word);
    masks[half] = code_.vector(kIdVpcmpgtd, {counts, code_.elements(lanes, 4)});
  }
  return masks;
}

/// Moves the elements one at a time between their places and a buffer, where they are packed.
void Access::copy_lanes(const Span& span, bool into_buffer) {
  const int size = size_of(span.element);
  std::array carried = {code_.integer(0), code_.pointer(span.address)};
  const Value loop = code_.open_loop(carried, span.count.value);
  const Value lane = loop - 2;
  const Address place{.base = loop - 1};
  const Address packed{kBuffer.base, lane, size, kBuffer.displacement};
  const Value element = code_.general(size < 4 ? kIdMovzx : kIdMov,
                                      {{into_buffer ? place : packed, size}}, std::max(size, 4));
  code_.store(kIdMov, {{into_buffer ? packed : place, size}, {element, size}});
  carried = {lane, code_.add(place.base, value_of(span.stride))};
  code_.close(loop, carried, 1);
}

Halves Access::load_counted(const Span& span) {
  const int size = size_of(span.element);
  if (!has_masked_move(span)) {
    copy_lanes(span, true);
    return load({span.element, kBuffer, {.number = size}, {.number = code_.lanes()}});
  }
  const Halves masks = first_lanes(span.count.value, size == 8);
  const int width = std::min(code_.width(), code_.lanes() * size);
  Halves value{};
  for (int half = 0; half < registers_of(span.element); ++half) {
    const Source memory{code_.offset(span.address, half * width), width};
    const Value packed =
        code_.avx512() ? code_.vector(masked_move(size), width, {memory}).zero_masked(masks[half])
                       : code_.vector(kIdVmaskmovps, {masks[half], memory});
    value[half] = widen(code_, span.element, packed, code_.width());
  }
  return value;
}

void Access::store_counted(const Span& span, const Halves& value) {
  const int size = size_of(span.element);
  if (!has_masked_move(span)) {
    store_run(span.element, kBuffer, {&value, 1}, false);
    copy_lanes(span, false);
    return;
  }
  const Halves masks = first_lanes(span.count.value, size == 8);
  const int width = std::min(code_.width(), code_.lanes() * size);
  for (int half = 0; half < registers_of(span.element); ++half) {
    const Source memory{code_.offset(span.address, half * width), width};
    const Source packed{narrow(code_, span.element, value[half]), width};
    if (code_.avx512()) {
      code_.store(masked_move(size), {memory, packed}).masked(masks[half]);
    } else {
      code_.store(kIdVmaskmovps, {memory, masks[half], packed});
    }
  }
}

void Access::store(const Span& span, const Halves& value) {
  if (!span.count.is_known()) return store_counted(span, value);
  const int size = size_of(span.element);
  const int lanes = lanes_of(code_, span.element);
  std::optional<Strider> strider;
  if (!span.stride.is_known()) strider.emplace(code_, span);
  for (int first = 0; first < span.count.number; first += lanes) {
    const int count = std::min(lanes, static_cast<int>(span.count.number) - first);
    const Value half = value[first / lanes];
    if (!strider) {
      const Address address = code_.offset(span.address, first * span.stride.number);
      store_register(span.element, address, span.stride.number, count, half);
      continue;
    }
    Slicer slicer(code_, narrow(code_, span.element, half));
    for (int at = 0; at < count; ++at) slicer.store((*strider)(first + at), at * size, size);
  }
}

void Access::store_register(Type element, const Address& address, std::int64_t stride, int count,
                            Value value) {
  const int size = size_of(element);
  const bool reversed = stride == -size && count == lanes_of(code_, element);
  if (reversed) {
    Elements map;
    for (int lane = count; lane-- > 0;) map.push_back(lane);
    value = rearrange(code_, value, map, std::max(size, 4));
  }
  Slicer slicer(code_, narrow(code_, element, value));
  if (reversed || stride == size) {
    slicer.store(code_.offset(address, reversed ? (count - 1) * stride : 0), 0, count * size);
    return;
  }
  for (int at = 0; at < count; ++at) {
    slicer.store(code_.offset(address, at * stride), at * size, size);
  }
}

void Access::store_run(Type element, const Address& address, std::span<const Halves> values,
                       bool streaming) {
  const int size = size_of(element);
  const std::size_t filling = code_.avx512() || element == Type::f16 || size > 2 ? 1 : 4 / size;
  ir::InlineVector<Chunk, 2 * kLongestRun> chunks;
  for (std::size_t at = 0; at < values.size();) {
    ir::InlineVector<Value, 4> group;
    const std::size_t end = at + std::min(filling, std::bit_floor(values.size() - at));
    for (; at < end; ++at) group.push_back(values[at][0]);
    const int bytes = static_cast<int>(group.size()) * lanes_of(code_, element) * size;
    chunks.push_back({narrow(code_, element, group), bytes});
    if (size == 8) chunks.push_back({values[at - 1][1], bytes});
  }
  if (streaming && chunks.back().size >= kBlock) return stream(address, chunks);
  int offset = 0;
  for (const Chunk& chunk : chunks) {
    Slicer(code_, chunk.value).store(code_.offset(address, offset), 0, chunk.size);
    offset += chunk.size;
  }
}

/// Allocators align arrays to a block and no more, so the stores that bypass the cache are of
/// blocks.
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

Halves Access::gather(Type element, const Address& address, const Halves& offsets,
                      bool wide_offsets, int scale) {
  const int size = size_of(element);
  const int width = code_.width();
  if (size < 4) {
    const int offset_size = wide_offsets ? 8 : 4;
    Value block = kNone;
    return load_one_by_one(element, code_.lanes(), [&](int lane) {
      const int byte = lane * offset_size;
      if (byte % kBlock == 0) block = part(code_, offsets[byte / width], byte % width, kBlock);
      Value index =
          code_.general(wide_offsets ? kIdVpextrq : kIdVpextrd, {{block, kBlock}}, offset_size)
              .with(byte % kBlock / offset_size);
      if (!wide_offsets) index = code_.general(kIdMovsxd, {{index, 4}});
      return Address{address.base, index, scale, address.displacement};
    });
  }
  const auto gather = [&](Mnemonic mnemonic, int result_width, Value index, int index_width) {
    Draft node = code_.vector(mnemonic, result_width,
                              {{{address.base, index, scale, address.displacement}, size}});
    node->widths[1] = static_cast<std::uint8_t>(index_width);
    return Value{node.as(Form::gather)};
  };
  if (size == 4 && !wide_offsets) return {gather(kIdVgatherdps, width, offsets[0], width), kNone};
  Halves value{};
  for (int half = 0; half < 2; ++half) {
    if (wide_offsets) {
      value[half] =
          gather(size == 8 ? kIdVgatherqpd : kIdVgatherqps, width * size / 8, offsets[half], width);
    } else {
      const Value index = part(code_, offsets[0], half * width / 2, width / 2);
      value[half] = gather(kIdVgatherdpd, width, index, width / 2);
    }
  }
  return size == 8 ? value : Halves{join(code_, value[0], value[1]), kNone};
}

}  // namespace kiln::x86
