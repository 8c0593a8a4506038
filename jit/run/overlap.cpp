#include "jit/run/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace kiln::detail {
namespace {

/// Far above any address space, and low enough that sums of a few offsets cannot overflow.
constexpr std::int64_t kMaxReach = std::int64_t{1} << 60;

/// The reach of the axes that matter when addresses are taken modulo `period`.
Reach reach_modulo(const View& layout, std::int64_t period) {
  Reach reach = {0, size_of(layout.type())};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t stride = layout.byte_strides()[axis];
    if (stride % period == 0) continue;
    (stride < 0 ? reach.low : reach.high) += (layout.shape()[axis] - 1) * stride;
  }
  return reach;
}

bool apart_modulo(const View& a, const View& b, std::int64_t distance, std::int64_t period) {
  if (period == 0) return false;
  const Reach first = reach_modulo(a, period);
  const Reach second = reach_modulo(b, period);
  const std::int64_t start = ((distance + second.low - first.low) % period + period) % period;
  return start >= first.size() && start + second.size() <= period;
}

}  // namespace

Axes axes_by_step(const View& layout) noexcept {
  Axes axes;
  for (std::size_t at = 0; at < layout.rank(); ++at) {
    const Axis axis = {at, layout.shape()[at], layout.byte_strides()[at]};
    if (axis.length == 1) continue;
    const auto is_outside = [&](Axis other) {
      return std::abs(other.stride) > std::abs(axis.stride);
    };
    axes.insert(std::find_if(axes.begin(), axes.end(), is_outside), axis);
  }
  return axes;
}

std::optional<Reach> reach_of(const View& layout) noexcept {
  std::int64_t bytes = size_of(layout.type());
  bool empty = false;
  for (const std::int64_t length : layout.shape()) {
    if (length < 0 || (length > 0 && __builtin_mul_overflow(bytes, length, &bytes))) return {};
    empty |= length == 0;
  }
  if (empty) return Reach{};

  Reach reach = {0, size_of(layout.type())};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::int64_t offset = 0;
    if (__builtin_mul_overflow(layout.shape()[axis] - 1, layout.byte_strides()[axis], &offset) ||
        offset < -kMaxReach || offset > kMaxReach) {
      return {};
    }
    (offset < 0 ? reach.low : reach.high) += offset;
    if (reach.size() > kMaxReach) return {};
  }
  return reach;
}

bool may_overlap_itself(const View& layout) noexcept {
  std::int64_t covered = size_of(layout.type());
  for (const Axis& axis : axes_by_step(layout)) {
    if (std::abs(axis.stride) < covered) return true;
    covered += (axis.length - 1) * std::abs(axis.stride);
  }
  return false;
}

bool interleave(const View& a, const View& b, std::int64_t distance) noexcept {
  // Any period is sound. Those worth trying are each stride, and what divides them all.
  std::int64_t divisor = 0;
  for (const View* layout : {&a, &b}) {
    for (const Axis& axis : axes_by_step(*layout)) {
      if (apart_modulo(a, b, distance, std::abs(axis.stride))) return true;
      divisor = std::gcd(divisor, axis.stride);
    }
  }
  return apart_modulo(a, b, distance, divisor);
}

bool same_layout(const View& a, const View& b) noexcept {
  if (size_of(a.type()) != size_of(b.type()) || a.rank() != b.rank()) return false;
  for (std::size_t axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] != b.shape()[axis]) return false;
    if (a.shape()[axis] > 1 && a.byte_strides()[axis] != b.byte_strides()[axis]) return false;
  }
  return true;
}

}  // namespace kiln::detail
