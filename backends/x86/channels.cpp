#include "backends/x86/channels.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/program/reading.hpp"

namespace kiln::x86 {
namespace {

using Vectors = ir::InlineVector<Value, ir::kDensestRows + 1>;

/// Where a byte of a result comes from, within the same block of a source. With no source it is 0.
struct Origin {
  int source = -1;
  int byte = 0;
};
using Origins = std::array<Origin, 4 * kBlock>;

/// Takes byte `at` from `b` where `chosen(at)`, and else from `a`.
template <class Chosen>
Value blend(CodeBuilder& code, Value a, Value b, const Chosen& chosen) {
  Elements mask;
  std::uint64_t bits = 0;
  for (int at = 0; at < code.width(); ++at) {
    mask.push_back(chosen(at) ? -1 : 0);
    bits |= std::uint64_t{chosen(at)} << at;
  }
  if (!code.avx512()) return code.vector(kIdVpblendvb, {a, b, code.elements(mask, 1)}).folding(1);
  const Value lanes = code.mask_bits(bits);
  return code.vector(kIdVpblendmb, {a, b}).masked(lanes);
}

/// Gathers each byte from its origin. If no two sources are read at the same place, they are
/// blended first and share one shuffle. Otherwise each is shuffled, and the results are joined.
Value collect(CodeBuilder& code, std::span<const Value> sources, const Origins& origins) {
  std::array<int, 4 * kBlock> owners{};
  owners.fill(-1);
  bool collides = false;
  for (int at = 0; at < code.width(); ++at) {
    if (origins[at].source < 0) continue;
    int& owner = owners[at / kBlock * kBlock + origins[at].byte];
    collides = collides || (owner >= 0 && owner != origins[at].source);
    owner = origins[at].source;
  }
  Value result = kNone;
  for (int source = 0; source < std::ssize(sources); ++source) {
    if (std::ranges::count(origins, source, &Origin::source) == 0) continue;
    Value next = sources[source];
    if (collides) {
      next = shuffle_bytes(
          code, next, [&](int at) { return origins[at].source == source ? origins[at].byte : -1; });
    }
    if (result == kNone) {
      result = next;
    } else if (collides) {
      result = code.vector(code.avx512() ? kIdVpord : kIdVpor, {result, next});
    } else {
      result = blend(code, result, next, [&](int at) { return owners[at] == source; });
    }
  }
  if (collides) return result;
  return shuffle_bytes(code, result,
                       [&](int at) { return origins[at].source < 0 ? -1 : origins[at].byte; });
}

/// Each block of the registers, read in turn, has packed rows. Returns their columns.
Vectors deinterleave(CodeBuilder& code, const Vectors& packed, int size) {
  const auto count = static_cast<int>(packed.size());
  if (count == 1) return packed;
  Vectors columns;
  if (count % 2 != 0) {
    for (int column = 0; column < count; ++column) {
      Origins origins;
      for (int at = 0; at < code.width(); ++at) {
        const int byte = (at % kBlock / size * count + column) * size + at % size;
        origins[at] = {byte / kBlock, byte % kBlock};
      }
      columns.push_back(collect(code, packed, origins));
    }
    return columns;
  }
  // The even elements and the odd ones are each rows of half as many columns.
  const auto evens_first = [&](int at) {
    return at % (kBlock / 2) / size * 2 * size + at % kBlock / (kBlock / 2) * size + at % size;
  };
  std::array<Vectors, 2> halves;
  for (int at = 0; at < count; at += 2) {
    const Value first = shuffle_bytes(code, packed[at], evens_first);
    const auto [evens, odds] =
        zip(code, first, shuffle_bytes(code, packed[at + 1], evens_first), kBlock / 2);
    halves[0].push_back(evens);
    halves[1].push_back(odds);
  }
  for (Vectors& half : halves) half = deinterleave(code, half, size);
  for (int column = 0; column < count; ++column) columns.push_back(halves[column % 2][column / 2]);
  return columns;
}

/// The reverse.
Vectors interleave(CodeBuilder& code, Vectors columns, int size) {
  const auto count = static_cast<int>(columns.size());
  if (count == 1) return columns;
  Vectors packed;
  if (count % 2 == 0) {
    std::array<Vectors, 2> halves;
    for (int column = 0; column < count; ++column) halves[column % 2].push_back(columns[column]);
    for (Vectors& half : halves) half = interleave(code, half, size);
    for (int at = 0; at < count / 2; ++at) {
      for (const Value half : zip(code, halves[0][at], halves[1][at], size)) packed.push_back(half);
    }
    return packed;
  }
  // With an odd count, each column has each place in just one of the results.
  const auto element = [&](int result, int at) { return (result * kBlock + at % kBlock) / size; };
  for (int column = 0; column < count; ++column) {
    columns[column] = shuffle_bytes(code, columns[column], [&](int at) {
      int result = 0;
      while (element(result, at) % count != column) ++result;
      return element(result, at) / count * size + at % size;
    });
  }
  for (int result = 0; result < count; ++result) {
    Value blended = columns[0];
    for (int column = 1; column < count; ++column) {
      blended = blend(code, blended, columns[column],
                      [&](int at) { return element(result, at) % count == column; });
    }
    packed.push_back(blended);
  }
  return packed;
}

/// The bytes of a tile, and the windows of a block's width through which each block reads them.
class Windows {
 public:
  Windows(const CodeBuilder& code, const Tile& tile, int columns)
      : stride_(static_cast<int>(tile.stride)),
        row_(columns * tile.packing.size()),
        side_(kBlock / tile.packing.lane),
        rows_(code.width() / tile.packing.lane) {}

  [[nodiscard]] bool fit() const { return extent(rows_) >= kBlock; }
  [[nodiscard]] int count() const { return (extent(side_) + kBlock - 1) / kBlock; }
  /// The last ones step back to stay within the tile.
  [[nodiscard]] int start(int block, int window) const {
    return std::min(lowest(block * side_, side_) + window * kBlock,
                    lowest(0, rows_) + extent(rows_) - kBlock);
  }
  [[nodiscard]] Origin find(int row, int byte) const {
    const int block = row / side_;
    const int offset = row * stride_ + byte;
    const int window = (offset - lowest(block * side_, side_)) / kBlock;
    return {window, offset - start(block, window)};
  }

 private:
  [[nodiscard]] int lowest(int first, int rows) const {
    return (stride_ < 0 ? first + rows - 1 : first) * stride_;
  }
  [[nodiscard]] int extent(int rows) const { return (rows - 1) * std::abs(stride_) + row_; }

  int stride_;
  int row_;
  int side_;  ///< The rows of a block.
  int rows_;
};

/// Each block of a register from `start(block)` bytes past the address.
template <class Start>
Value load_blocks(CodeBuilder& code, const Address& address, const Start& start) {
  const int blocks = code.width() / kBlock;
  bool is_contiguous = true;
  for (int block = 1; block < blocks; ++block) {
    is_contiguous = is_contiguous && start(block) == start(0) + block * kBlock;
  }
  Value value =
      load_bytes(code, code.offset(address, start(0)), is_contiguous ? code.width() : kBlock);
  for (int block = 1; block < blocks && !is_contiguous; ++block) {
    value = insert(code, value, {code.offset(address, start(block)), kBlock}, block * kBlock,
                   code.width());
  }
  return value;
}

/// Stores the first block of each register and then the second of each, two blocks at once.
void store_in_pairs(CodeBuilder& code, const Address& address, const Vectors& packed) {
  const auto count = static_cast<int>(packed.size());
  for (int block = 0; block < 2 * count; block += 2) {
    const int halves = block / count | (2 + (block + 1) / count) << 4;
    const Value pair =
        code.vector(kIdVperm2i128, {packed[block % count], packed[(block + 1) % count]})
            .with(halves);
    Slicer(code, pair).store(code.offset(address, block * kBlock), 0, code.width());
  }
}

bool is_packed(const Tile& tile, int columns) {
  return tile.stride == std::int64_t{columns} * tile.packing.size();
}

}  // namespace

std::array<Value, 2> zip(CodeBuilder& code, Value a, Value b, int size) {
  return {code.vector(by_size(size, kIdVpunpcklbw, kIdVpunpcklwd, kIdVpunpckldq, kIdVpunpcklqdq),
                      {a, b}),
          code.vector(by_size(size, kIdVpunpckhbw, kIdVpunpckhwd, kIdVpunpckhdq, kIdVpunpckhqdq),
                      {a, b})};
}

bool can_load_channels(const CodeBuilder& code, const Tile& tile, int columns) {
  return ir::has_dense_rows(tile.packing.element, tile.stride) && tile.packing.lane <= 4 &&
         columns <= ir::kDensestRows && Windows(code, tile, columns).fit();
}

void load_channels(CodeBuilder& code, const Tile& tile, std::span<Value> columns) {
  const auto [element, lane] = tile.packing;
  const int size = size_of(element);
  const auto count = static_cast<int>(columns.size());
  const Windows windows(code, tile, count);
  Vectors sources;
  for (int window = 0; window < windows.count(); ++window) {
    sources.push_back(
        load_blocks(code, tile.address, [&](int block) { return windows.start(block, window); }));
  }
  if (size == lane && is_packed(tile, count)) {
    std::ranges::copy(deinterleave(code, sources, size), columns.begin());
    return;
  }
  // A signed element goes to the top of its lane, and is shifted down.
  const int below = is_signed(element) ? lane - size : 0;
  for (int column = 0; column < count; ++column) {
    Origins origins;
    for (int row = 0; row < code.width() / lane; ++row) {
      for (int byte = 0; byte < size; ++byte) {
        origins[row * lane + below + byte] = windows.find(row, column * size + byte);
      }
    }
    columns[column] = collect(code, sources, origins);
    if (below == 0) continue;
    columns[column] = code.vector(lane == 2 ? kIdVpsraw : kIdVpsrad, {columns[column]})
                          .with(8 * below)
                          .unfolded();
  }
}

bool can_reorder_channels(const Tile& from, const Tile& to, int columns) {
  const int size = to.packing.size();
  return can_store_channels(from, columns) && can_store_channels(to, columns) &&
         from.packing.size() == size && !from.packing.widens() && !to.packing.widens() &&
         2 * (columns - 1) * size <= kBlock;
}

/// No byte moves further than along its row, so two windows hold all that a block wants.
void reorder_channels(CodeBuilder& code, const Tile& from, const Tile& to,
                      std::span<const int> order) {
  const int size = to.packing.size();
  const auto count = static_cast<int>(order.size());
  const int reach = (count - 1) * size;
  const int extent = count * code.width();
  Vectors results;
  for (int first = 0; first < extent; first += code.width()) {
    const auto start = [&](int window, int block) {
      return std::clamp(first + block * kBlock + (window == 0 ? -reach : reach), 0,
                        extent - kBlock);
    };
    Origins origins;
    for (int at = 0; at < code.width(); ++at) {
      const int column = (first + at) / size % count;
      const int source = first + at + (order[column] - column) * size;
      const int window = source < start(0, at / kBlock) + kBlock ? 0 : 1;
      origins[at] = {window, source - start(window, at / kBlock)};
    }
    const std::array windows = {
        load_blocks(code, from.address, [&](int block) { return start(0, block); }),
        load_blocks(code, from.address, [&](int block) { return start(1, block); })};
    results.push_back(collect(code, windows, origins));
  }
  for (int at = 0; at < count; ++at) {
    Slicer(code, results[at])
        .store(code.offset(to.address, std::int64_t{at} * code.width()), 0, code.width());
  }
}

bool can_store_channels(const Tile& tile, int columns) {
  return ir::has_dense_rows(tile.packing.element, tile.stride) && is_packed(tile, columns);
}

void store_channels(CodeBuilder& code, const Tile& tile, std::span<const Value> columns) {
  const int size = tile.packing.size();
  const auto count = static_cast<int>(columns.size());
  const int share = kBlock / tile.packing.lane * count * size;  // Of each block.
  Vectors packed;
  if (!tile.packing.widens()) packed = interleave(code, {columns.begin(), columns.end()}, size);
  for (int first = 0; tile.packing.widens() && first < share; first += kBlock) {
    Origins origins;
    for (int at = 0; at < code.width(); ++at) {
      const int byte = first + at % kBlock;
      if (byte < share)
        origins[at] = {byte / size % count, byte / size / count * tile.packing.lane + byte % size};
    }
    packed.push_back(collect(code, columns, origins));
  }
  if (!code.avx512() && share % kBlock == 0) return store_in_pairs(code, tile.address, packed);
  // In the order of memory, so that a store may run on into what a later one overwrites.
  const int blocks = code.width() / kBlock;
  for (int block = 0; block < blocks; ++block) {
    for (int at = 0; at < std::ssize(packed); ++at) {
      const int offset = block * share + at * kBlock;
      Slicer(code, packed[at])
          .store(code.offset(tile.address, offset), block * kBlock,
                 std::min(kBlock, blocks * share - offset));
    }
  }
}

}  // namespace kiln::x86
