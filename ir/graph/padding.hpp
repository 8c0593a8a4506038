#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace kiln::ir {

/// What stands beyond the ends of `a b c`.
enum class PadMode : std::uint8_t {
  constant,   ///< 0 0 | a b c | 0 0, or any other value
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

inline constexpr auto kPadModeNames =
    std::to_array<std::string_view>({"constant", "edge", "reflect", "symmetric", "wrap"});

/// One axis of `length` elements, which is not 0, continued both ways without end. Position 0 is
/// its first element.
struct Continuation {
  PadMode mode;
  std::int64_t length;

  /// After which it repeats, or 0 if it never does.
  [[nodiscard]] constexpr std::int64_t period() const {
    if (mode == PadMode::constant || mode == PadMode::edge || length == 1) return 0;
    if (mode == PadMode::wrap) return length;
    return mode == PadMode::reflect ? 2 * length - 2 : 2 * length;
  }

  /// Past the last element, position `p` of a period has element `mirror() - p`.
  [[nodiscard]] constexpr std::int64_t mirror() const {
    return mode == PadMode::reflect ? 2 * length - 2 : 2 * length - 1;
  }

  /// The element that stands at a position. For a constant, the nearest one.
  [[nodiscard]] constexpr std::int64_t element_at(std::int64_t position) const {
    if (period() == 0) return position < 0 ? 0 : std::min(position, length - 1);
    const std::int64_t phase = (position % period() + period()) % period();
    return phase < length ? phase : mirror() - phase;
  }
};

}  // namespace kiln::ir
