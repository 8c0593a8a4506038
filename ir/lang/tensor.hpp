#pragma once

// Tensor algebra for the definitions of composite functions and derivatives. Shapes broadcast, but
// types never promote: that is for the operands that users give (see tracer.hpp).

#include <limits>
#include <span>
#include <string>

#include "ir/lang/tape.hpp"

namespace kiln::ir::lang {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// A tensor, or a number that takes the type of the tensor beside it.
struct Operand {
  // NOLINTBEGIN(*-explicit-*)
  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}
  // NOLINTEND(*-explicit-*)

  Tensor tensor;
  double number = 0;
};

Tensor map(Op op, Tensor x);
Tensor map(Op op, Operand a, Operand b);
Tensor where(Tensor condition, Operand a, Operand b);

inline Tensor operator-(Tensor x) { return map(Op::negative, x); }
inline Tensor operator+(Operand a, Operand b) { return map(Op::add, a, b); }
inline Tensor operator-(Operand a, Operand b) { return map(Op::subtract, a, b); }
inline Tensor operator*(Operand a, Operand b) { return map(Op::multiply, a, b); }
inline Tensor operator/(Operand a, Operand b) { return map(Op::divide, a, b); }
inline Tensor less(Operand a, Operand b) { return map(Op::less, a, b); }
inline Tensor equal(Operand a, Operand b) { return map(Op::equal, a, b); }

/// The axes stay, with length 1.
inline Tensor sum(Tensor x, AxisSet axes) { return x.tape->reduce(Reduction::sum, x, axes); }

/// The implicit conversion, which does not round to a 16-bit float.
Tensor promote(Tensor x, Type type);
/// As `astype`. The result is never untyped.
inline Tensor cast(Tensor x, Type type) { return x.tape->convert(Op::cast, x, type); }
inline Tensor bitcast(Tensor x, Type type) { return x.tape->convert(Op::bitcast, x, type); }
Tensor zeros(Tensor like, const Shape& shape);

/// "x (f32 3x4)" for an input, else "f32 3x4".
std::string describe(Tensor tensor);
/// Refuses a rank past the limit.
void check_rank(std::size_t rank);
inline AxisSet all_axes(std::size_t rank) { return (AxisSet{1} << rank) - 1; }

/// The shape that the tensors broadcast to, by NumPy's rule, or an error.
Shape broadcast_shape(std::span<const Tensor> tensors);
/// `x` stretched to a shape that it broadcasts to.
Tensor broadcast(Tensor x, const Shape& shape);
/// Drops axes of length 1, or adds one that becomes `axis`.
Tensor drop_axes(Tensor x, AxisSet axes);
Tensor insert_axis(Tensor x, std::size_t axis);
/// `count` elements along an axis, from `start` on.
Tensor narrow(Tensor x, std::size_t axis, std::int64_t start, std::int64_t count);
/// Backwards along an axis that is not dynamic.
Tensor reversed(Tensor x, std::size_t axis);
/// With axis `order[i]` as its axis `i`.
using Permutation = InlineVector<std::size_t, kMaxRank>;
Tensor permuted(Tensor x, const Permutation& order);
Tensor swapped(Tensor x, std::size_t a, std::size_t b);
/// Each run of `size` neighbours along an axis, with a new last axis that runs through it.
Tensor windows(Tensor x, std::size_t axis, std::int64_t size);
/// The elements whose indices on two axes of one length agree. The axis `kept` runs through them.
Tensor diagonal_of(Tensor x, std::size_t kept, std::size_t dropped);
/// Padded with `fill`, which has rank 0.
Tensor padded(Tensor x, const Padding& padding, Tensor fill);
/// 0, 1, 2 … along one axis of a shape of that rank, whose other axes have length 1.
Tensor counting(Tape& tape, Extent count, std::size_t axis, std::size_t rank);

/// Refuses a length that no tensor can have.
std::int64_t checked_length(Number::Wide length);

}  // namespace kiln::ir::lang
