// The limit that the memory system sets: a loop that moves a workload's bytes and computes nothing.

#include <algorithm>
#include <cstdint>

#ifdef __AVX__
#include <immintrin.h>
#endif

namespace {

#if defined(__AVX512F__)
using Vector = __m512i;
void stream(Vector* to, Vector value) { _mm512_stream_si512(to, value); }
#elif defined(__AVX__)
using Vector = __m256i;
void stream(Vector* to, Vector value) { _mm256_stream_si256(to, value); }
#else
using Vector __attribute__((vector_size(16))) = std::int64_t;
void stream(Vector* to, Vector value) { *to = value; }
#endif

constexpr std::int64_t kVectorsInLine = 64 / sizeof(Vector);

/// The complement keeps the compiler from calling memcpy, and the result from dropping the loads.
std::int64_t move(const Vector* from, std::int64_t reads, Vector* to, std::int64_t writes,
                  bool streaming) {
  const std::int64_t copies = std::min(reads, writes);
  if (streaming) {
    for (std::int64_t i = 0; i < copies; ++i) stream(to + i, ~from[i]);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < copies; ++i) to[i] = ~from[i];
  }
  Vector even{};
  Vector odd{};
#pragma GCC unroll 4
  for (std::int64_t i = copies; i + 1 < reads; i += 2) {
    even |= from[i];
    odd |= from[i + 1];
  }
#pragma GCC unroll 4
  for (std::int64_t i = copies; i < writes; ++i) to[i] = even + reads;
#ifdef __AVX__
  _mm_sfence();
#endif
  return (even | odd)[0];
}

}  // namespace

extern "C" int move_lines(const Vector* from, std::int64_t lines_read, Vector* to,
                          std::int64_t lines_written, int streaming, int threads) {
  const std::int64_t reads = lines_read / threads * kVectorsInLine;
  const std::int64_t writes = lines_written / threads * kVectorsInLine;
  std::int64_t seen = 0;
#pragma omp parallel for num_threads(threads) reduction(| : seen) if (threads > 1)
  for (int part = 0; part < threads; ++part) {
    seen |= move(from + part * reads, reads, to + part * writes, writes, streaming != 0);
  }
  return static_cast<int>(seen);
}
