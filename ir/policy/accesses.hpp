#pragma once

#include <vector>

#include "ir/schedule/draft.hpp"

// What the rules for prefetches know of an access.
namespace kiln::ir {

/// The accesses of a loop's own steps and stores to arrays too large to stay in the cache.
std::vector<Prefetch> distant_accesses(const Loop& loop, const Draft& draft);

/// Whether steps along the dim use most of each line that is fetched for them.
bool is_dense_along(const Prefetch& access, DimId dim);

/// Where rows lie end to end, a strip of them is one stream of `bytes`. Has each turn of the
/// `loops`, outermost first, fetch its share of the strip after this one.
void fetch_next_strip(Prefetch access, std::int64_t bytes, Path loops, Draft& draft);

}  // namespace kiln::ir
