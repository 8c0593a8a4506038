#include "tools/cli/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <limits>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <emmintrin.h>
#define KILN_WITH_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define KILN_WITH_WIDE_VECTORS
#endif

namespace kiln::cli {
namespace {

using Vector = std::uint64_t __attribute__((vector_size(32)));

struct alignas(64) Line {
  Vector halves[2];
};

/// Past the last-level cache, stores that bypass it save reading each line before writing it.
inline void stream(Line& to, const Vector& value) {
#ifdef __x86_64__
  auto* quarters = reinterpret_cast<__m128i*>(&to);
  for (int at = 0; at < 4; ++at) _mm_stream_si128(quarters + at, _mm_set1_epi64x(value[0]));
#else
  to = {value, value};
#endif
}

/// Goes through both in step, as a kernel does. What is written depends on all that was read.
KILN_WITH_WIDE_VECTORS void move_lines(const Line* from, std::size_t reads, Line* to,
                                       std::size_t writes, bool streaming) {
  const std::size_t steps = std::max(reads, writes) / 16 + 1;
  const std::size_t reads_a_step = reads / steps + 1;
  const std::size_t writes_a_step = writes / steps + 1;
  Vector low{};
  Vector high{};
  for (std::size_t read = 0, written = 0; read < reads || written < writes;) {
    for (const std::size_t end = std::min(read + reads_a_step, reads); read < end; ++read) {
      low |= from[read].halves[0];
      high |= from[read].halves[1];
    }
    const Vector seen = low | high;
    const std::size_t end = std::min(written + writes_a_step, writes);
    for (; streaming && written < end; ++written) stream(to[written], seen);
    for (; written < end; ++written) to[written].halves[0] = to[written].halves[1] = seen;
  }
  to[0].halves[0] = low | high;
}

}  // namespace

double best_time(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr double kShortestBatch = 1e-3;
  constexpr double kTotal = 0.2;

  work();  // Compiles, starts threads and faults pages in.
  double best = std::numeric_limits<double>::infinity();
  double spent = 0;
  std::int64_t calls = 1;
  for (int batches = 0; batches < 3 || spent < kTotal; ++batches) {
    const Clock::time_point start = Clock::now();
    for (std::int64_t call = 0; call < calls; ++call) work();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, seconds / static_cast<double>(calls));
    spent += seconds;
    if (seconds < kShortestBatch) calls *= 2;
  }
  return best;
}

double time_to_move(std::int64_t bytes_read, std::int64_t bytes_written, int threads) {
  // More threads than CPUs would take turns, and a small share would not repay handing it over.
  constexpr std::int64_t kSmallestShare = 64 << 10;
  const auto useful = std::min<std::int64_t>(std::thread::hardware_concurrency(),
                                             (bytes_read + bytes_written) / kSmallestShare);
  threads = std::clamp(static_cast<int>(useful), 1, threads);
  const auto time_share = [=](bool streaming) {
    const auto share = [=](std::int64_t bytes) { return bytes / threads / sizeof(Line) + 1; };
    const std::vector<Line> from(share(bytes_read));
    std::vector<Line> to(share(bytes_written));
    return best_time(
        [&] { move_lines(from.data(), from.size(), to.data(), to.size(), streaming); });
  };
  const auto time_all = [&](bool streaming) {
    std::vector<std::future<double>> shares(threads);
    for (auto& share : shares) share = std::async(std::launch::async, time_share, streaming);
    double slowest = 0;
    for (auto& share : shares) slowest = std::max(slowest, share.get());
    return slowest;
  };
  return std::min(time_all(false), time_all(true));
}

}  // namespace kiln::cli
