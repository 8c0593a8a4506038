#include "backends/x86/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace kiln::x86 {
namespace {

bool is_immediate(const Node& node) { return node.form == Form::constant && node.has_immediate; }

}  // namespace

Blocks::Blocks(const Code& code, Liveness& liveness, Registers& registers, Transcript& out)
    : code_(code),
      liveness_(liveness),
      registers_(registers),
      out_(out),
      weights_(code.nodes.size()) {
  open_.reserve(4);
  residents_.reserve(kRegs);
}

/// Counts the carries that get registers, and puts the rest in the frame.
Blocks::Counts Blocks::admit_carries(Value opener) {
  constexpr int kLeftForTheBody = 2;
  const Node& node = code_[opener];
  Counts admitted{};
  for (int at = 0; at < node.immediate; ++at) {
    const Value carry = opener - node.immediate + at;
    int& count = admitted[index_of(code_[carry].file)];
    if (count + kLeftForTheBody < std::popcount(registers_.allocatable(code_[carry].file))) {
      ++count;
    } else {
      registers_.keep_in_frame(carry, node.partner + 1 + at);
      registers_.store_carry(carry, code_[carry].uses[0]);
    }
  }
  return admitted;
}

/// Credits each value from outside the loop with what a register would save this node.
void Blocks::weigh_uses(const Node& node, Value first_carry, int depth) {
  for (int entry = 0; entry < Node::kUses; ++entry) {
    const Value value = node.uses[entry];
    if (value <= kScratch || (value >= first_carry && code_[value].form != Form::constant))
      continue;
    const bool is_bound = node.form == Form::loop || node.form == Form::end;
    const bool is_copied = node.form == Form::tied && entry == 0;
    if ((is_bound || is_copied) && is_immediate(code_[value])) continue;
    if (node.form == Form::carry && code_[value].form == Form::constant) continue;
    const bool folds = is_bound || entry == node.foldable ||
                       (entry < node.foldable && (node.commutes || node.form == Form::fused));
    if (weights_[value] == 0 && !registers_.in_register(value)) residents_.push_back(value);
    // An inner loop is taken to run eight times, and a load to cost thrice a memory operand.
    weights_[value] += static_cast<float>((folds ? 1 : 3) << 3 * std::min(depth, 8));
  }
}

Blocks::Demand Blocks::survey(Value opener) {
  const Value first_carry = opener - code_[opener].immediate;
  Demand demand;
  Counts live{};
  for (Value carry = first_carry; carry < opener; ++carry) ++live[index_of(code_[carry].file)];
  int depth = 0;
  Value rare_until = kNone;
  for (Value at = opener + 1; at <= code_[opener].partner; ++at) {
    const Node& node = code_[at];
    if (node.form == Form::dead || node.form == Form::constant) continue;
    for (std::size_t file = 0; file < kFiles; ++file) live[file] += liveness_.growth[at][file];
    if (at <= rare_until) continue;
    weigh_uses(node, first_carry, depth);
    if (node.form == Form::rare_branch) rare_until = node.partner;
    if (node.form == Form::loop) {
      ++depth;
      demand.innermost = false;
    }
    if (node.form == Form::end && code_[node.partner].form == Form::loop) --depth;
    if (node.form == Form::carry || node.file == File::none) continue;
    int& peak = demand.peak[index_of(node.file)];
    peak = std::max(peak, live[index_of(node.file)]);
  }
  return demand;
}

/// Leaves in `residents_` the values that the body has room for: those that it uses most, and then
/// those that are wanted soonest after it.
void Blocks::choose_residents(Block& block, const Counts& carries, const Counts& peak) {
  const Assignment& now = registers_.assignment();
  for (const Reg reg : EachOf{now.used & ~block.head.used}) {
    const Value value = now.owners[reg];
    if (liveness_.lives[value].last > block.opener) residents_.push_back(value);
  }
  Counts room{};
  Counts used{};
  Counts asking{};
  for (const Value value : residents_) {
    ++asking[index_of(code_[value].file)];
    if (weights_[value] > 0) ++used[index_of(code_[value].file)];
  }
  bool all_fit = true;
  for (std::size_t file = 0; file < kFiles; ++file) {
    room[file] = std::popcount(registers_.allocatable(static_cast<File>(file))) -
                 std::max(carries[file], peak[file]);
    // Those left out must now and then be loaded, and that takes a register too.
    if (used[file] > room[file]) --room[file];
    all_fit = all_fit && asking[file] <= room[file];
  }
  if (!all_fit) {
    std::ranges::sort(residents_, {}, [&](Value value) {
      return std::tuple(-weights_[value], !registers_.in_register(value),
                        liveness_.lives[value].next_use, value);
    });
  }
  std::size_t kept = 0;
  for (const Value value : residents_) {
    weights_[value] = 0;
    if (room[index_of(code_[value].file)]-- > 0) {
      residents_[kept++] = value;
    } else if (registers_.in_register(value)) {
      registers_.secure(value);
    }
  }
  residents_.resize(kept);
}

/// Decides the block's head, and moves everything there.
void Blocks::settle_head(Block& block, const Counts& carries, const Counts& peak) {
  const Node& opener = code_[block.opener];
  const Value first_carry = block.opener - opener.immediate;
  Assignment& head = block.head;
  const auto for_each_admitted = [&](const auto& action) {
    Counts left = carries;
    for (Value carry = first_carry; carry < block.opener; ++carry) {
      if (left[index_of(code_[carry].file)]-- > 0) action(carry, code_[carry].uses[0]);
    }
  };
  const auto seat = [&](Value value, Reg wish) {
    head.set(registers_.choose(registers_.allocatable(code_[value].file) & ~head.used, wish),
             value);
  };

  // A carry takes over the register of its initial value, if that is not needed beside it.
  const Value horizon = opener.form == Form::loop ? block.opener : opener.partner;
  for_each_admitted([&](Value carry, Value initial) {
    const Reg reg = registers_.reg_of(initial);
    if (reg != kNoReg && !head.has(reg) && liveness_.lives[initial].last <= horizon) {
      head.set(reg, carry);
    }
  });
  choose_residents(block, carries, peak);
  for (const Value value : residents_) {
    if (registers_.in_register(value)) head.set(registers_.reg_of(value), value);
  }
  for_each_admitted([&](Value carry, Value initial) {
    const Reg reg = registers_.reg_of(initial);
    if (reg != kNoReg && head.holds(reg, carry)) return;
    seat(carry, registers_.wish_of(carry));
  });
  for (const Value value : residents_) {
    if (!registers_.in_register(value)) seat(value, kNoReg);
  }
  residents_.clear();

  Assignment sources = head;
  for (const Reg reg : EachOf{head.used}) {
    const Value value = head.owners[reg];
    if (value < first_carry || value >= block.opener) continue;
    block.carries |= only(reg);
    sources.owners[reg] = code_[value].uses[0];
  }
  registers_.shuffle_into(sources);
}

void Blocks::open(Value opener) {
  const Node& node = code_[opener];
  Block& block = open_.emplace_back();
  block.opener = opener;
  announce_loop();
  registers_.drop_dead();
  const Counts carries = admit_carries(opener);
  if (node.form != Form::loop) {
    settle_head(block, carries, carries);
    enter_branch(block);
    return;
  }
  const Demand demand = survey(opener);
  settle_head(block, carries, demand.peak);
  registers_.assume(block.head);
  if (node.mnemonic != kIdNone) {
    with_counter(kIdCmp, block, node.uses[0]);
    block.exit = out_.new_label("done");
    out_.add(node.mnemonic).to(block.exit);
  }
  block.top = out_.new_label("loop", demand.innermost);
  out_.bind(block.top);
  define_carries(block);
  registers_.move_to(opener + 1);
  registers_.drop_dead();
  announce_loop();
}

void Blocks::define_carries(const Block& block) {
  for (const Reg reg : EachOf{block.carries}) registers_.define(block.head.owners[reg], reg);
}

void Blocks::enter_branch(Block& block) {
  const Node& node = code_[block.opener];
  Assignment body = block.head;
  for (const Reg reg : EachOf{block.carries}) {
    const Value initial = code_[block.head.owners[reg]].uses[0];
    if (registers_.reg_of(initial) == reg) {
      body.set(reg, initial);
    } else {
      body.clear(reg);
    }
  }
  define_carries(block);
  registers_.assume(body);
  registers_.move_to(block.opener + 1);
  registers_.drop_dead();
  if (node.form == Form::branch) {
    block.exit = out_.new_label("skip");
    out_.add(node.mnemonic).to(block.exit);
    return;
  }
  block.top = out_.new_label("rare");
  block.exit = out_.new_label("resume");
  out_.add(node.mnemonic).to(block.top);
  out_.enter_rare();
  out_.bind(block.top);
  registers_.enter_rare(block.opener);
  // `next_use` skips the uses inside a rare branch, so now that it is entered they are put back.
  for (Value at = node.partner; at > block.opener; --at) {
    if (code_[at].form == Form::dead) continue;
    for (int entry = Node::kUses - 1; entry >= 0; --entry) {
      const Value value = code_[at].uses[entry];
      if (value >= 0) liveness_.lives[value].next_use = use_at(at, entry);
    }
  }
}

void Blocks::close(Value end) {
  const Block& block = open_.back();
  const Node& opener = code_[block.opener];
  const int count = opener.immediate;
  const Value first_carry = block.opener - count;
  const auto next_of = [&](Value carry) { return code_[end - block.opener + carry].uses[0]; };
  for (Value carry = first_carry; carry < block.opener; ++carry) {
    if (registers_.birthplace(carry) == kNoReg && next_of(carry) != carry) {
      registers_.store_carry(carry, next_of(carry));
    }
  }
  Assignment sources = block.head;
  for (const Reg reg : EachOf{sources.used}) {
    if ((block.carries & only(reg)) != 0) {
      sources.owners[reg] = next_of(sources.owners[reg]);
    } else if (opener.form != Form::loop && liveness_.lives[sources.owners[reg]].last <= end) {
      sources.clear(reg);
    }
  }
  registers_.shuffle_into(sources);
  registers_.assume(block.head);

  if (opener.form == Form::loop) {
    with_counter(kIdAdd, block, code_[end].uses[1]);
    with_counter(kIdCmp, block, code_[end].uses[0]);
    out_.add(kIdJl).to(block.top);
  } else if (opener.form == Form::rare_branch) {
    out_.add(kIdJmp).to(block.exit);
    out_.leave_rare();
    registers_.leave_rare();
  }
  if (block.exit >= 0) out_.bind(block.exit);
  for (const Reg reg : EachOf{block.carries}) {
    registers_.define(end + 1 + block.head.owners[reg] - first_carry, reg);
  }
  open_.pop_back();
  registers_.move_to(end + count + 1);
  registers_.drop_dead();
  announce_loop();
}

void Blocks::with_counter(Mnemonic mnemonic, const Block& block, Value operand) {
  const Reg counter = registers_.reg_of(block.opener - code_[block.opener].immediate);
  Line& line = out_.add(mnemonic).reg(counter, 8);
  if (is_immediate(code_[operand])) {
    line.with(code_[operand].immediate);
  } else if (registers_.in_register(operand)) {
    line.reg(registers_.reg_of(operand), 8);
  } else {
    line.at(registers_.home_of(operand), 8);
  }
}

/// Tells the registers of the innermost loop whose body has begun.
void Blocks::announce_loop() {
  registers_.set_innermost({});
  for (const Block& block : open_) {
    if (code_[block.opener].form == Form::loop && block.top >= 0) {
      registers_.set_innermost(
          {&block.head, block.carries, use_at(code_[block.opener].partner + 1, 0)});
    }
  }
}

}  // namespace kiln::x86
