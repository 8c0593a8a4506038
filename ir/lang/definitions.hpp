#pragma once

// What the rows of the table in functions.cpp point at.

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
Object bitcast(const Call& call);
Object stop_gradient(const Call& call);

// reductions.cpp
Object total(const Call& call);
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

// views.cpp
Object transpose(const Call& call);
Object reshape(const Call& call);
Object flip(const Call& call);
Object broadcast_to(const Call& call);
Object arange(const Call& call);
Object concatenate(const Call& call);
Object stack(const Call& call);
/// The elements in C order, along one axis.
Tensor flattened(Tensor x);

// indexing.cpp
Object getitem(const Call& call);
Object take(const Call& call);
Object take_along_axis(const Call& call);

// grad.cpp
Object grad(const Call& call);

}  // namespace kiln::ir::lang::define
