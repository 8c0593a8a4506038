#pragma once

#include "ir/lang/call.hpp"

// More of what the rows of the table in functions.cpp point at.

namespace kiln::ir::lang::define {

// scans.cpp
Object cumulative(const Call& call);
Object linear_scan(const Call& call);

// scatter.cpp
Object scatter(const Call& call);
Object scatter_add(const Call& call);
Object bincount(const Call& call);

// order.cpp
Object sort(const Call& call);
Object argsort(const Call& call);
Object topk(const Call& call);
Object argtopk(const Call& call);
Object median(const Call& call);

}  // namespace kiln::ir::lang::define
