#include <algorithm>
#include <array>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/derivatives.hpp"
#include "ir/lang/dynamic.hpp"
#include "ir/lang/look_ups.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// The elements that a slice picks.
struct Picked {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

dynamic::Slice read_slice(const Call& call, const Object& slice) {
  const std::span<const Object> parts = call.tracer.items(slice);
  const std::int64_t step = parts[2].is_given() ? call.integer(parts[2], "a slice's step") : 1;
  if (step == 0) refuse(Error::Kind::value, "a slice's step cannot be 0");
  const auto bound = [&](const Object& part) {
    return part.is_given() ? std::optional(call.integer(part, "a slice's bound")) : std::nullopt;
  };
  return {bound(parts[0]), bound(parts[1]), step};
}

Picked resolve_slice(const Call& call, const Object& object, std::int64_t length) {
  const dynamic::Slice slice = read_slice(call, object);
  const std::int64_t step = slice.step;
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + length;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + length : *given, low, high) : otherwise;
  };
  const std::int64_t first = bound(slice.start, step > 0 ? low : high);
  const std::int64_t stop = bound(slice.stop, step > 0 ? high : low);
  const std::int64_t distance = step > 0 ? stop - first : first - stop;
  const std::int64_t count = distance > 0 ? ((distance - 1) / std::abs(step)) + 1 : 0;
  return {first, count > 1 ? step : 1, count};
}

std::int64_t resolve_index(const Call& call, const Object& object, std::int64_t length) {
  const std::int64_t index = call.integer(object, "an index here");
  if (index < -length || index >= length) {
    refuse(Error::Kind::index, "index {} is out of range for a length of {}",
           to_string(object.number), length);
  }
  return index < 0 ? index + length : index;
}

Object item_of_sequence(const Call& call) {
  const std::span<const Object> items = call.items(0);
  const auto at = [&](std::int64_t index) { return items[static_cast<std::size_t>(index)]; };
  if (call[1].kind != Object::Kind::slice)
    return at(resolve_index(call, call[1], std::ssize(items)));
  const Picked picked = resolve_slice(call, call[1], std::ssize(items));
  std::vector<Object> chosen;
  chosen.reserve(static_cast<std::size_t>(picked.count));
  for (std::int64_t i = 0; i < picked.count; ++i)
    chosen.push_back(at(picked.first + (i * picked.step)));
  return call.tracer.sequence(call[0].kind, chosen);
}

bool is_whole_slice(const Call& call, const Object& item) {
  return item.kind == Object::Kind::slice &&
         std::ranges::none_of(call.tracer.items(item), &Object::is_given);
}

/// An index that is computed, and the axis that it looks up in.
struct Pick {
  const Object* item;
  std::size_t axis;
};

struct Sliced {
  Tensor tensor;
  InlineVector<Pick, kMaxRank> picks;  ///< Their axes are still whole.
  /// Where NumPy puts the axes of the picks: in their place if they and the integers stand side by
  /// side, and else first.
  std::size_t place = 0;
};

bool is_pick(const Object& item) { return item.is_value() && item.kind != Object::Kind::literal; }

/// Applies integers, slices, `None` and `...` to the axes of `x` after the first `skipped`.
Sliced basic_index(const Call& call, Tensor x, std::span<const Object> items, std::size_t skipped) {
  const Shape from = x.shape();
  const auto count = [&](Object::Kind kind) {
    return static_cast<std::size_t>(std::ranges::count(items, kind, &Object::kind));
  };
  const std::size_t used =
      skipped + items.size() - count(Object::Kind::none) - count(Object::Kind::ellipsis);
  if (count(Object::Kind::ellipsis) > 1)
    refuse(Error::Kind::index, "an index can have only one ...");
  if (used > from.size()) {
    refuse(Error::Kind::index, "{} has {} axes, and was given {} indices", describe(x), from.size(),
           used);
  }
  check_rank(from.size() + count(Object::Kind::none) - count(Object::Kind::literal));

  Sliced sliced;
  ViewMap sources;
  Shape shape;
  const auto keep = [&](std::size_t axes) {
    for (; axes > 0; --axes) {
      const Extent extent = x.shape()[sources.size()];
      sources.push_back({static_cast<int>(shape.size()), 1, 0});
      shape.push_back(extent);
    }
  };
  keep(skipped);
  int runs = 0;
  for (const Object& item : items) {
    if (item.is_value() && (&item == items.data() || !(&item)[-1].is_value())) {
      sliced.place = ++runs == 1 ? shape.size() : 0;
    }
    if (item.kind == Object::Kind::none) {
      shape.push_back(1);
    } else if (item.kind == Object::Kind::ellipsis) {
      keep(from.size() - used);
    } else if (is_pick(item) || is_whole_slice(call, item)) {
      if (is_pick(item)) sliced.picks.push_back({&item, shape.size()});
      keep(1);
    } else if (item.is_sequence()) {
      refuse(Error::Kind::type, "cannot index with {}: use an integer tensor, or stack",
             call.tracer.describe(item));
    } else if (const Extent extent = from[sources.size()]; extent.is_symbolic()) {
      const std::size_t axis = sources.size();
      if (item.kind == Object::Kind::slice) {
        x = dynamic::sliced(call.tracer, x, axis, read_slice(call, item));
        keep(1);
      } else {
        x = dynamic::indexed(call.tracer, x, axis, call.integer(item, "an index here"));
        sources.push_back({});
      }
    } else if (item.kind == Object::Kind::slice) {
      const Picked picked = resolve_slice(call, item, extent.length());
      sources.push_back({static_cast<int>(shape.size()), picked.step, picked.first});
      shape.push_back(picked.count);
    } else {
      sources.push_back({.offset = resolve_index(call, item, extent.length())});
    }
  }
  keep(from.size() - sources.size());
  sliced.tensor = x.tape->view(x, sources, shape);
  return sliced;
}

Tensor index_tensor(const Call& call, const Object& object) {
  const Type type = call.tracer.type_of(object);
  if (!is_integer(type)) {
    refuse(Error::Kind::type, "an index must be an integer, not {}{}", call.tracer.describe(object),
           type == Type::boolean ? "; to apply a mask use where" : "");
  }
  return call.tracer.tensor(object, object.is_weak() ? Type::i64 : type);
}

/// Looks up along several axes at once, by indices that broadcast against each other. The first
/// brings in their axes, and each of the others then leaves its own axis with one element.
Tensor look_up_all(const Call& call, const Sliced& sliced) {
  InlineVector<Tensor, kMaxRank> indices;
  Permutation picked;
  for (const Pick& pick : sliced.picks) {
    indices.push_back(index_tensor(call, *pick.item));
    picked.push_back(pick.axis);
  }
  Permutation order;
  for (std::size_t axis = 0; axis < sliced.tensor.rank(); ++axis) {
    if (std::ranges::count(picked, axis) == 0) order.push_back(axis);
  }
  for (std::size_t at = 0; at < picked.size(); ++at)
    order.insert(order.begin() + sliced.place + at, picked[at]);

  const Shape common = broadcast_shape(indices);
  const Tensor table = permuted(sliced.tensor, order);
  Tensor x = look_up(table, broadcast(indices[0], common), sliced.place);
  const std::size_t axis = sliced.place + common.size();
  for (const Tensor next : std::span(indices).subspan(1)) {
    Shape shape = x.shape();
    shape[axis] = 1;
    const Tensor placed = placed_at(broadcast(next, common), sliced.place, shape);
    x = drop_axes(gather(x, placed, axis), AxisSet{1} << axis);
  }
  return with_flat_gradient(x, table, indices, sliced.place);
}

/// The indices brought within the axis, by `clip` or else by wrapping around.
Object confined(const Call& call, const Object& given, Extent length, bool clips) {
  Tracer& tracer = call.tracer;
  if (length == 0) return given;
  Object indices = given;
  if (!given.is_integer_literal()) {
    const Tensor own = index_tensor(call, given);
    const bool is_short = !length.is_symbolic() && length.length() <= INT32_MAX;
    const bool fits_i32 = is_short && (size_of(own.type()) <= 2 || own.type() == Type::i32);
    indices = own.type() == Type::u64 ? own : promote(own, fits_i32 ? Type::i32 : Type::i64);
  }
  const Object count = tracer.object_of(length);
  if (!clips) return tracer.apply(Op::remainder, {indices, count});
  const Object last = tracer.apply(Op::subtract, {count, Number::of_integer(1)});
  return tracer.apply(Op::minimum, {tracer.apply(Op::maximum, {indices, Number()}), last});
}

}  // namespace

Object getitem(const Call& call) {
  if (call[0].is_sequence()) return item_of_sequence(call);
  const Tensor x = call.tensor(0);
  const Sliced sliced = basic_index(
      call, x, call[1].kind == Object::Kind::tuple ? call.items(1) : std::span(&call[1], 1), 0);
  return sliced.picks.empty() ? sliced.tensor : look_up_all(call, sliced);
}

Object take(const Call& call) {
  constexpr auto kModes = std::to_array<std::string_view>({"raise", "clip", "wrap"});
  const Tensor x = call[2].is_given() ? call.tensor(0) : flattened(call.tensor(0));
  const std::size_t axis = call.optional_axis(2, 0, x.rank());
  const std::string_view mode = kModes[call.choice(3, kModes)];
  const Object indices =
      mode == "raise" ? call[1] : confined(call, call[1], x.shape()[axis], mode == "clip");
  if (indices.is_integer_literal()) return basic_index(call, x, {&indices, 1}, axis).tensor;
  return look_up(x, index_tensor(call, indices), axis);
}

Object take_along_axis(const Call& call) {
  const Tensor x = call[2].kind == Object::Kind::none ? flattened(call.tensor(0)) : call.tensor(0);
  const Tensor indices = index_tensor(call, call[1]);
  const std::size_t axis = call.optional_axis(2, -1, x.rank());
  Shape table_shape = x.shape();
  Shape shape = indices.shape();
  bool agree = table_shape.size() == shape.size();
  for (std::size_t other = 0; agree && other < shape.size(); ++other) {
    if (other == axis) continue;
    if (shape[other] == 1) shape[other] = table_shape[other];
    if (table_shape[other] == 1) table_shape[other] = shape[other];
    agree = table_shape[other] == shape[other];
  }
  if (!agree) {
    refuse(Error::Kind::value,
           "take_along_axis cannot index {} with {}: they need the same rank, and must broadcast "
           "on every axis but {}",
           describe(x), describe(indices), axis);
  }
  const Tensor table = broadcast(x, table_shape);
  return gather(table, broadcast(indices, shape), axis);
}

}  // namespace kiln::ir::lang::define
