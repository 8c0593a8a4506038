#include "backends/x86/liveness.hpp"

#include <algorithm>
#include <utility>

namespace kiln::x86 {
namespace {

/// Walks the code backwards, so the first use that it meets of a value is the last.
class Analysis {
 public:
  explicit Analysis(Code& code) : code_(code) {
    const auto size = static_cast<std::size_t>(code.size());
    result_.lives.resize(size);
    result_.following.resize(use_at(code.size(), 0));
    result_.growth.resize(size);
    life(kArguments).last = life(kScratch).last = code.size();
  }

  Liveness run() && {
    for (Value at = code_.size() - 1; at > kEndTask; --at) visit(at);
    return std::move(result_);
  }

 private:
  struct Loop {
    Value first_carry;
    Value end;
  };

  Life& life(Value value) { return result_.lives[value]; }

  void visit(Value at) {
    Node& node = code_[at];
    Life& own = life(at);
    Value read_at = at;
    switch (node.form) {
      case Form::constant:
        return;
      case Form::result:
        own.last = std::max(own.last, at);
        break;
      case Form::end:
        enter_from_end(at);
        break;
      case Form::loop:
      case Form::branch:
      case Form::rare_branch:
        leave_by_opener(at);
        break;
      case Form::carry:
        own.last = std::max(own.last, group_);
        [[fallthrough]];
      case Form::next:
        read_at = group_;
        break;
      default:
        if (node.file != File::none && own.last == kNone) {
          node.form = Form::dead;
          return;
        }
    }
    for (int entry = Node::kUses - 1; entry >= 0; --entry) {
      if (node.uses[entry] >= 0) note_use(node.uses[entry], use_at(at, entry), read_at);
    }
    if (read_at != at) life(node.uses[0]).epoch = -1;  // What is carried is never deferred.
    if (node.form == Form::store || node.form == Form::call) ++epoch_;
    if (node.form == Form::load) try_to_defer(node, own);
    if (own.hint != kNone) pass_hint_on(node, read_at, own.hint);
    if (node.file != File::none) count_register(at);
  }

  /// A deferred load needs a register only between its uses on the common path.
  void count_register(Value value) {
    const Life& own = life(value);
    Value first = value;
    Value last = own.last;
    if (own.deferred) {
      if (own.next_use == kNever) return;
      first = position_of(own.next_use);
      for (Use use = own.next_use; use != kNever; use = result_.following[use])
        last = position_of(use);
    }
    ++result_.growth[first][index_of(code_[value].file)];
    --result_.growth[last][index_of(code_[value].file)];
  }

  void note_use(Value value, Use use, Value read_at) {
    Life& used = life(value);
    if (used.last == kNone) {
      const Value born = code_[value].form == Form::constant ? kNone : value;
      const auto outermost =
          std::ranges::find_if(loops_, [&](const Loop& loop) { return loop.first_carry > born; });
      used.last = outermost == loops_.end() ? read_at : outermost->end;
      used.epoch = epoch_;
    } else {
      used.shared = true;
    }
    if (!rare_marks_.empty()) hidden_.emplace_back(value, used.next_use);
    result_.following[use] = std::exchange(used.next_use, use);
  }

  void enter_from_end(Value end) {
    const Value opener = code_[end].partner;
    const int count = code_[end].immediate;
    group_ = end;
    for (int at = 0; at < count; ++at) {
      const Value carry = opener - count + at;
      const Value next = code_[end - count + at].uses[0];
      life(carry).hint = life(end + 1 + at).hint;
      if (next > opener) life(next).hint = carry;
    }
    if (code_[opener].form == Form::loop) loops_.push_back({opener - count, end});
    if (code_[opener].form == Form::rare_branch) {
      rare_marks_.push_back(hidden_.size());
    } else {
      ++epoch_;
    }
  }

  void leave_by_opener(Value opener) {
    group_ = opener;
    if (code_[opener].form == Form::loop) loops_.pop_back();
    if (code_[opener].form != Form::rare_branch) {
      ++epoch_;
      return;
    }
    for (; hidden_.size() > rare_marks_.back(); hidden_.pop_back()) {
      const auto [value, next_use] = hidden_.back();
      if (value < opener || code_[value].form == Form::constant) life(value).next_use = next_use;
    }
    rare_marks_.pop_back();
  }

  void try_to_defer(const Node& load, Life& own) {
    own.deferred = own.epoch == epoch_ && (load.rereadable || !own.shared);
    if (!own.deferred) return;
    for (const Value part : {load.uses[Node::kBase], load.uses[Node::kIndex]}) {
      if (part >= 0) life(part).last = std::max(life(part).last, own.last);
    }
  }

  /// A node that works in place lands in the right register only if its source is there.
  void pass_hint_on(const Node& node, Value read_at, Value hint) {
    if (node.form != Form::fused && node.form != Form::tied && node.form != Form::carry) return;
    for (int entry = node.form == Form::fused ? 2 : 0; entry >= 0; --entry) {
      Life& source = life(node.uses[entry]);
      if (source.hint == kNone && (source.last == read_at || node.form == Form::carry)) {
        source.hint = hint;
        return;
      }
    }
  }

  Code& code_;
  Liveness result_;
  std::vector<Loop> loops_;  ///< Around the position, outermost first.
  Value group_ = kNone;      ///< The opener or `end` most recently met.
  std::int32_t epoch_ = 0;   ///< Changes at each store, and wherever a load cannot wait.
  std::vector<std::pair<Value, Use>> hidden_;  ///< The next uses from beyond the rare branches.
  std::vector<std::size_t> rare_marks_;        ///< Where each such branch starts in `hidden_`.
};

}  // namespace

Liveness analyse(Code& code) { return Analysis(code).run(); }

}  // namespace kiln::x86
