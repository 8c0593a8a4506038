#pragma once

// Moving elements along a dynamic axis. The planner cannot cut a loop of unknown length at a seam,
// so all but a slice from a fixed start are look-ups by computed indices.

#include <optional>
#include <span>

#include "ir/lang/lengths.hpp"
#include "ir/lang/tracer.hpp"

namespace kiln::ir::lang::dynamic {

/// The extent that a number stands for, if it is a polynomial or a quotient of dynamic lengths.
std::optional<Extent> extent_of(Tracer& tracer, const Object& number);

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

Tensor sliced(Tracer& tracer, Tensor x, std::size_t axis, const Slice& slice);
/// The axis stays, with length 1.
Tensor indexed(Tracer& tracer, Tensor x, std::size_t axis, std::int64_t index);
Tensor rolled(Tracer& tracer, Tensor x, std::size_t axis, Number::Wide shift);
Tensor windows(Tracer& tracer, Tensor x, std::size_t axis, std::int64_t size);
Tensor padded(Tracer& tracer, Tensor x, const Padding& padding, Tensor fill);
/// Of parts that agree in type, and on the other axes.
Tensor joined(Tracer& tracer, std::span<const Tensor> parts, std::size_t axis);
/// The extent on the axis `unknown`, given as 1, is worked out. Nothing if no lengths would suit.
std::optional<Tensor> reshaped(Tracer& tracer, Tensor x, Shape shape,
                               std::optional<std::size_t> unknown = {});

}  // namespace kiln::ir::lang::dynamic
