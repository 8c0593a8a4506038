#pragma once

#include <optional>

#include "ir/fuse/cutter.hpp"

namespace kiln::ir {

/// How to cut the axis of a scan whose other axes leave too little for the lanes and threads.
std::optional<Cut> cut_for_scan(const Node& scan, Cutter& cutter);

/// One pass finds what each piece does to a state, a scan of those finds the state before each
/// piece, and a second pass runs the pieces side by side.
NodeId scan_in_pieces(const Node& scan, const Cut& cut, Cutter& cutter);

}  // namespace kiln::ir
