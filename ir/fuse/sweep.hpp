#pragma once

#include "ir/fuse/sketch.hpp"

namespace kiln::ir {

/// Fills in a sketch that has only its traits and arrays. It goes once through the graph, from the
/// results down. So when it comes to a node it knows every demand for it, and can decide for good:
/// either the demands pass on to the operands, or the node is stored and they end there.
void sweep(Sketch& sketch, Quantities& quantities);

}  // namespace kiln::ir
