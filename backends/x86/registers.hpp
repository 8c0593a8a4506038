#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "backends/x86/liveness.hpp"
#include "backends/x86/transcript.hpp"

namespace kiln::x86 {

/// rbx, rbp and r12 to r15.
inline constexpr RegSet kCalleeSaved = 0xF028;

/// Which value is in which register.
struct Assignment {
  std::array<Value, kRegs> owners{};
  RegSet used = 0;

  [[nodiscard]] bool has(Reg reg) const { return (used & only(reg)) != 0; }
  [[nodiscard]] bool holds(Reg reg, Value value) const { return has(reg) && owners[reg] == value; }
  void set(Reg reg, Value value) {
    owners[reg] = value;
    used |= only(reg);
  }
  void clear(Reg reg) { used &= ~only(reg); }
};

/// Where every value is as the allocator walks the code, and the moves that change it.
///
/// A live value is in a register, or has a home from which it can be loaded, or both. Constants,
/// arguments and deferred loads are born with a home. Any other value gets one when it is first
/// evicted, by a store that is inserted back at its definition: that point dominates every use, and
/// is outside every loop that does not define the value. A rare branch must cost the common path
/// nothing, so there the store is inserted at the branch's entry, and is forgotten at its end.
class Registers {
 public:
  Registers(const Code& code, Liveness& liveness, Transcript& out);

  /// Starts on the node at `position`. Registers that it asks for stay locked until the next.
  void move_to(Value position) {
    position_ = position;
    locked_ = 0;
  }
  void lock(Value value) {
    if (in_register(value)) locked_ |= only(reg_of(value));
  }

  [[nodiscard]] RegSet allocatable(File file) const { return files_[index_of(file)]; }
  [[nodiscard]] const Assignment& assignment() const { return now_; }
  [[nodiscard]] RegSet ever_used() const { return ever_used_; }
  [[nodiscard]] int spare(File file) const {
    return std::popcount(allocatable(file) & ~now_.used & ~locked_);
  }
  [[nodiscard]] Reg reg_of(Value value) const { return places_[value].reg; }
  [[nodiscard]] bool in_register(Value value) const { return reg_of(value) != kNoReg; }
  /// The register in which `value` was defined, if any.
  [[nodiscard]] Reg birthplace(Value value) const { return places_[value].born_in; }
  /// The register that `value` should be defined in, if any.
  [[nodiscard]] Reg wish_of(Value value) const;
  /// Whether this node may overwrite the register of `value`, at no cost to the common path.
  [[nodiscard]] bool is_expendable(Value value) const {
    const Life& life = lives_[value];
    return in_register(value) && (life.last <= position_ || (life.next_use >= loop_.end &&
                                                             has_home(value) && !is_pinned(value)));
  }
  /// Whether an instruction can read `width` bytes of a value straight from its home.
  [[nodiscard]] bool can_fold(Value value, Mnemonic reader, int width) const;

  /// The best of `candidates`, which is not empty.
  [[nodiscard]] Reg choose(RegSet candidates, Reg wish) const;
  /// An empty register, for which a value is evicted if need be.
  Reg take(File file, Reg wish = kNoReg, RegSet excluded = 0);
  /// Empties and locks a particular register.
  void vacate(Reg reg);
  /// Brings `value` into a register.
  Reg use(Value value);
  /// Copies or loads `value` into `to`, and records nothing.
  void fetch(Reg to, Value value);
  Memory home_of(Value value);
  Memory address_of(const Node& node);

  /// Records that the last line has put `value` in `reg`.
  void define(Value value, Reg reg);
  /// Makes sure that `value` can do without its register.
  void secure(Value value);
  /// Frees the register of a value that this node has finished reading.
  void release(Value value);
  void drop_dead();

  /// Gives a carry and its result a slot in place of a register.
  void keep_in_frame(Value carry, Value result);
  void store_carry(Value carry, Value from);
  /// Fills the registers of `wanted`, as if all at once. Follow it with `assume`.
  void shuffle_into(const Assignment& wanted);
  void assume(const Assignment& assignment);

  struct Loop {
    const Assignment* head = nullptr;
    RegSet carries = 0;  ///< The registers of the head that hold carries.
    Use end = kNever;
  };
  void set_innermost(const Loop& loop) { loop_ = loop; }
  void enter_rare(Value opener);
  void leave_rare();

 private:
  struct Place {
    Reg reg = kNoReg;
    Reg born_in = kNoReg;
    bool stored = false;
    std::int32_t slot = -1;
    Transcript::Mark born_at;
  };
  struct RareBranch {
    Value opener;
    Transcript::Mark entry;
    Assignment at_entry;
    std::size_t first_saved;
  };

  [[nodiscard]] bool has_home(Value value) const;
  /// Whether the innermost loop must have the value back in this register by its end.
  [[nodiscard]] bool is_pinned(Value value) const;
  [[nodiscard]] std::int64_t eviction_merit(Value value) const;
  [[nodiscard]] int width_of(File file) const;
  void bind(Value value, Reg reg);
  void drop(Value value);
  void spill(Value value, Reg from, Transcript::Mark where);
  void copy(Reg to, Reg from);
  void swap(Reg a, Reg b);

  const Code& code_;
  std::vector<Life>& lives_;
  Transcript& out_;
  std::array<RegSet, kFiles> files_;
  std::vector<Place> places_;
  Assignment now_;
  RegSet locked_ = 0;
  RegSet ever_used_ = 0;
  Value position_ = 0;
  Loop loop_;
  std::vector<RareBranch> rare_;
  std::vector<Value> saved_;  ///< Stored only for the length of a rare branch.
};

}  // namespace kiln::x86
