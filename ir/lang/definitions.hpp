#pragma once

// What the rows of the table in functions.cpp point at.

#include "ir/lang/call.hpp"

namespace kiln::ir::lang::define {

// elementwise.cpp
Term operation(const Call& call);
Term swapped_operation(const Call& call);
Term positive(const Call& call);
Term square(const Call& call);
Term power(const Call& call);
Term where(const Call& call);
Term clip(const Call& call);
Term relu(const Call& call);
Term leaky_relu(const Call& call);
Term elu(const Call& call);
Term astype(const Call& call);
Term bitcast(const Call& call);
Term stop_gradient(const Call& call);

// reductions.cpp
Term total(const Call& call);
Term extreme(const Call& call);
Term quantifier(const Call& call);
Term mean(const Call& call);
Term variance(const Call& call);
Term deviation(const Call& call);
Term logsumexp(const Call& call);
Term softmax(const Call& call);
Term log_softmax(const Call& call);
Term layer_norm(const Call& call);
Term rms_norm(const Call& call);

// views.cpp
Term transpose(const Call& call);
Term reshape(const Call& call);
Term flip(const Call& call);
Term broadcast_to(const Call& call);
Term arange(const Call& call);
Term concatenate(const Call& call);
Term stack(const Call& call);
/// The elements in C order, along one axis.
Tensor flattened(Tensor x);

// indexing.cpp
Term getitem(const Call& call);
Term take(const Call& call);
Term take_along_axis(const Call& call);

// grad.cpp
Term grad(const Call& call);

}  // namespace kiln::ir::lang::define
