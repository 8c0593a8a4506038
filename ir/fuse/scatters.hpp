#pragma once

#include "ir/fuse/cutter.hpp"

namespace kiln::ir {

/// Gives each piece of many additions a small table of its own. If the result may be written over
/// the table, it also sees to it that a bad index leaves that as it was.
NodeId scatter_on_cpu(Node scatter, bool may_be_in_place, Cutter& cutter);

/// A `scatter_add` in which each element of the table sums the updates whose index is its position.
NodeId scatter_as_sums(const Node& scatter, Cutter& cutter);

}  // namespace kiln::ir
