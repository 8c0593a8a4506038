#include "backends/x86/allocate.hpp"

#include <algorithm>
#include <utility>

#include "backends/x86/blocks.hpp"
#include "backends/x86/liveness.hpp"
#include "backends/x86/registers.hpp"
#include "backends/x86/transcript.hpp"

namespace kiln::x86 {
namespace {

/// In a * b + c, the 132 form overwrites a and may take b from memory, 213 overwrites a and may
/// take c, and 231 overwrites c.
struct FusedForms {
  Mnemonic form213, form132, form231;
};

FusedForms forms_of(Mnemonic form213) {
  static constexpr std::array<FusedForms, 6> kForms = {{
      {kIdVfmadd213ps, kIdVfmadd132ps, kIdVfmadd231ps},
      {kIdVfmadd213pd, kIdVfmadd132pd, kIdVfmadd231pd},
      {kIdVfnmadd213ps, kIdVfnmadd132ps, kIdVfnmadd231ps},
      {kIdVfnmadd213pd, kIdVfnmadd132pd, kIdVfnmadd231pd},
      {kIdVfmsub213ps, kIdVfmsub132ps, kIdVfmsub231ps},
      {kIdVfmsub213pd, kIdVfmsub132pd, kIdVfmsub231pd},
  }};
  return *std::ranges::find(kForms, form213, &FusedForms::form213);
}

constexpr RegSet kUpperVectors = RegSet{0xFFFF} << (kFirstVector + 16);

class Allocator {
 public:
  explicit Allocator(Code& code)
      : code_(code),
        liveness_(analyse(code)),
        out_(code.nodes.size() + code.nodes.size() / 4 + 16),
        registers_(code, liveness_, out_),
        blocks_(code, liveness_, registers_, out_) {}

  Routine run() && {
    for (at_ = kEndTask + 1; at_ < code_.size(); ++at_) {
      const Node& node = code_[at_];
      if (node.form == Form::dead || node.form == Form::constant) continue;
      registers_.move_to(at_);
      out_.set_note(node.note);
      for (int entry = 0; entry < Node::kUses; ++entry) {
        const Value value = node.uses[entry];
        if (value < 0) continue;
        life(value).next_use = liveness_.following[use_at(at_, entry)];
        if (node.form < Form::carry) registers_.lock(value);
      }
      visit(node);
    }
    std::vector<Routine> subroutines;
    subroutines.reserve(code_.subroutines.size());
    for (Code& subroutine : code_.subroutines) subroutines.push_back(Allocator(subroutine).run());
    return std::move(out_).finish(std::move(code_), registers_.ever_used() & kCalleeSaved,
                                  std::move(subroutines));
  }

 private:
  Life& life(Value value) { return liveness_.lives[value]; }

  void visit(const Node& node) {
    switch (node.form) {
      case Form::load:
        if (life(at_).deferred) return;
        [[fallthrough]];
      case Form::plain:
      case Form::tied:
      case Form::store:
        return instruction(node);
      case Form::fused:
        return instruction(as_tied(node));
      case Form::gather:
        return gather(node);
      case Form::divide:
        return divide(node);
      case Form::call:
        return call(node);
      case Form::stop:
        out_.add(node.mnemonic).to(out_.stop_label());
        return;
      case Form::loop:
      case Form::branch:
      case Form::rare_branch:
        return blocks_.open(at_);
      case Form::end:
        return blocks_.close(at_);
      default:
        return;
    }
  }

  /// Whether a value that could be read from its home should be kept in a spare register instead.
  bool is_worth_loading(Value value) {
    const Use second = life(value).next_use;
    if (second == kNever || registers_.spare(code_[value].file) == 0) return false;
    if (life(value).deferred) return true;
    // Unrolled copies use a constant in turn, and from three on one load serves them better.
    constexpr Value kNear = 6;
    const Use third = liveness_.following[second];
    return position_of(third) - at_ <= kNear;
  }

  bool should_fold(const Node& node, int source) {
    const Value value = node.uses[source];
    return !registers_.in_register(value) &&
           registers_.can_fold(value, node.mnemonic, node.widths[source]) &&
           !is_worth_loading(value);
  }

  /// Picks the source that an FMA overwrites, and the one that it may read from memory.
  Node as_tied(Node node) {
    const Reg wish = registers_.wish_of(at_);
    // Best is a source that dies here. Next comes one that must be loaded anyway.
    const auto merit = [&](int source) {
      const Value value = node.uses[source];
      if (registers_.is_expendable(value)) return registers_.reg_of(value) == wish ? 4 : 3;
      if (registers_.in_register(value)) return 0;
      return registers_.can_fold(value, node.mnemonic, node.widths[source]) ? 1 : 2;
    };
    int overwritten = 2;
    for (const int source : {0, 1}) {
      if (merit(source) > merit(overwritten)) overwritten = source;
    }
    const FusedForms forms = forms_of(node.mnemonic);
    node.form = Form::tied;
    if (overwritten == 2) {
      std::swap(node.uses[0], node.uses[2]);
      node.mnemonic = forms.form231;
      node.commutes = true;
      return node;
    }
    std::swap(node.uses[0], node.uses[overwritten]);
    if (!should_fold(node, 2) && should_fold(node, 1)) {
      std::swap(node.uses[1], node.uses[2]);
      node.mnemonic = forms.form132;
    }
    return node;
  }

  /// If a copy of the first source would spill something, a constant among the others gives way.
  void make_room_for_copy(const Node& node) {
    for (int source = node.foldable; source > 0; --source) {
      const Value value = node.uses[source];
      if (code_[value].form == Form::constant && registers_.in_register(value) &&
          registers_.can_fold(value, node.mnemonic, node.widths[source])) {
        return registers_.release(value);
      }
      if (!node.commutes) return;
    }
  }

  void instruction(const Node& node) {
    const bool tied = node.form == Form::tied;
    Reg result = tied ? overwritable_copy(node) : kNoReg;
    std::array<Value, Node::kSources> sources = {node.uses[0], node.uses[1], node.uses[2]};
    int folded = node.foldable;
    if (folded >= 0 && !should_fold(node, folded)) {
      if (node.commutes && should_fold(node, folded - 1)) {
        std::swap(sources[folded - 1], sources[folded]);
      } else {
        folded = -1;
      }
    }
    const RegSet avoided = avoided_by(node.mnemonic);
    Line line{.mnemonic = node.mnemonic, .zeroing = node.zeroing};
    if (node.file != File::none) line.reg(kNoReg, node.width);
    for (int source = tied ? 1 : 0; source < Node::kSources && sources[source] != kNone; ++source) {
      const Value value = sources[source];
      if (value == kMemory) {
        line.at(registers_.address_of(node), node.widths[source]);
      } else if (source == folded && !registers_.in_register(value)) {
        line.at(registers_.home_of(value), node.widths[source]);
      } else {
        line.reg(use_outside(value, avoided), node.widths[source]);
      }
    }
    if (node.uses[Node::kMask] != kNone) line.mask = registers_.use(node.uses[Node::kMask]);
    if (node.has_immediate) line.with(node.immediate);

    drop_finished(node);
    if (!tied && node.file != File::none) result = destination(node, avoided);
    if (result != kNoReg) line.operands[0].reg = result;
    out_.add(line);
    if (result != kNoReg) registers_.define(at_, result);
  }

  Reg overwritable_copy(const Node& node) {
    const Value value = node.uses[0];
    if (registers_.is_expendable(value)) return registers_.reg_of(value);
    if (registers_.spare(node.file) == 0) make_room_for_copy(node);
    const Reg copy = registers_.take(code_[value].file, registers_.wish_of(at_));
    const bool read_again = value == node.uses[1] || value == node.uses[2];
    // The copies that follow need registers too, and would evict a constant that was kept for them.
    const int needed = life(value).deferred ? 1 : 3;
    const bool keeps =
        !code_[value].is_zero && is_worth_loading(value) && registers_.spare(node.file) >= needed;
    if (read_again || keeps) registers_.use(value);
    registers_.fetch(copy, value);
    return copy;
  }

  /// An instruction reads before it writes, so it may evict even its own sources.
  Reg destination(const Node& node, RegSet avoided = 0) {
    registers_.move_to(at_);
    return registers_.take(node.file, registers_.wish_of(at_), avoided);
  }

  /// Bochs misreads the offsets of these from xmm16 up, and so could test no code that had them.
  static RegSet avoided_by(Mnemonic mnemonic) {
    const bool moves_narrow_lane = mnemonic == kIdVpinsrb || mnemonic == kIdVpinsrw ||
                                   mnemonic == kIdVpextrb || mnemonic == kIdVpextrw;
    return moves_narrow_lane ? kUpperVectors : 0;
  }

  Reg use_outside(Value value, RegSet avoided) {
    const Reg held = registers_.use(value);
    if ((only(held) & avoided) == 0) return held;
    const Reg copy = registers_.take(File::vector, kNoReg, avoided);
    registers_.fetch(copy, value);
    return copy;
  }

  void drop_finished(const Node& node) {
    for (const Value value : node.uses) {
      if (value >= 0 && registers_.is_expendable(value)) registers_.release(value);
    }
  }

  void gather(const Node& node) {
    // qemu takes an index in ymm4 for no index at all, and Bochs refuses some from zmm16 up.
    constexpr RegSet kMisread = only(kFirstVector + 4) | kUpperVectors;
    Memory memory = registers_.address_of(node);
    memory.index_width = node.widths[1];
    if ((only(memory.index) & kMisread) != 0) {
      memory.index = registers_.take(File::vector, kNoReg, kMisread);
      registers_.fetch(memory.index, node.uses[Node::kIndex]);
    }
    const bool avx512 = code_.isa == Isa::avx512;
    const Reg mask = registers_.take(avx512 ? File::mask : File::vector);
    const Reg result = registers_.take(File::vector, registers_.wish_of(at_));
    const int width = node.width;
    // A gather merges into its destination, and would wait for whatever wrote that last.
    out_.add(kIdVxorps).reg(result, 16).reg(result, 16).reg(result, 16);
    if (avx512) {
      out_.add(kIdKxnorw).reg(mask, 2).reg(kFirstMask, 2).reg(kFirstMask, 2);
      out_.add(node.mnemonic).reg(result, width).at(memory, 0).mask = mask;
    } else {
      out_.add(kIdVpcmpeqd).reg(mask, width).reg(mask, width).reg(mask, width);
      out_.add(node.mnemonic).reg(result, width).at(memory, 0).reg(mask, width);
    }
    drop_finished(node);
    registers_.define(at_, result);
  }

  void divide(const Node& node) {
    registers_.vacate(kRax);
    registers_.vacate(kRdx);
    registers_.fetch(kRax, node.uses[0]);
    const Reg divisor = registers_.use(node.uses[1]);
    out_.add(kIdXor).reg(kRdx, 4).reg(kRdx, 4);
    out_.add(kIdDiv).reg(divisor, 8);
    drop_finished(node);
    registers_.define(at_, kRax);
  }

  /// A subroutine is a function like any stage, and no stage changes rdi or rcx.
  void call(const Node& node) {
    const Assignment& now = registers_.assignment();
    for (const Reg reg : EachOf{now.used & ~kCalleeSaved}) registers_.release(now.owners[reg]);
    out_.add(kIdCall).to_subroutine(node.immediate);
  }

  Code& code_;
  Liveness liveness_;
  Transcript out_;
  Registers registers_;
  Blocks blocks_;
  Value at_ = 0;
};

}  // namespace

Routine allocate(Code code) { return Allocator(code).run(); }

}  // namespace kiln::x86
