#pragma once

#include "ir/fuse/cutter.hpp"

namespace kiln::ir {

/// The positions of the `count` greatest elements along the last axis, by sorts of keys. If each
/// element is the result of a reduction, it `is_costly` to look at twice.
NodeId positions_of_greatest(NodeId elements, Extent count, bool is_costly, Cutter& cutter);

}  // namespace kiln::ir
