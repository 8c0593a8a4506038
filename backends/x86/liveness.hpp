#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "backends/x86/code.hpp"

namespace kiln::x86 {

/// One entry in the `uses` of one node. Later uses are greater.
using Use = std::int32_t;
inline constexpr Use kNever = std::numeric_limits<Use>::max();
constexpr Use use_at(Value position, int entry) { return position * 8 + entry; }
constexpr Value position_of(Use use) { return use / 8; }

struct Life {
  /// The last position that needs the value: a loop's end, if the loop uses it from outside. A
  /// block's carries are read at its opener, and its nexts at its end.
  Value last = kNone;
  Use next_use = kNever;   ///< The first use, until the allocator moves it on.
  Value hint = kNone;      ///< The carry whose register would save a move.
  std::int32_t epoch = 0;  ///< Of its last use. An epoch is a stretch of code with no store.
  bool shared = false;     ///< It has several uses.
  bool deferred = false;   ///< A load whose memory and address last as long as it does.
};

struct Liveness {
  std::vector<Life> lives;
  /// For each use, the value's next one. Outside a rare branch, the chain skips the uses inside.
  std::vector<Use> following;
  /// How many more registers of each file are live after a position than before it.
  std::vector<std::array<std::int32_t, kFiles>> growth;
};

/// Also marks the nodes that nothing needs as dead.
Liveness analyse(Code& code);

}  // namespace kiln::x86
