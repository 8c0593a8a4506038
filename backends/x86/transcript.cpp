#include "backends/x86/transcript.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "ir/machine.hpp"

namespace kiln::x86 {

Line& Transcript::insert(Mark where, Mnemonic mnemonic) {
  insertions_.push_back({where.line, {.mnemonic = mnemonic, .rarity = where.rarity}});
  return insertions_.back().line;
}

std::int32_t Transcript::new_label(std::string_view role, bool aligned) {
  labels_.push_back({role, aligned});
  return static_cast<std::int32_t>(labels_.size()) - 1;
}

std::int32_t Transcript::stop_label() {
  if (stop_label_ < 0) stop_label_ = new_label("stop");
  return stop_label_;
}

std::int32_t Transcript::new_slot(File file, Value first, Value last) {
  slots_.push_back({first, last, file == File::vector, 0});
  return static_cast<std::int32_t>(slots_.size()) - 1;
}

/// Gives the slots of one size their offsets below `top`, and returns the start of the lowest
/// cache line that they use. Slots that are never live together share an offset.
std::int32_t Transcript::place_slots(bool vectors, int size, std::int32_t top) {
  using Pair = std::pair<std::int32_t, std::int32_t>;
  std::vector<Pair> by_start;
  for (std::int32_t at = 0; at < std::ssize(slots_); ++at) {
    if (slots_[at].is_vector == vectors) by_start.emplace_back(slots_[at].first, at);
  }
  std::ranges::sort(by_start);
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> by_end;
  for (const auto& [first, at] : by_start) {
    Slot& slot = slots_[at];
    if (!by_end.empty() && by_end.top().first < first) {
      slot.offset = by_end.top().second;
      by_end.pop();
    } else {
      slot.offset = top -= size;
    }
    by_end.emplace(slot.last, slot.offset);
  }
  return static_cast<std::int32_t>(top & -ir::kCacheLine);
}

void Transcript::copy_lines(int rarity, std::vector<Line>& to, int& greatest_rarity) const {
  const auto copy = [&](const Line& line) {
    greatest_rarity = std::max<int>(greatest_rarity, line.rarity);
    if (line.rarity != rarity) return;
    Memory& memory = to.emplace_back(line).memory;
    if (memory.space == Memory::Space::slot) {
      memory = {.base = kRcx, .displacement = slots_[memory.displacement].offset};
    }
  };
  auto insertion = insertions_.begin();
  for (std::int32_t at = 0; at < std::ssize(lines_); ++at) {
    for (; insertion != insertions_.end() && insertion->before == at; ++insertion) {
      copy(insertion->line);
    }
    copy(lines_[at]);
  }
}

Routine Transcript::finish(Code&& code, RegSet to_save, std::vector<Routine> subroutines) && {
  std::int32_t top = kStatus;
  for (const Routine& subroutine : subroutines) {
    top = std::min(top, -static_cast<std::int32_t>(subroutine.frame_bytes));
  }
  const std::int32_t bottom = place_slots(true, vector_bytes(code.isa), place_slots(false, 8, top));
  std::ranges::sort(insertions_, {}, [](const Insertion& store) {
    return std::pair(store.before, store.line.memory.displacement);
  });

  note_ = -1;
  if (code.can_fail) {
    add(kIdMov).reg(kRax, 4).at({.base = kRcx, .displacement = kStatus}, 4);
  } else {
    add(kIdXor).reg(kRax, 4).reg(kRax, 4);
  }
  if (stop_label_ >= 0) {
    const std::int32_t leave = new_label("leave");
    enter_rare();
    bind(stop_label_);
    add(kIdSfence);
    add(kIdMov).reg(kRax, 4).with(ir::kStopped);
    add(kIdJmp).to(leave);
    leave_rare();
    bind(leave);
  }
  for (Reg reg = kFirstMask; reg-- > 0;) {
    if ((to_save & only(reg)) != 0) add(kIdPop).reg(reg, 8);
  }
  add(kIdVzeroupper);
  add(kIdRet);

  std::vector<Line> lines;
  lines.reserve(lines_.size() + insertions_.size() + kFirstMask);
  for (const Reg reg : EachOf{to_save}) lines.emplace_back(Line{.mnemonic = kIdPush}).reg(reg, 8);
  for (int rarity = 0, greatest = 0; rarity <= greatest; ++rarity) {
    copy_lines(rarity, lines, greatest);
  }
  return {std::move(lines), std::move(labels_), std::move(code.pool),
          static_cast<std::size_t>(-bottom), std::move(subroutines)};
}

}  // namespace kiln::x86
