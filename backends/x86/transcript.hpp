#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "backends/x86/routine.hpp"

namespace kiln::x86 {

/// The allocator's output, in the order of the code. `finish` makes a routine of it.
class Transcript {
 public:
  /// A point where lines can be inserted later.
  struct Mark {
    std::int32_t line = 0;
    std::uint8_t rarity = 0;
  };

  explicit Transcript(std::size_t expected_lines) { lines_.reserve(expected_lines); }

  void set_note(std::int32_t note) { note_ = note; }
  void enter_rare() { ++rarity_; }
  void leave_rare() { --rarity_; }
  [[nodiscard]] Mark mark() const { return {static_cast<std::int32_t>(lines_.size()), rarity_}; }

  /// The reference lasts until the next line is added.
  Line& add(Mnemonic mnemonic) { return add(Line{.mnemonic = mnemonic}); }
  Line& add(const Line& draft) {
    Line& line = lines_.emplace_back(draft);
    line.rarity = rarity_;
    line.note = note_;
    return line;
  }
  Line& insert(Mark where, Mnemonic mnemonic);

  std::int32_t new_label(std::string_view role, bool aligned = false);
  void bind(std::int32_t label) { add(kIdNone).immediate = label; }
  /// A jump here, from anywhere, makes the function return `kStopped`.
  std::int32_t stop_label();
  /// Room in the frame for a register, from position `first` to `last` of the code.
  std::int32_t new_slot(File file, Value first, Value last);

  /// Lays out the frame, adds the entry and exit, and moves the rare paths behind the exit.
  /// `to_save` is the set of registers that the caller expects back as they were.
  [[nodiscard]] Routine finish(Code&& code, RegSet to_save, std::vector<Routine> subroutines) &&;

 private:
  struct Insertion {
    std::int32_t before;
    Line line;
  };
  struct Slot {
    Value first;
    Value last;
    bool is_vector;
    std::int32_t offset;
  };

  std::int32_t place_slots(bool vectors, int size, std::int32_t top);
  void copy_lines(int rarity, std::vector<Line>& to, int& greatest_rarity) const;

  std::vector<Line> lines_;
  std::vector<Insertion> insertions_;
  std::vector<Label> labels_;
  std::vector<Slot> slots_;
  std::uint8_t rarity_ = 0;
  std::int32_t note_ = -1;
  std::int32_t stop_label_ = -1;
};

}  // namespace kiln::x86
