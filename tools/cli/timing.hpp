#pragma once

#include <cstdint>
#include <functional>

namespace kiln::cli {

/// Seconds for one call of `work`: the mean over the fastest of many batches.
double best_time(const std::function<void()>& work);

/// Seconds that up to `threads` threads need to read and write so many bytes, computing nothing.
double time_to_move(std::int64_t bytes_read, std::int64_t bytes_written, int threads);

}  // namespace kiln::cli
