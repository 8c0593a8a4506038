#include "backends/x86/tiles.hpp"

#include <algorithm>
#include <vector>

#include "backends/x86/channels.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {
namespace {

using Square = ir::InlineVector<Value, kBlock>;
using Columns = ir::InlineVector<Value, ir::kMaxTileColumns>;

/// Transposes as many rows as one register has lanes.
///
/// Shuffles across blocks are slow, and loads and stores can move blocks for nothing. So each block
/// of a register is transposed by itself: with four elements to a block, register j holds four
/// columns of rows j, j + 4 and so on.
class Transposer {
 public:
  Transposer(CodeBuilder& code, const Tile& tile, int columns)
      : code_(code),
        packing_(tile.packing),
        size_(tile.packing.size()),
        side_(kBlock / tile.packing.lane),
        blocks_(code.width() / kBlock),
        rows_(side_ * blocks_),
        columns_(columns),
        stride_(tile.stride),
        address_(tile.address) {}

  Columns load() {
    Columns columns(columns_, kNone);
    if (is_permuted()) {
      Square whole;
      for (int at = 0; at < columns_; ++at) {
        whole.push_back(load_widened(code_, packing_, in_row(0, at * rows_), rows_, code_.width()));
      }
      for (int column = 0; column < columns_; ++column) {
        Elements map;
        for (int row = 0; row < rows_; ++row) map.push_back(row * columns_ + column);
        columns[column] = permute(code_, whole, map, kBlock / side_);
      }
    } else if (is_interleaved()) {
      Square packed;
      for (int at = 0; at < columns_; ++at) packed.push_back(load_blocks(0, at * side_, side_));
      std::ranges::copy(deinterleave(packed), columns.begin());
    } else {
      const int count = std::min(side_, columns_);
      for (int done = 0; done < columns_; done += side_) {
        // The last square steps back to stay within the rows.
        const int first = std::min(done, columns_ - count);
        Square rows;
        for (int row = 0; row < side_; ++row) rows.push_back(load_blocks(row, first, count));
        const Square square = transpose(rows);
        for (int at = done - first; at < count; ++at) columns[first + at] = square[at];
      }
    }
    return columns;
  }

  void store(const Columns& columns) {
    if (is_permuted()) {
      for (int at = 0; at < columns_; ++at) {
        Elements map;
        for (int element = at * rows_; element < (at + 1) * rows_; ++element) {
          map.push_back(element % columns_ * rows_ + element / columns_);
        }
        const Value whole = permute(code_, columns, map, kBlock / side_);
        Slicer(code_, narrow(code_, packing_, whole))
            .store(in_row(0, at * rows_), 0, rows_ * size_);
      }
    } else if (is_interleaved()) {
      const Square packed = interleave(columns);
      for (int at = 0; at < columns_; ++at) store_blocks(packed[at], 0, at * side_, side_);
    } else {
      store_squares(columns);
    }
  }

 private:
  [[nodiscard]] bool is_packed() const { return stride_ == std::int64_t{columns_} * size_; }
  /// AVX-512 picks a few packed columns straight out of whole vectors.
  [[nodiscard]] bool is_permuted() const {
    return code_.avx512() && is_packed() && columns_ <= 4 && side_ <= 4;
  }
  /// Rows that are shorter than a block, but fill blocks between them.
  [[nodiscard]] bool is_interleaved() const {
    return is_packed() && columns_ < side_ && side_ == 4;
  }

  Address in_row(int row, int column) {
    return code_.offset(address_, row * stride_ + std::int64_t{column} * size_);
  }

  /// Each block has `count` elements, `side_` rows on from those of the block before.
  Value load_blocks(int row, int column, int count) {
    return join_blocks(code_, [&](int block) {
      return load_widened(code_, packing_, in_row(row + block * side_, column), count, kBlock);
    });
  }

  void store_blocks(Value value, int row, int column, int count) {
    Slicer slicer(code_, narrow(code_, packing_, value));
    for (int block = 0; block < blocks_; ++block) {
      slicer.store(in_row(row + block * side_, column), block * side_ * size_, count * size_);
    }
  }

  /// Each row is finished before the next is begun, since rows may evict each other's lines.
  void store_squares(const Columns& columns) {
    const int count = std::min(side_, columns_);
    const auto first_of = [&](int done) { return std::min(done, columns_ - count); };
    std::vector<Slicer> slicers;
    for (int done = 0; done < columns_; done += side_) {
      Square square;
      for (int at = 0; at < side_; ++at)
        square.push_back(columns[first_of(done) + std::min(at, count - 1)]);
      for (const Value row : transpose(square))
        slicers.emplace_back(code_, narrow(code_, packing_, row));
    }
    for (int row = 0; row < rows_; ++row) {
      for (int done = 0; done < columns_; done += side_) {
        slicers[done + row % side_].store(in_row(row, first_of(done)), row / side_ * side_ * size_,
                                          count * size_);
      }
    }
  }

  /// Two elements of `a` and then two of `b`, in each block.
  Value shuffle(Value a, Value b, int a0, int a1, int b0, int b1) {
    return code_.vector(kIdVshufps, {a, b}).with(picks(a0, a1, b0, b1));
  }

  /// Each round moves one bit of an element's column into its row.
  Square transpose_narrow(Square rows) {
    for (int round = 1; round < side_; round *= 2) {
      Square zipped;
      for (int at = 0; at < side_ / 2; ++at) {
        for (const Value half : zip(code_, rows[at], rows[at + side_ / 2], packing_.lane))
          zipped.push_back(half);
      }
      rows = zipped;
    }
    return rows;
  }

  Square transpose(const Square& in) {
    if (side_ > 4) return transpose_narrow(in);
    const Value front = shuffle(in[0], in[1], 0, 1, 0, 1);
    const Value back = shuffle(in[0], in[1], 2, 3, 2, 3);
    if (side_ == 2) return {front, back};
    const Value next_front = shuffle(in[2], in[3], 0, 1, 0, 1);
    const Value next_back = shuffle(in[2], in[3], 2, 3, 2, 3);
    return {shuffle(front, next_front, 0, 2, 0, 2), shuffle(front, next_front, 1, 3, 1, 3),
            shuffle(back, next_back, 0, 2, 0, 2), shuffle(back, next_back, 1, 3, 1, 3)};
  }

  Square deinterleave(const Square& in) {
    if (columns_ == 2)
      return {shuffle(in[0], in[1], 0, 2, 0, 2), shuffle(in[0], in[1], 1, 3, 1, 3)};
    // From x0 y0 z0 x1, y1 z1 x2 y2 and z2 x3 y3 z3.
    const Value xy = shuffle(in[1], in[2], 2, 3, 1, 2);  // x2 y2 x3 y3
    const Value yz = shuffle(in[0], in[1], 1, 2, 0, 1);  // y0 z0 y1 z1
    return {shuffle(in[0], xy, 0, 3, 0, 2), shuffle(yz, xy, 0, 2, 1, 3),
            shuffle(yz, in[2], 1, 3, 0, 3)};
  }

  Square interleave(const Columns& in) {
    if (columns_ == 2) {
      return {code_.vector(kIdVunpcklps, {in[0], in[1]}),
              code_.vector(kIdVunpckhps, {in[0], in[1]})};
    }
    const Value xy = shuffle(in[0], in[1], 0, 2, 0, 2);  // x0 x2 y0 y2
    const Value yz = shuffle(in[1], in[2], 1, 3, 1, 3);  // y1 y3 z1 z3
    const Value zx = shuffle(in[2], in[0], 0, 2, 1, 3);  // z0 z2 x1 x3
    return {shuffle(xy, zx, 0, 2, 0, 2), shuffle(yz, xy, 0, 2, 1, 3), shuffle(zx, yz, 1, 3, 1, 3)};
  }

  CodeBuilder& code_;
  Packing packing_;
  int size_;
  int side_;  ///< Lanes in a block.
  int blocks_;
  int rows_;
  int columns_;
  std::int64_t stride_;
  Address address_;
};

}  // namespace

void load_tile(CodeBuilder& code, const Tile& tile, std::span<Value> columns) {
  const auto count = static_cast<int>(columns.size());
  if (can_load_channels(code, tile, count)) return load_channels(code, tile, columns);
  std::ranges::copy(Transposer(code, tile, count).load(), columns.begin());
}

void store_tile(CodeBuilder& code, const Tile& tile, std::span<const Value> columns) {
  const auto count = static_cast<int>(columns.size());
  if (can_store_channels(tile, count)) return store_channels(code, tile, columns);
  Transposer(code, tile, count).store({columns.begin(), columns.end()});
}

}  // namespace kiln::x86
