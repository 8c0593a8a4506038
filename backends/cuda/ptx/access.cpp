#include "backends/cuda/ptx/access.hpp"

#include <utility>

#include "backends/cuda/ptx/integers.hpp"
#include "ir/index/quantities.hpp"
#include "ir/plan/alignment.hpp"

namespace kiln::cuda {
namespace {

Place column_of(Place place, int column) {
  const std::int64_t bytes = std::int64_t{column} * size_of(place.element);
  place.offset += bytes;
  place.residue.add({1}, bytes);
  return place;
}

Pointer first_element(const Place& place) {
  return {kGlobal, place.base, place.offset, place.residue.alignment()};
}

/// How many lanes after its thread's first slot this one lies.
std::int64_t lanes_to(const ir::Team& team, int slot) {
  return (std::int64_t{slot} / team.width * team.threads * team.width) + (slot % team.width);
}

}  // namespace

void Accessor::skew_to(const Operand& address, const Residue& residue, int element_size) {
  skew_ = residue;
  skew_size_ = element_size;
  const Operand past = remainder(out_, resize(out_, address, Bits::b32),
                                 std::int64_t{threads_.team().width} * skew_size_);
  threads_.set_skew(quotient(out_, past, skew_size_));
}

int Accessor::lanes_at_once(const Place& place) const {
  const int size = size_of(place.element);
  if (!place.stride.is(size) || (size < skew_size_ && !threads_.skew().is(0))) return 1;
  const int alignment = Residue(place.residue).add(skew_, -size / skew_size_).alignment();
  return std::clamp(alignment / size, 1, threads_.team().width);
}

Accessor::Chunk Accessor::chunk(const Place& place, int slot, int lanes) {
  const int size = size_of(place.element);
  const std::int64_t later = lanes_to(threads_.team(), slot);
  const Operand start = threads_.start_of_run(0);
  const Operand is_whole =
      both(out_, less(out_, number(-later - 1), start),
           less(out_, start, plus(out_, place.count, number(1 - lanes - later))));
  return {{kGlobal, plus(out_, place.base, times(out_, start, size)), place.offset + (later * size),
           lanes * size},
          is_whole,
          !is_whole.is(1) && (!threads_.skew().is(0) || place.count_alignment < lanes)};
}

Pointer Accessor::element(const Place& place, int slot) {
  const Operand lane = threads_.lane(slot);
  const auto at_lane = [&](const Operand& which, std::int64_t offset) -> Pointer {
    return {kGlobal, plus(out_, place.base, calculate(out_, ir::Opcode::mul, which, place.stride)),
            place.offset + offset, place.alignment()};
  };
  // If the stride is known, all a thread's lanes can share one register.
  if (!place.stride.is_constant() || (slot < threads_.team().width && !threads_.skew().is(0)))
    return at_lane(lane, 0);
  const auto bytes = static_cast<std::uint64_t>(lanes_to(threads_.team(), slot)) *
                     static_cast<std::uint64_t>(place.stride.low);
  return at_lane(threads_.start_of_run(0), static_cast<std::int64_t>(bytes));
}

Operand Accessor::is_active(const Place& place, int slot) {
  return less(out_, threads_.lane(slot), place.count);
}

template <class Body>
void Accessor::unless(const Operand& condition, const Body& body) {
  const int done = out_.new_label();
  out_.jump(done, condition);
  out_.open_scope();
  body();
  out_.close_scope();
  out_.place(done);
}

Lanes Accessor::load(const Place& place) {
  const int size = size_of(place.element);
  if (place.stride.is(0))
    return {unpack(out_, place.element, read(out_, first_element(place), size))};
  const auto load_one = [&](int slot) {
    const Operand active = is_active(place, slot);
    if (active.is(0)) return constant(size == 8 ? Bits::b64 : Bits::b32, 0);
    return unpack(out_, place.element, read(out_, element(place, slot), size, active));
  };
  const int together = lanes_at_once(place);
  Lanes lanes;
  for (int slot = 0; slot < threads_.team().lanes_a_thread(); slot += together) {
    if (together == 1) {
      lanes.push_back(load_one(slot));
      continue;
    }
    const Chunk all = chunk(place, slot, together);
    const Words words = read(out_, all.pointer, together * size, all.is_whole);
    for (int next = 0; next < together; ++next) {
      const Operand value = unpack(out_, place.element, words, next);
      lanes.push_back(all.may_be_partial ? out_.variable(value) : value);
    }
    if (!all.may_be_partial) continue;
    unless(all.is_whole, [&] {
      for (int next = slot; next < slot + together; ++next)
        out_.assign(lanes[next], load_one(next));
    });
  }
  return lanes;
}

void Accessor::store(const Place& place, const Lanes& values) {
  const int size = size_of(place.element);
  if (place.count.is(1) && values.size() == 1) {
    return write(out_, first_element(place), size, pack(out_, place.element, values),
                 less(out_, threads_.thread_in_team(), number(1)));
  }
  const auto store_one = [&](int slot) {
    const Operand active = is_active(place, slot);
    if (active.is(0)) return;
    write(out_, element(place, slot), size, pack(out_, place.element, {&at(values, slot), 1}),
          active);
  };
  const int together = lanes_at_once(place);
  for (int slot = 0; slot < threads_.team().lanes_a_thread(); slot += together) {
    if (together == 1) {
      store_one(slot);
      continue;
    }
    Lanes part;
    for (int next = slot; next < slot + together; ++next) part.push_back(at(values, next));
    const Chunk all = chunk(place, slot, together);
    write(out_, all.pointer, together * size, pack(out_, place.element, part), all.is_whole);
    if (!all.may_be_partial) continue;
    unless(all.is_whole, [&] {
      for (int next = slot; next < slot + together; ++next) store_one(next);
    });
  }
}

Lanes Accessor::gather(const Place& place, const Lanes& offsets, int scale) {
  Lanes lanes;
  for (const Operand& offset : offsets) {
    const Pointer from{kGlobal, plus(out_, place.base, times(out_, offset, scale)), place.offset,
                       place.alignment()};
    lanes.push_back(unpack(out_, place.element, read(out_, from, size_of(place.element))));
  }
  return lanes;
}

Pointer Accessor::in_tile(int slot, std::int64_t pitch) {
  Pointer row = threads_.tile_memory();
  row.base = plus(out_, row.base, times(out_, threads_.lane(slot), pitch));
  row.alignment = ir::alignment_of(pitch);
  return row;
}

/// The threads take the tile's bytes in the order in which they lie in global memory.
void Accessor::copy_tile(const Place& place, int columns, std::int64_t pitch, bool inwards) {
  const ir::Team& team = threads_.team();
  std::int64_t rows = team.lanes();
  std::int64_t row_bytes = std::int64_t{columns} * size_of(place.element);
  if (place.stride.is(row_bytes) && pitch == row_bytes) row_bytes *= std::exchange(rows, 1);
  const int unit = std::min(rows == 1 ? place.residue.alignment() : place.alignment(),
                            ir::alignment_of(row_bytes));
  const std::int64_t in_row = row_bytes / unit;

  for (std::int64_t first = 0; first < rows * in_row; first += team.threads) {
    // If the team covers whole rows, or there is but one, each turn only adds a constant.
    const bool is_regular = rows == 1 || team.threads % in_row == 0;
    const Operand own = plus(out_, threads_.thread_in_team(), number(is_regular ? 0 : first));
    const Operand row = rows == 1 ? number(0) : quotient(out_, own, in_row);
    const Operand byte = times(out_, rows == 1 ? own : remainder(out_, own, in_row), unit);
    const auto locate = [&](Pointer start, std::int64_t stride) {
      start.base = plus(out_, start.base, plus(out_, times(out_, row, stride), byte));
      if (is_regular) start.offset += rows == 1 ? first * unit : first / in_row * stride;
      start.alignment = rows == 1 ? unit : std::min(unit, ir::alignment_of(stride));
      return start;
    };
    const Pointer global = locate({kGlobal, place.base, place.offset}, place.stride.low);
    const Pointer shared = locate(threads_.tile_memory(), pitch);
    const Operand has_some = less(out_, threads_.thread_in_team(), number((rows * in_row) - first));
    write(out_, inwards ? shared : global, unit,
          read(out_, inwards ? global : shared, unit, has_some), has_some);
  }
}

std::vector<Lanes> Accessor::load_tile(const Place& place, int columns, std::int64_t pitch) {
  const int size = size_of(place.element);
  std::vector<Lanes> tile(columns);
  if (!threads_.has_room_for_tile(pitch * threads_.team().lanes())) {
    for (int column = 0; column < columns; ++column) tile[column] = load(column_of(place, column));
    return tile;
  }
  copy_tile(place, columns, pitch, true);
  threads_.sync();
  for (int slot = 0; slot < threads_.team().lanes_a_thread(); ++slot) {
    for (int column = 0; column < columns; ++column) {
      const Pointer from = in_tile(slot, pitch) + (std::int64_t{column} * size);
      tile[column].push_back(unpack(out_, place.element, read(out_, from, size)));
    }
  }
  threads_.sync();
  return tile;
}

void Accessor::store_tile(const Place& place, std::span<const Lanes* const> columns,
                          std::int64_t pitch) {
  const int size = size_of(place.element);
  const auto count = static_cast<int>(columns.size());
  if (!threads_.has_room_for_tile(pitch * threads_.team().lanes())) {
    for (int column = 0; column < count; ++column)
      store(column_of(place, column), *columns[column]);
    return;
  }
  for (int slot = 0; slot < threads_.team().lanes_a_thread(); ++slot) {
    for (int column = 0; column < count; ++column) {
      write(out_, in_tile(slot, pitch) + (std::int64_t{column} * size), size,
            pack(out_, place.element, {&at(*columns[column], slot), 1}));
    }
  }
  threads_.sync();
  copy_tile(place, count, pitch, false);
  threads_.sync();
}

}  // namespace kiln::cuda
