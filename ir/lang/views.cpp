// The basic ways to rearrange elements: transposing, reshaping, flipping, stretching and joining.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph/print.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/dynamic.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

using Wide = Number::Wide;

/// A shape as the products of its constant extents, with the symbols that separate them. Reshaping
/// may regroup within a product, so two shapes can be reshaped to each other if these are equal.
struct Factors {
  InlineVector<Wide, kMaxRank + 1> products = {1};
  Shape symbols;

  explicit Factors(const Shape& shape) {
    constexpr Wide kTooMany = Wide{1} << 63;
    for (const Extent extent : shape) {
      if (extent.is_symbolic()) {
        symbols.push_back(extent);
        products.push_back(1);
      } else {
        products.back() = std::min(products.back() * extent.length(), kTooMany);
      }
    }
  }
  friend bool operator==(const Factors&, const Factors&) = default;
};

/// The extent that -1 stands for, at an axis of `to` that now has 1.
std::optional<Extent> infer_extent(const Shape& from, const Shape& to, std::size_t axis) {
  const Factors have(from);
  const Factors want(to);
  const auto group = static_cast<std::size_t>(
      std::count_if(to.begin(), to.begin() + axis, [](Extent e) { return e.is_symbolic(); }));
  if (have.symbols.size() == want.symbols.size() + 1) return have.symbols[group];
  if (have.symbols.size() != want.symbols.size() || want.products[group] == 0) return std::nullopt;
  return static_cast<std::int64_t>(have.products[group] / want.products[group]);
}

bool has_symbols(const Shape& shape) { return std::ranges::any_of(shape, &Extent::is_symbolic); }

std::vector<Tensor> parts_to_join(const Call& call) {
  if (!call[0].is_sequence() || call[0].count == 0) {
    call.refuse_argument(0, "a list of one or more tensors");
  }
  call.tracer.tape().spend(call[0].count);
  const Type type = call.tracer.common_type(call.items(0));
  std::vector<Tensor> parts;
  for (const Object& part : call.items(0)) parts.push_back(call.tracer.tensor(part, type));
  return parts;
}

/// Joins neighbours in rounds, so that the tree is balanced.
Tensor join(std::vector<Tensor> parts, std::size_t axis) {
  while (parts.size() > 1) {
    for (std::size_t at = 0; at < parts.size(); at += 2) {
      const Tensor first = parts[at];
      parts[at / 2] =
          at + 1 < parts.size() ? first.tape->concat(first, parts[at + 1], axis) : first;
    }
    parts.resize((parts.size() + 1) / 2);
  }
  return parts[0];
}

/// Refuses parts that differ on another axis. Gives a part in which this axis is dynamic, if any.
std::optional<Tensor> check_joint(std::span<const Tensor> parts, std::size_t axis) {
  const Shape first = parts[0].shape();
  std::optional<Tensor> varying;
  for (const Tensor part : parts) {
    Shape shape = part.shape();
    const bool has_axis = shape.size() == first.size() && axis < shape.size();
    if (has_axis && std::exchange(shape[axis], first[axis]).is_symbolic()) varying = part;
    if (shape != first) {
      refuse(Error::Kind::value, "cannot concatenate {} with {}: they may differ only on axis {}",
             describe(parts[0]), describe(part), axis);
    }
  }
  return varying;
}

}  // namespace

Tensor flattened(Tensor x) {
  const Shape shape = x.shape();
  if (shape.size() == 1) return x;
  if (has_symbols(shape)) {
    refuse(Error::Kind::value,
           "cannot flatten {} here, since it has a dynamic axis: name an axis, or use ravel",
           describe(x));
  }
  return x.tape->reshape(x, {static_cast<std::int64_t>(Factors(shape).products[0])});
}

Tensor joined(std::vector<Tensor> parts, std::size_t axis) {
  if (const std::optional<Tensor> part = check_joint(parts, axis)) {
    refuse(Error::Kind::value, "cannot join along axis {} of {} here: it is dynamic", axis,
           describe(*part));
  }
  return join(std::move(parts), axis);
}

Tensor concatenated(Tracer& tracer, std::vector<Tensor> parts, std::size_t axis) {
  const bool is_dynamic = check_joint(parts, axis) && parts.size() > 1;
  return is_dynamic ? dynamic::joined(tracer, parts, axis) : join(std::move(parts), axis);
}

Tensor raveled(Tracer& tracer, Tensor x) {
  if (x.rank() == 1 || !has_symbols(x.shape())) return flattened(x);
  return reshaped(tracer, x, {1}, 0);
}

Tensor reshaped(Tracer& tracer, Tensor x, const Shape& wanted, std::optional<std::size_t> unknown) {
  Shape shape = wanted;
  const std::optional<Extent> inferred =
      unknown ? infer_extent(x.shape(), shape, *unknown) : std::nullopt;
  if (inferred) shape[*unknown] = *inferred;
  if (inferred.has_value() == unknown.has_value() && Factors(shape) == Factors(x.shape())) {
    return x.tape->reshape(x, shape);
  }
  const bool is_dynamic = has_symbols(x.shape()) || has_symbols(wanted);
  if (const auto y = is_dynamic ? dynamic::reshaped(tracer, x, wanted, unknown) : std::nullopt)
    return *y;
  std::string text;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    text += (axis == 0 ? "" : ", ") + (axis == unknown ? "-1" : to_string(shape[axis]));
  }
  refuse(Error::Kind::value, "cannot reshape {} to ({}): {}", describe(x), text,
         is_dynamic && unknown ? "the dynamic lengths do not tell what -1 stands for"
                               : "the numbers of elements do not agree");
}

Object transpose(const Call& call) {
  const Tensor x = call.tensor(0);
  const std::size_t rank = x.rank();
  if (call[1].is_given() &&
      (call.items(1).size() != rank || call.axes(1, rank) != all_axes(rank))) {
    refuse(Error::Kind::value, "transpose needs each of the {} axes of {} once, and was given {}",
           rank, describe(x), call.items(1).size());
  }
  Permutation order;
  for (std::size_t to = 0; to < rank; ++to) {
    order.push_back(call[1].is_given() ? call.axis(call.items(1)[to], rank) : rank - 1 - to);
  }
  return permuted(x, order);
}

Object reshape(const Call& call) {
  const Tensor x = call.tensor(0);
  check_rank(call.items(1).size());
  Shape shape;
  std::optional<std::size_t> unknown;
  for (const Object& item : call.items(1)) {
    const bool is_unknown = item.is_integer_literal() && item.number.integer() == -1;
    if (is_unknown && unknown) refuse(Error::Kind::value, "reshape can work out only one -1");
    if (is_unknown) unknown = shape.size();
    shape.push_back(is_unknown ? 1 : call.extent(item));
  }
  return reshaped(call.tracer, x, shape, unknown);
}

Object flip(const Call& call) {
  Tensor x = call.tensor(0);
  const Shape shape = x.shape();
  const AxisSet axes = call.axes(1, shape.size());
  ViewMap sources = identity_sources(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis)) continue;
    if (shape[axis].is_symbolic()) {
      x = dynamic::sliced(call.tracer, x, axis, {.step = -1});
    } else {
      sources[axis] = {static_cast<int>(axis), -1, shape[axis].length() - 1};
    }
  }
  return x.tape->view(x, sources, shape);
}

Tensor stretched(Tensor x, const Shape& shape) {
  const Shape from = x.shape();
  const auto stretches = [](Extent own, Extent wanted) { return own == 1 || own == wanted; };
  if (from.size() > shape.size() ||
      !std::equal(from.begin(), from.end(), shape.end() - from.size(), stretches)) {
    refuse(Error::Kind::value,
           "cannot broadcast {} to {}: only an axis of fixed length 1 stretches", describe(x),
           to_string(shape));
  }
  return broadcast(x, shape);
}

Object broadcast_to(const Call& call) {
  const Tensor x = call.tensor(0);
  return stretched(x, call.shape(1));
}

Object concatenate(const Call& call) {
  std::vector<Tensor> parts = parts_to_join(call);
  if (call[1].kind == Object::Kind::none) {
    for (Tensor& part : parts) part = raveled(call.tracer, part);
  }
  const std::size_t axis = call.optional_axis(1, 0, parts[0].rank());
  return concatenated(call.tracer, std::move(parts), axis);
}

Object stack(const Call& call) {
  std::vector<Tensor> parts = parts_to_join(call);
  const Tensor first = parts[0];
  const std::size_t axis = call.axis_or(1, 0, first.rank() + 1);
  for (Tensor& part : parts) {
    if (part.shape() != first.shape()) {
      refuse(Error::Kind::value, "cannot stack {} with {}: their shapes differ", describe(first),
             describe(part));
    }
    part = insert_axis(part, axis);
  }
  return join(std::move(parts), axis);
}

}  // namespace kiln::ir::lang::define
