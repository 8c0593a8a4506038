// The bits of elements, counted or read as another type. Bytes are in little-endian order.

#include <utility>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

Type bits_of(Type type) { return integer_type(Family::unsigned_integer, size_of(type)); }

Tensor as_bits(Tensor x) { return bitcast(x, bits_of(x.type())); }

/// Each element as several narrower ones.
Tensor split(Tensor x, Type narrow) {
  const int parts = size_of(x.type()) / size_of(narrow);
  const std::size_t rank = x.rank();
  Shape shape = x.shape();
  shape.back() = checked_length(Number::Wide{shape.back().length()} * parts);
  std::vector<Tensor> pieces;
  for (int part = 0; part < parts; ++part) {
    const Tensor low = part == 0 ? x : map(Op::right_shift, x, 8 * size_of(narrow) * part);
    pieces.push_back(insert_axis(cast(low, narrow), rank));
  }
  return x.tape->reshape(joined(std::move(pieces), rank), shape);
}

/// Each run of neighbours as one wider element. The fuser makes one load of a pair that lies in
/// memory, so this goes by pairs.
Tensor merged(Tensor x, Type wide) {
  while (x.type() != wide) {
    const Type twice = integer_type(Family::unsigned_integer, 2 * size_of(x.type()));
    Shape shape = x.shape();
    shape.back() = shape.back().length() / 2;
    const auto half = [&](int which) {
      ViewMap sources = identity_sources(shape.size());
      sources.back() = {sources.back().axis, 2, which};
      return cast(x.tape->view(x, sources, shape), twice);
    };
    const Tensor low = half(0);
    x = map(Op::bitwise_or, low, map(Op::left_shift, half(1), 8 * size_of(x.type())));
  }
  return x;
}

}  // namespace

Object bitwise_count(const Call& call) {
  const Object count = call.tracer.apply(Op::bitwise_count, {call[0]});
  return count.is_weak() ? count : call.tracer.cast(count, Type::u8);
}

Object bitcast(const Call& call) {
  const Tensor x = call.tensor(0);
  const Type type = call.type(1);
  if (size_of(type) != size_of(x.type())) {
    refuse(Error::Kind::type, "cannot bitcast {} to {}: their elements have {} and {} bytes",
           describe(x), name_of(type), size_of(x.type()), size_of(type));
  }
  return bitcast(x, type);
}

Object view(const Call& call) {
  const Tensor x = call.tensor(0);
  const Type type = call.type(1);
  if (type == x.type()) return x;
  if (size_of(type) == size_of(x.type())) return bitcast(call);
  if (x.rank() == 0) {
    refuse(Error::Kind::value, "cannot view {} as {}: it has no last axis to grow or shrink",
           describe(x), name_of(type));
  }
  const Number::Wide bytes = Number::Wide{call.fixed_length(x, x.rank() - 1)} * size_of(x.type());
  if (bytes % size_of(type) != 0) {
    refuse(Error::Kind::value,
           "cannot view {} as {}: the {} bytes of its last axis are no multiple of {}", describe(x),
           name_of(type), bytes, size_of(type));
  }
  const auto regroup = size_of(type) < size_of(x.type()) ? split : merged;
  return bitcast(regroup(as_bits(x), bits_of(type)), type);
}

}  // namespace kiln::ir::lang::define
