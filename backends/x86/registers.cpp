#include "backends/x86/registers.hpp"

#include <asmjit/x86/x86instdb.h>

#include <algorithm>
#include <limits>

#include "ir/error.hpp"

namespace kiln::x86 {
namespace {

/// All but rsp, and rdi and rcx, which keep the arguments and the frame.
constexpr RegSet kGeneral = 0xFF6D;
/// All but k0, which cannot mask.
constexpr RegSet kMasks = RegSet{0xFE} << kFirstMask;

Mnemonic frame_move(File file) {
  return file == File::vector ? kIdVmovaps : file == File::mask ? kIdKmovq : kIdMov;
}

bool is_broadcast(const Node& node) {
  return node.mnemonic == kIdVbroadcastss || node.mnemonic == kIdVbroadcastsd;
}

}  // namespace

Registers::Registers(const Code& code, Liveness& liveness, Transcript& out)
    : code_(code),
      lives_(liveness.lives),
      out_(out),
      files_{kGeneral, kMasks,
             RegSet{code.isa == Isa::avx512 ? 0xFFFFFFFF : 0xFFFF} << kFirstVector},
      places_(code.nodes.size()) {
  places_[kArguments].reg = kRdi;
  places_[kScratch].reg = kRcx;
  define(kFirstTask, kRsi);
  define(kEndTask, kRdx);
  drop_dead();
}

int Registers::width_of(File file) const {
  return file == File::vector ? vector_bytes(code_.isa) : 8;
}

bool Registers::has_home(Value value) const {
  return places_[value].stored || lives_[value].deferred || code_[value].form == Form::constant;
}

bool Registers::is_pinned(Value value) const {
  return loop_.head != nullptr && loop_.head->holds(reg_of(value), value);
}

Reg Registers::wish_of(Value value) const {
  const Value carry = lives_[value].hint;
  return carry == kNone ? kNoReg : birthplace(carry);
}

bool Registers::can_fold(Value value, Mnemonic reader, int width) const {
  if (places_[value].stored) return true;
  const Node& home = code_[value];
  if (home.uses[0] != kMemory) return false;
  if (!is_broadcast(home)) return home.widths[0] >= width;
  if (code_.isa != Isa::avx512) return false;
  const auto& info = asmjit::x86::InstDB::infoById(reader);
  return home.widths[0] == 4 ? info.hasAvx512B32() : info.hasAvx512B64();
}

Reg Registers::choose(RegSet candidates, Reg wish) const {
  if (wish != kNoReg && (candidates & only(wish)) != 0) return wish;
  for (const RegSet avoided : {loop_.carries, kCalleeSaved & ~ever_used_}) {
    if ((candidates & ~avoided) != 0) candidates &= ~avoided;
  }
  return first_of(candidates);
}

/// The distance to the next use, weighted by how little the eviction costs.
std::int64_t Registers::eviction_merit(Value value) const {
  const Life& life = lives_[value];
  if (life.last < position_) return std::numeric_limits<std::int64_t>::max();
  const std::int64_t size = code_.size();
  const std::int64_t distance =
      std::clamp<std::int64_t>(position_of(life.next_use) - position_, 1, size);
  if (places_[value].stored) return 3 * distance;
  if (!has_home(value)) return distance;
  // A constant or a deferred load goes before anything that must spill, and sooner still if the
  // loop need not reload it.
  return (is_pinned(value) ? 3 : 4) * size + distance;
}

Reg Registers::take(File file, Reg wish, RegSet excluded) {
  const RegSet candidates = allocatable(file) & ~locked_ & ~excluded;
  Reg best = kNoReg;
  if (const RegSet free = candidates & ~now_.used; free != 0) {
    best = choose(free, wish);
  } else {
    ir::ensure(candidates != 0, "an instruction needs more registers than there are");
    std::int64_t best_merit = -1;
    for (const Reg reg : EachOf{candidates}) {
      const std::int64_t merit = eviction_merit(now_.owners[reg]);
      if (merit <= best_merit) continue;
      best_merit = merit;
      best = reg;
    }
    secure(now_.owners[best]);
    drop(now_.owners[best]);
  }
  locked_ |= only(best);
  ever_used_ |= only(best);
  return best;
}

void Registers::vacate(Reg reg) {
  locked_ |= only(reg);
  if (!now_.has(reg)) return;
  const Value value = now_.owners[reg];
  const RegSet free = allocatable(file_of(reg)) & ~now_.used & ~locked_;
  const bool moves = free != 0 && !has_home(value) && lives_[value].last >= position_;
  if (!moves) secure(value);
  now_.clear(reg);
  places_[value].reg = kNoReg;
  if (!moves) return;
  bind(value, choose(free, kNoReg));
  copy(reg_of(value), reg);
}

Reg Registers::use(Value value) {
  if (!in_register(value)) {
    const Reg reg = take(code_[value].file);
    fetch(reg, value);
    bind(value, reg);
  }
  lock(value);
  return reg_of(value);
}

void Registers::fetch(Reg to, Value value) {
  const Node& node = code_[value];
  if (node.is_zero) {
    out_.add(kIdVxorps).reg(to, 16).reg(to, 16).reg(to, 16);
  } else if (in_register(value)) {
    copy(to, reg_of(value));
  } else if (places_[value].stored) {
    const int width = width_of(node.file);
    out_.add(frame_move(node.file)).reg(to, width).at(home_of(value), width);
  } else if (node.has_immediate) {
    out_.add(node.mnemonic).reg(to, node.width).with(node.immediate);
  } else {
    ir::ensure(has_home(value), "a value was lost");
    const Memory address = address_of(node);
    out_.add(node.mnemonic).reg(to, node.width).at(address, node.widths[0]);
  }
}

Memory Registers::home_of(Value value) {
  if (places_[value].stored) {
    return {.space = Memory::Space::slot, .displacement = places_[value].slot};
  }
  const Node& node = code_[value];
  Memory memory = address_of(node);
  if (is_broadcast(node)) memory.broadcast = node.widths[0];
  return memory;
}

Memory Registers::address_of(const Node& node) {
  const Value base = node.uses[Node::kBase];
  const Value index = node.uses[Node::kIndex];
  if (base == kNone) return {.space = Memory::Space::pool, .displacement = node.displacement};
  if (index != kNone) lock(index);
  return {.base = use(base),
          .index = index == kNone ? kNoReg : use(index),
          .scale = node.scale,
          .displacement = node.displacement};
}

void Registers::bind(Value value, Reg reg) {
  now_.set(reg, value);
  places_[value].reg = reg;
  ever_used_ |= only(reg);
}

void Registers::define(Value value, Reg reg) {
  if (now_.has(reg)) places_[now_.owners[reg]].reg = kNoReg;
  bind(value, reg);
  places_[value].born_in = reg;
  places_[value].born_at = out_.mark();
}

void Registers::spill(Value value, Reg from, Transcript::Mark where) {
  Place& place = places_[value];
  const File file = code_[value].file;
  // The parameters are all stored at the very start.
  const Value first = value <= kEndTask ? 0 : value;
  if (place.slot < 0) place.slot = out_.new_slot(file, first, lives_[value].last);
  place.stored = true;
  out_.insert(where, frame_move(file)).at(home_of(value), width_of(file)).reg(from, width_of(file));
}

void Registers::secure(Value value) {
  const Place& place = places_[value];
  if (lives_[value].last < position_ || place.stored || code_[value].form == Form::constant) return;
  if (rare_.empty() || value > rare_.back().opener) {
    if (!lives_[value].deferred) spill(value, place.born_in, place.born_at);
    return;
  }
  // Even a deferred load is saved, since its address may be gone when the branch must restore it.
  const RareBranch& branch = rare_.back();
  for (const Reg reg : EachOf{branch.at_entry.used}) {
    if (branch.at_entry.owners[reg] != value) continue;
    spill(value, reg, branch.entry);
    saved_.push_back(value);
  }
}

void Registers::release(Value value) {
  if (lives_[value].last > position_) secure(value);
  drop(value);
}

void Registers::drop(Value value) {
  const Reg reg = reg_of(value);
  now_.clear(reg);
  locked_ &= ~only(reg);
  places_[value].reg = kNoReg;
}

void Registers::drop_dead() {
  for (const Reg reg : EachOf{now_.used}) {
    const Value value = now_.owners[reg];
    if (lives_[value].last < position_) drop(value);
  }
}

void Registers::keep_in_frame(Value carry, Value result) {
  const std::int32_t slot = out_.new_slot(code_[carry].file, carry, lives_[result].last);
  for (const Value value : {carry, result}) {
    places_[value].slot = slot;
    places_[value].stored = true;
  }
}

void Registers::store_carry(Value carry, Value from) {
  const File file = code_[carry].file;
  const Reg reg = use(from);
  out_.add(frame_move(file)).at(home_of(carry), width_of(file)).reg(reg, width_of(file));
  locked_ = 0;
}

void Registers::copy(Reg to, Reg from) {
  const int width = width_of(file_of(to));
  out_.add(frame_move(file_of(to))).reg(to, width).reg(from, width);
}

/// Needs no third register, and leaves the flags alone.
void Registers::swap(Reg a, Reg b) {
  const File file = file_of(a);
  const int width = width_of(file);
  if (file == File::general) {
    out_.add(kIdXchg).reg(a, width).reg(b, width);
    return;
  }
  for (const Reg to : {a, b, a}) {
    out_.add(file == File::mask ? kIdKxorq : kIdVxorps).reg(to, width).reg(a, width).reg(b, width);
  }
}

void Registers::shuffle_into(const Assignment& wanted) {
  std::array<Reg, kRegs> from{};
  RegSet moves = 0;
  RegSet loads = 0;
  for (const Reg to : EachOf{wanted.used}) {
    from[to] = reg_of(wanted.owners[to]);
    if (from[to] == to) continue;
    (from[to] == kNoReg || code_[wanted.owners[to]].is_zero ? loads : moves) |= only(to);
  }
  while (moves != 0) {
    RegSet read = 0;
    for (const Reg to : EachOf{moves}) read |= only(from[to]);
    for (const Reg to : EachOf{moves & ~read}) copy(to, from[to]);
    if ((moves & ~read) != 0) {
      moves &= read;
      continue;
    }
    // Only cycles are left. Each swap settles one register and passes on what it held.
    const Reg start = first_of(moves);
    Reg to = start;
    for (; from[to] != start; to = from[to]) {
      swap(to, from[to]);
      moves &= ~only(to);
    }
    moves &= ~only(to);
  }
  for (const Reg to : EachOf{loads}) fetch(to, wanted.owners[to]);
}

void Registers::assume(const Assignment& assignment) {
  for (const Reg reg : EachOf{now_.used}) places_[now_.owners[reg]].reg = kNoReg;
  now_ = assignment;
  ever_used_ |= now_.used;
  for (const Reg reg : EachOf{now_.used}) places_[now_.owners[reg]].reg = reg;
}

void Registers::enter_rare(Value opener) {
  rare_.push_back({opener, out_.mark(), now_, saved_.size()});
}

void Registers::leave_rare() {
  for (; saved_.size() > rare_.back().first_saved; saved_.pop_back()) {
    places_[saved_.back()].stored = false;
  }
  rare_.pop_back();
}

}  // namespace kiln::x86
