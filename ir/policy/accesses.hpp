#pragma once

#include <vector>

#include "ir/schedule/draft.hpp"

// What the rules for prefetches know of an access.
namespace kiln::ir {

/// The accesses of a loop's own steps and stores to arrays too large to stay in the cache.
std::vector<Prefetch> distant_accesses(const Loop& loop, const Draft& draft);

/// Whether steps along the dim use most of each line that is fetched for them.
bool is_dense_along(const Prefetch& access, DimId dim);

}  // namespace kiln::ir
