#pragma once

// What the rows of the table in functions.cpp point at.

#include <optional>
#include <vector>

#include "ir/lang/call.hpp"

namespace kiln::ir::lang::define {

// elementwise.cpp
Object operation(const Call& call);
Object swapped_operation(const Call& call);
Object positive(const Call& call);
Object square(const Call& call);
Object power(const Call& call);
Object where(const Call& call);
Object clip(const Call& call);
Object relu(const Call& call);
Object leaky_relu(const Call& call);
Object elu(const Call& call);
Object astype(const Call& call);
Object stop_gradient(const Call& call);

// floats.cpp
Object fmod(const Call& call);
Object extreme_number(const Call& call);
Object nextafter(const Call& call);
Object signbit(const Call& call);
Object reciprocal(const Call& call);
Object deg2rad(const Call& call);
Object rad2deg(const Call& call);
Object isclose(const Call& call);
Object nan_to_num(const Call& call);
/// The test of `isclose`, by the call's `rtol` and `atol`.
Tensor is_within_tolerance(const Call& call, Tensor distance, Tensor size);

// complex.cpp. As everywhere here, for real arguments. For complex ones see complex_functions.cpp.
Object complex(const Call& call);
Object imag(const Call& call);
Object angle(const Call& call);

// reductions.cpp. A row whose operation is `isnan` leaves those elements out.
Object total(const Call& call);
Object count_nonzero(const Call& call);
Object extreme(const Call& call);
Object quantifier(const Call& call);
Object mean(const Call& call);
Object variance(const Call& call);
Object deviation(const Call& call);
Object logsumexp(const Call& call);
Object softmax(const Call& call);
Object log_softmax(const Call& call);
Object layer_norm(const Call& call);
Object rms_norm(const Call& call);

// scans.cpp
Object cumulative(const Call& call);
Object linear_scan(const Call& call);

// scatter.cpp
Object scatter(const Call& call);
Object scatter_add(const Call& call);
Object bincount(const Call& call);

// order.cpp. The row's reduction says what comes first, and whether positions are wanted.
Object in_order(const Call& call);
Object median(const Call& call);

// views.cpp
Object transpose(const Call& call);
Object reshape(const Call& call);
Object flip(const Call& call);
Object broadcast_to(const Call& call);
Object concatenate(const Call& call);
Object stack(const Call& call);
/// The elements in C order, along one axis.
Tensor flattened(Tensor x);
/// `concatenate` of tensors of one type, and `broadcast_to`, with their errors.
Tensor joined(std::vector<Tensor> parts, std::size_t axis);
Tensor stretched(Tensor x, const Shape& shape);
/// `ravel`, `concatenate` and `reshape`, which take dynamic axes too. `unknown` is the axis of -1.
Tensor raveled(Tracer& tracer, Tensor x);
Tensor concatenated(Tracer& tracer, std::vector<Tensor> parts, std::size_t axis);
Tensor reshaped(Tracer& tracer, Tensor x, const Shape& wanted,
                std::optional<std::size_t> unknown = {});

// shapes.cpp
Object squeeze(const Call& call);
Object expand_dims(const Call& call);
Object swapaxes(const Call& call);
Object moveaxis(const Call& call);
Object ravel(const Call& call);
Object repeat(const Call& call);
Object tile(const Call& call);
Object roll(const Call& call);
Object diagonal(const Call& call);
Object diff(const Call& call);
Object tril(const Call& call);
Object triu(const Call& call);

// windows.cpp
Object pad(const Call& call);
Object sliding_window_view(const Call& call);

// products.cpp
Object matmul(const Call& call);
Object dot(const Call& call);
Object vecdot(const Call& call);
Object outer(const Call& call);
Object tensordot(const Call& call);
Object einsum(const Call& call);

// bits.cpp
Object bitwise_count(const Call& call);
Object bitcast(const Call& call);
Object view(const Call& call);

// creation.cpp
Object zeros(const Call& call);
Object ones(const Call& call);
Object full(const Call& call);
Object zeros_like(const Call& call);
Object ones_like(const Call& call);
Object full_like(const Call& call);
Object arange(const Call& call);
Object eye(const Call& call);
Object linspace(const Call& call);
/// A value as an element of a tensor of that type.
Tensor filling(Tracer& tracer, const Object& value, Type type);

// random.cpp
Object random_bits(const Call& call);
Object random_uniform(const Call& call);
Object random_normal(const Call& call);

// indexing.cpp
Object getitem(const Call& call);
Object take(const Call& call);
Object take_along_axis(const Call& call);

// searches.cpp
Object searchsorted(const Call& call);
Object interp(const Call& call);

// grad.cpp
Object grad(const Call& call);

}  // namespace kiln::ir::lang::define
