#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace kiln::ir {

/// Folds `word` into a running hash.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  const std::uint64_t product = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return product ^ (product >> 32U);
}

/// Finds equal records among those that its owner keeps in a vector, so that each is stored once.
/// It holds positions alone and allocates only to grow, which keeps building an IR cheap.
class Interner {
 public:
  /// The position of a record with this hash for which `matches(position)` holds. If there is
  /// none, remembers and returns `fresh`, at which the caller must now store the record.
  template <class Matches>
  std::int32_t intern(std::uint64_t hash, std::int32_t fresh, const Matches& matches) {
    if (2 * used_ >= slots_.size()) grow();
    const auto tag = static_cast<std::uint32_t>(hash);
    Slot* slot = probe(tag, matches);
    if (slot->position < 0) {
      *slot = {tag, fresh};
      ++used_;
    }
    return slot->position;
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    std::int32_t position = -1;
  };

  template <class Matches>
  Slot* probe(std::uint32_t tag, const Matches& matches) {
    for (std::size_t at = tag;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.position < 0 || (slot.tag == tag && matches(slot.position))) return &slot;
    }
  }

  void grow() {
    const std::size_t size = slots_.empty() ? 64 : 4 * slots_.size();
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.position >= 0) *probe(slot.tag, [](std::int32_t) { return false; }) = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace kiln::ir
