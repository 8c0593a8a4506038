#include "jit/run/copy.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "jit/run/arena.hpp"
#include "jit/run/overlap.hpp"

namespace kiln::detail {
namespace {

/// So many runs of bytes, at these distances.
struct Row {
  std::int64_t length = 1;
  std::int64_t from_stride = 0;
  std::int64_t to_stride = 0;
};

/// A constant size makes each `memcpy` one move.
template <std::int64_t kBytes>
void copy_short_runs(const std::byte* from, std::byte* to, Row row, const StopFlag& stop) {
  for (std::int64_t at = 0; at < row.length && !is_set(stop); ++at) {
    std::memcpy(to + at * row.to_stride, from + at * row.from_stride, kBytes);
  }
}

void copy_runs(const std::byte* from, std::byte* to, Row row, std::int64_t bytes,
               const StopFlag& stop) {
  if (bytes == 1) return copy_short_runs<1>(from, to, row, stop);
  if (bytes == 2) return copy_short_runs<2>(from, to, row, stop);
  if (bytes == 4) return copy_short_runs<4>(from, to, row, stop);
  if (bytes == 8) return copy_short_runs<8>(from, to, row, stop);
  constexpr std::int64_t kBetweenPolls = std::int64_t{16} << 20;
  for (std::int64_t at = 0; at < row.length; ++at) {
    for (std::int64_t done = 0; done < bytes; done += kBetweenPolls) {
      if (is_set(stop)) return;
      std::memcpy(to + at * row.to_stride + done, from + at * row.from_stride + done,
                  static_cast<std::size_t>(std::min(bytes - done, kBetweenPolls)));
    }
  }
}

}  // namespace

std::int64_t distinct_elements(const View& layout) noexcept {
  std::int64_t count = 1;
  for (const Axis& axis : axes_by_step(layout)) count *= axis.stride != 0 ? axis.length : 1;
  return count;
}

bool is_sparse(const View& layout) noexcept {
  constexpr std::int64_t kTrifle = std::int64_t{16} << 10;
  return (known_reach(layout).size() - kTrifle) / 4 >
         distinct_elements(layout) * size_of(layout.type());
}

View with_gaps(const View& layout, Gaps gaps) {
  Dims strides = layout.byte_strides();
  // The steps that would follow on from the inner axes without a gap, before and now.
  std::int64_t old_span = size_of(layout.type());
  std::int64_t span = old_span;
  for (const Axis& axis : axes_by_step(layout)) {
    const std::int64_t old_step = std::abs(axis.stride);
    if (old_step == 0) continue;
    std::int64_t step = span;
    if (gaps != Gaps::closed && old_step != old_span) {
      constexpr std::int64_t kPage = 4096;
      step = gaps == Gaps::narrowed ? static_cast<std::int64_t>(aligned(span + kAlignment + 1))
                                    : (span / kPage + 1) * kPage + old_step % kPage;
      if (span == old_span) step = std::min(step, old_step);
    }
    strides[axis.position] = axis.stride < 0 ? -step : step;
    old_span = old_step * axis.length;
    span = step * axis.length;
  }
  View changed(layout.type(), layout.shape(), strides);
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.symbol(axis) >= 0)
      changed = changed.dynamic(static_cast<int>(axis), layout.symbol(axis));
  }
  return changed;
}

bool has_gaps(const View& layout) noexcept {
  std::int64_t covered = size_of(layout.type());
  for (const Axis& axis : axes_by_step(layout)) {
    if (std::abs(axis.stride) > covered) return true;
    covered += (axis.length - 1) * std::abs(axis.stride);
  }
  return false;
}

View on_fresh_memory(const View& layout, int device, void* stream) {
  const auto origin = static_cast<std::uintptr_t>(-known_reach(layout).low);
  return layout.with_data(reinterpret_cast<void*>(origin)).on_device(device, stream);
}

void copy_elements(const View& from, std::byte* to, const Dims& to_strides,
                   const StopFlag& stop) noexcept {
  // Inner axes that are alike and leave no gap, in either direction, join one run of bytes.
  const auto* source = static_cast<const std::byte*>(from.data());
  std::int64_t run = size_of(from.type());
  ir::InlineVector<Row, kMaxRank> rows;
  for (const Axis& axis : axes_by_step(from)) {
    if (std::abs(axis.stride) > run || axis.stride != to_strides[axis.position]) {
      rows.push_back({axis.length, axis.stride, to_strides[axis.position]});
      continue;
    }
    run += (axis.length - 1) * std::abs(axis.stride);
    const std::int64_t back = (axis.length - 1) * std::min<std::int64_t>(axis.stride, 0);
    source += back;
    to += back;
  }
  if (rows.empty()) rows.push_back({});

  std::array<std::int64_t, kMaxRank> index{};
  while (!is_set(stop)) {
    copy_runs(source, to, rows[0], run, stop);
    std::size_t at = 1;
    for (; at < rows.size() && ++index[at] == rows[at].length; ++at) {
      source -= (rows[at].length - 1) * rows[at].from_stride;
      to -= (rows[at].length - 1) * rows[at].to_stride;
      index[at] = 0;
    }
    if (at == rows.size()) return;
    source += rows[at].from_stride;
    to += rows[at].to_stride;
  }
}

}  // namespace kiln::detail
