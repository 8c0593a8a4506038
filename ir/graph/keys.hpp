#pragma once

// Keys: signed integers of 32 or 64 bits that are in the order of the elements, with NaN last.

#include "ir/graph/builder.hpp"

namespace kiln::ir {

/// No two floats share a key, so `elements_of` gives back their very bits.
NodeId keys_of(GraphBuilder& builder, NodeId elements);
NodeId elements_of(GraphBuilder& builder, NodeId keys, Type type);
/// Keys in which the two zeros tie, and so do all NaNs.
NodeId tied_keys_of(GraphBuilder& builder, NodeId elements);

}  // namespace kiln::ir
