#include "ir/lower/access.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "ir/lower/values.hpp"
#include "ir/plan/costs.hpp"
#include "ir/plan/neighbours.hpp"

namespace kiln::ir {

ValueId Accessor::from_memory(ValueId value, Type type) {
  if (type != Type::boolean) return value;
  return builder_.emit(Opcode::ne, mask_for(builder_.kind(value)),
                       {value, builder_.constant(builder_.kind(value), 0)});
}

ValueId Accessor::to_memory(ValueId value, Type type) {
  if (type != Type::boolean) return value;
  const Kind kind = builder_.kind_for(Type::u8);
  return builder_.emit(Opcode::select, kind,
                       {as_mask(builder_, value, mask_for(kind)), builder_.constant(kind, 1),
                        builder_.constant(kind, 0)});
}

Accessor::Place Accessor::locate(Type element, ValueId base, const Affine& affine, Copy copy) {
  const Affine::Part step = affine.along(position_.lane());
  return {element, position_.address(base, affine, copy), position_.stride(step),
          step.coefficient == 0 ? builder_.scalar(1) : position_.count(copy)};
}

Accessor::Place Accessor::locate(const Keep& keep, Copy copy) {
  const Term& term = stage_.terms[keep.term];
  DimSet outer = term.free - keep.inner;
  if (keep.along != kNoDim) outer -= {keep.along};
  Affine affine = keep.address;
  affine.add(Affine{static_cast<std::int64_t>(position_.slot(copy, outer))}, keep.copy_bytes);
  Place place = locate(compute_type(term.type), builder_.emit(Opcode::scratch, Kind::scalar, {}),
                       affine, copy);
  if (keep.padded) place.address.displacement += position_.overlap(copy) * size_of(place.element);
  if (keep.whole_vectors || keep.padded) {
    place.stride = builder_.scalar(size_of(place.element));
    place.count = builder_.scalar(builder_.lanes());
  }
  return place;
}

bool Accessor::is_whole(const Place& place) const {
  return builder_.known(place.count) == builder_.lanes();
}

ValueId Accessor::load(const Place& place, Memory memory) {
  const ValueId count =
      builder_.known(place.stride) == 0 ? builder_.scalar(builder_.lanes()) : place.count;
  return from_memory(
      builder_.load(element_for(place.element), place.address, place.stride, count, memory),
      place.element);
}

ValueId Accessor::load(const Term& term, Copy copy, ValueId offset) {
  const DimId lane = position_.lane();
  const Access access = classify(term, lane, stage_, builder_.machine());
  if (access.pattern == Pattern::periodic)
    return from_memory(look_ups_.read_pattern(term, copy), term.type);

  ValueId base = position_.base(term.buffer);
  if (offset >= 0) {
    const DimSet offset_dims = stage_.terms[term.operands[0]].free;
    if (offset_dims.has(lane))
      return from_memory(look_ups_.read(term, access, copy, offset), term.type);
    // All lanes look up the same row, so it loads as any other does.
    const ValueId row =
        builder_.emit(Opcode::first_lane, Kind::scalar, {look_ups_.widened(term, offset)});
    base = position_.scalar(Opcode::add, base,
                            position_.scalar(Opcode::mul, row, builder_.scalar(term.immediate)));
    if (offset_dims.has(access.columns))
      return load(locate(term.type, base, term.affine, copy), Memory::fixed);
  }

  if (const auto near = neighbours_of(term, lane, stage_, builder_.machine())) {
    Place place = locate(term.type, base, term.affine, copy);
    place.address.displacement -= std::int64_t{near->column} * size_of(term.type);
    if (is_whole(place)) {
      return near->column + builder_.load_tile(term.type, place.address,
                                               term.affine.along(lane).coefficient, near->columns);
    }
  }
  const std::size_t columns =
      access.pattern == Pattern::tile ? position_.slots({access.columns}) : 1;
  if (columns > 1) {
    const Copy first = position_.first_alike(copy, term.free - DimSet{access.columns});
    const Place place = locate(term.type, base, term.affine, first);
    if (is_whole(place)) {
      const ValueId tile =
          builder_.load_tile(element_for(term.type), place.address,
                             term.affine.along(lane).coefficient, static_cast<int>(columns));
      return from_memory(tile + static_cast<ValueId>(position_.slot(copy, {access.columns})),
                         term.type);
    }
  }
  return load(locate(term.type, base, term.affine, copy), Memory::fixed);
}

ValueId Accessor::read(const Keep& keep, Copy copy) {
  return load(locate(keep, copy), Memory::changing);
}

void Accessor::write(const Keep& keep, Copy copy, ValueId value) {
  const Place place = locate(keep, copy);
  store({place, to_memory(value, place.element), false});
}

ValueId Accessor::read(const Store& store, BufferId buffer, Copy copy) {
  const Place place =
      locate(plan_.buffers[buffer].element, position_.base(buffer), store.address, copy);
  if (store.held) {
    const auto held = std::ranges::find(held_, place, &Pending::place);
    ensure(held != held_.end(), "an accumulator is read before it is started");
    return held->value;
  }
  // One thread of a team writes what they all read.
  const bool is_shared = stage_.is_on_gpu() && position_.lane() == kNoDim;
  if (is_shared) builder_.sync();
  const ValueId value = load(place, Memory::changing);
  if (is_shared) builder_.sync();
  return value;
}

void Accessor::write(const Store& store, BufferId buffer, Copy copy, ValueId value) {
  const Place place =
      locate(plan_.buffers[buffer].element, position_.base(buffer), store.address, copy);
  const Pending pending{place, to_memory(value, place.element), store.streams};
  if (!store.held) return (room_for_columns(place) > 1 ? strided_ : plain_).push_back(pending);
  const auto held = std::ranges::find(held_, place, &Pending::place);
  if (held == held_.end()) return held_.push_back(pending);
  *held = pending;
}

void Accessor::list_held(std::vector<ValueId*>& state) {
  for (Pending& pending : held_) state.push_back(&pending.value);
}

void Accessor::release_held() {
  for (const Pending& pending : held_) store(pending);
}

void Accessor::prefetch(const Prefetch& prefetch) {
  const auto fetch = [&](Copy copy, std::int64_t offset) {
    Address address = position_.address(position_.base(prefetch.buffer), prefetch.address, copy);
    address.displacement += offset;
    builder_.prefetch(address, prefetch.for_writing);
  };
  for (std::int64_t line = 0; line < prefetch.lines; ++line) fetch(0, line * prefetch.pitch);
  if (prefetch.lines != 0) return;

  const std::int64_t step = prefetch.address.along(position_.lane()).coefficient;
  // Where the lanes are more than a line apart, only the first lane's line is fetched.
  const std::int64_t bytes = step > kCacheLine ? kCacheLine : builder_.lanes() * std::abs(step);
  for (Copy copy = 0; copy < position_.copies(); ++copy) {
    if (position_.first_alike(copy, prefetch.address.dims()) != copy) continue;
    const std::int64_t start = position_.offset(copy, position_.lane()) * std::abs(step);
    for (std::int64_t line = next_multiple(start, kCacheLine); line < start + bytes;
         line += kCacheLine) {
      fetch(copy, step < 0 ? start - line : line - start);
    }
  }
}

std::int64_t Accessor::room_for_columns(const Place& place) const {
  if (!is_whole(place) || !builder_.machine().shuffles) return 0;
  const std::int64_t stride = std::abs(builder_.known(place.stride).value_or(0));
  return std::min<std::int64_t>(stride / size_of(place.element), builder_.machine().tile_columns);
}

void Accessor::store(const Pending& pending) {
  const Place& place = pending.place;
  const Type element = element_for(place.element);
  if (pending.streams && is_whole(place)) {
    builder_.stream(element, place.address, pending.value);
    return;
  }
  const bool single = builder_.known(place.stride) == 0;
  builder_.store(element, place.address, single ? builder_.scalar(size_of(element)) : place.stride,
                 place.count, pending.value);
}

void Accessor::flush(bool all) {
  for (const Pending& pending : plain_) store(pending);
  plain_.clear();
  if (all) flush_strided();
}

/// Stores to neighbouring columns of the same rows become tiles.
void Accessor::flush_strided() {
  const auto row_of = [](const Pending& pending) {
    const Place& place = pending.place;
    return std::tuple(place.address.base, place.address.index, place.address.scale, place.stride,
                      place.element);
  };
  std::ranges::sort(strided_, {}, [&](const Pending& pending) {
    return std::pair(row_of(pending), pending.place.address.displacement);
  });
  std::vector<ValueId> columns;
  for (std::size_t first = 0; first < strided_.size(); first += columns.size()) {
    const Place& place = strided_[first].place;
    const auto is_next = [&](const Pending& pending) {
      return row_of(pending) == row_of(strided_[first]) &&
             std::ssize(columns) < room_for_columns(place) &&
             pending.place.address.displacement ==
                 place.address.displacement + std::ssize(columns) * size_of(place.element);
    };
    columns.clear();
    for (std::size_t at = first; at < strided_.size() && is_next(strided_[at]); ++at) {
      columns.push_back(strided_[at].value);
    }
    if (columns.size() == 1) {
      store(strided_[first]);
    } else {
      builder_.store_tile(element_for(place.element), place.address,
                          builder_.known(place.stride).value(), columns);
    }
  }
  strided_.clear();
}

}  // namespace kiln::ir
